"""Looking around the raw layer: resources, versions, search and the state of the marts."""

import unicodedata
from typing import Any, Literal

from openarg_assets.database import Connection, explained, statement
from openarg_assets.landing.outcomes import Hold

ResourceStatus = Literal["failed", "held", "pending", "ready", "skipped", "unlisted"]


def versions(db: Connection, prefix: str = "", *, live_only: bool = False) -> list[dict[str, Any]]:
    """Every table of a portal, a resource or a sheet; of everything, without a `prefix`."""
    return _records(db, "versions", {"prefix": prefix, "live_only": live_only})


def resources(
    db: Connection, portal: str | None = None, status: ResourceStatus | None = None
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


def search(db: Connection, text: str, limit: int) -> list[dict[str, Any]]:
    """The live tables that have every word of `text` in their identity, titles or columns."""
    words = unicodedata.normalize("NFKD", text).split()
    return _records(db, "search", {"words": words, "limit": limit})


def mart_states(db: Connection) -> list[dict[str, Any]]:
    return _records(db, "mart_states", {})


def _records(db: Connection, query: str, parameters: dict[str, Any]) -> list[dict[str, Any]]:
    with explained("cannot read the registry"):
        return [row._asdict() for row in db.execute(statement(f"query/{query}"), parameters)]
