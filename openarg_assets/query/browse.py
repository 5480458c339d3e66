"""Looking around the raw layer: portals, resources, versions, search and the marts."""

import unicodedata
from datetime import datetime
from typing import Any, Literal, NamedTuple

import msgspec
from psycopg.rows import dict_row
from psycopg.types.json import set_json_loads

from openarg_assets.database import Database, explained, statement
from openarg_assets.landing.outcomes import Hold

ResourceStatus = Literal["failed", "held", "pending", "ready", "skipped", "unlisted"]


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
    """When its catalogue was last read without a problem."""


def versions(db: Database, prefix: str = "", *, live_only: bool = False) -> list[dict[str, Any]]:
    """Every table of a portal, a resource or a sheet; of everything, without a `prefix`."""
    return _records(db, "versions", {"prefix": prefix, "live_only": live_only})


def resources(
    db: Database, portal: str | None = None, status: ResourceStatus | None = None
) -> list[dict[str, Any]]:
    """How each resource stands, worst first, with its error, its hold or its readers' warnings."""
    found = _records(db, "resources", {"portal": portal, "status": status})
    shown = ("identity", "title", "status")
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


def portal_counts(db: Database, portal: str | None = None) -> list[PortalCounts]:
    """Of one portal, or of each that has been crawled or landed by hand."""
    with explained("cannot count the portals' resources"):
        rows = db.execute(statement("query/portal_counts"), {"portal": portal})
    return [PortalCounts(*row) for row in rows]


def portal_revisions(db: Database) -> dict[str, str]:
    """For each portal, a text that changes whenever civiclake changes what its checks read."""
    return {row["portal"]: row["revision"] for row in _records(db, "portal_revisions", {})}
