"""Looking around the raw layer: versions, search and the state of the marts."""

import unicodedata
from typing import Any

from openarg_assets.database import Connection, explained, statement


def versions(db: Connection, prefix: str = "", *, live_only: bool = False) -> list[dict[str, Any]]:
    """Every table of a portal, a resource or a sheet; of everything, without a `prefix`."""
    return _records(db, "versions", {"prefix": prefix, "live_only": live_only})


def search(db: Connection, text: str, limit: int) -> list[dict[str, Any]]:
    """The live tables that have every word of `text` in their identity, titles or columns."""
    words = unicodedata.normalize("NFKD", text).split()
    return _records(db, "search", {"words": words, "limit": limit})


def mart_states(db: Connection) -> list[dict[str, Any]]:
    return _records(db, "mart_states", {})


def _records(db: Connection, query: str, parameters: dict[str, Any]) -> list[dict[str, Any]]:
    with explained("cannot read the registry"):
        return [row._asdict() for row in db.execute(statement(f"query/{query}"), parameters)]
