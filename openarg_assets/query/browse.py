"""Looking around the raw layer: portals, resources, versions, search and the marts."""

import unicodedata
from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
from psycopg.rows import dict_row
from psycopg.types.json import set_json_loads

from openarg_assets.database import Database, explained, statement
from openarg_assets.landing.outcomes import Hold, ResourceStatus


class PortalCounts(NamedTuple):
    portal: str
    resources: int
    tables: int
    rows: int
    failed: int
    held: int
    skipped: int
    due: int
    crawled_at: datetime | None
    """When its catalog was last read without a problem."""


def versions(db: Database, prefix: str = "", *, live_only: bool = False) -> list[dict[str, Any]]:
    """Every table of a portal, a resource or a sheet; of everything, without a `prefix`."""
    return _records(db, "versions", {"prefix": prefix, "live_only": live_only})


def resources(
    db: Database, portal: str | None = None, status: ResourceStatus | None = None
) -> list[dict[str, Any]]:
    """How each resource stands, worst first, with its error, its hold or its readers' warnings."""
    found = _records(db, "resources", {"portal": portal, "status": status})
    shown = ("identity", "dataset", "title", "status")
    return [{**{name: each[name] for name in shown}, "detail": _detail(each)} for each in found]


def _detail(resource: dict[str, Any]) -> str:
    facts = [": ".join(filter(None, (resource["error_category"], resource["error_message"])))]
    if reason := resource["held_because"]:
        facts.append(str(Hold.of(resource["held_identity"], resource["held_version"], reason)))
    facts += [f"warning: {warning}" for warning in resource["warnings"]]
    return "; ".join(filter(None, facts))


def search(db: Database, text: str, limit: int) -> list[dict[str, Any]]:
    """The live tables that have every word of `text` in their identity, titles or columns."""
    words = unicodedata.normalize("NFKD", text).split()
    return _records(db, "search", {"words": words, "limit": limit})


def mart_states(db: Database) -> list[dict[str, Any]]:
    return _records(db, "mart_states", {})


def _records(db: Database, query: str, parameters: dict[str, Any]) -> list[dict[str, Any]]:
    with explained("cannot read the registry"), db.cursor(row_factory=dict_row) as cursor:
        set_json_loads(msgspec.json.decode, cursor)
        return cursor.execute(statement(f"query/{query}"), parameters).fetchall()


def portal_tables(db: Database, portal: str) -> list[dict[str, Any]]:
    return _records(db, "portal_tables", {"portal": portal})


def counts_of(db: Database, portal: str) -> PortalCounts:
    with explained(f"cannot count the resources of {portal}"):
        [row] = db.execute(statement("query/portal_counts"), {"portal": portal})
    return PortalCounts(portal, *row)


def content_digest(db: Database, portal: str) -> str:
    """A text that changes whenever one of the portal's live tables does, and only then."""
    with explained(f"cannot list the tables of {portal}"):
        [(digest,)] = db.execute(statement("query/content_digest"), [portal])
    return digest


def portal_revisions(db: Database, declared: Collection[str] = ()) -> dict[str, str]:
    """For each portal, a text that changes whenever civiclake changes what its checks read.

    The portals are those that are `declared`, and those that have resources.
    """
    rows = _records(db, "portal_revisions", {"declared": list(declared)})
    return {row["portal"]: row["revision"] for row in rows}
