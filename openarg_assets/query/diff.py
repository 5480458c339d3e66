"""What changed between two versions of a table: its columns, and its rows."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, Literal

import msgspec
from psycopg.sql import SQL, Composable, Identifier

from openarg_assets.database import Database, explained, statement
from openarg_assets.errors import RawLayerError
from openarg_assets.landing.audit import column_changes
from openarg_assets.landing.registry import columns_of
from openarg_assets.landing.relations import Relation, widest_type

_POSTGRES_NAMES = {"timestamp": "timestamp without time zone"}


class RowChange(msgspec.Struct, frozen=True):
    change: Literal["added", "removed", "changed"]
    old: dict[str, Any] | None
    new: dict[str, Any] | None


class TableDiff(msgspec.Struct, frozen=True):
    identity: str
    old_version: int
    new_version: int
    columns: list[str]
    """A phrase for each column that was added, dropped or retyped."""
    added: int
    removed: int
    changed: int | None
    """None without a key: a row that changed is then one removed and one added."""
    unchanged: int
    examples: list[RowChange] = []


def diff(
    db: Database, identity: str, versions: Sequence[int], key: Sequence[str], limit: int
) -> list[TableDiff]:
    """Compare a table's versions, or those of each table of a resource, on the columns they share.

    The new version is by default the newest, and the old one the live one or else the one before.
    """
    with explained(f"cannot compare {identity}"):
        tables = defaultdict(list)
        for row in db.execute(statement("landing/stored_versions"), {"identity": identity}):
            tables[row.resource_identity].append(row)
        pairs = [pair for stored in tables.values() if (pair := _choose(stored, versions))]
        if not pairs:
            numbers = sorted({row.version for stored in tables.values() for row in stored})
            raise RawLayerError(
                f"{identity} has no such two versions to compare."
                f" It has: {', '.join(map(str, numbers)) or 'none'}"
            )
        return [_compare(db, old, new, key, limit) for old, new in pairs]


def _choose(stored: list[Any], versions: Sequence[int]) -> tuple[Any, Any] | None:
    by_number = {row.version: row for row in stored}
    new = by_number.get(versions[1]) if len(versions) > 1 else stored[-1]
    if versions:
        old = by_number.get(versions[0])
    else:
        # A version that was held has never been what readers saw.
        earlier = [row for row in stored[:-1] if not row.held_because]
        old = max(earlier, key=lambda row: (bool(row.is_live), row.version), default=None)
    return (old, new) if old and new else None


def _compare(db: Database, old: Any, new: Any, key: Sequence[str], limit: int) -> TableDiff:
    was, now = (
        {c.name: _POSTGRES_NAMES.get(c.type, c.type) for c in columns_of(v)} for v in (old, new)
    )
    shared = {name: widest_type({was[name], now[name]}) for name in now if name in was}
    if unknown := [name for name in key if name not in shared]:
        raise RawLayerError(
            f"{new.resource_identity}: the key {unknown[0]!r} is not a column of both versions."
            f" They share: {', '.join(shared) or 'none'}"
        )
    counts = Counter(added=new.row_count, removed=old.row_count)
    examples = []
    if shared:
        if key:
            _require_unique(db, old, key, shared)
            _require_unique(db, new, key, shared)
        query = SQL(statement("query/changed_rows").decode()).format(
            old=_select(old, shared), new=_select(new, shared), key=_key(key), limit=max(limit, 1)
        )
        found = db.execute(query).fetchall()
        counts = Counter({row.change: row.total for row in found})
        examples = [RowChange(row.change, _values(row.old), _values(row.new)) for row in found]
    return TableDiff(
        new.resource_identity,
        old.version,
        new.version,
        column_changes(columns_of(old), columns_of(new)),
        added=counts["added"],
        removed=counts["removed"],
        changed=counts["changed"] if key else None,
        unchanged=new.row_count - counts["added"] - counts["changed"],
        examples=examples if limit else [],
    )


def _require_unique(db: Database, version: Any, key: Sequence[str], types: dict[str, str]) -> None:
    query = SQL(
        "SELECT to_json(repeated.*)::text AS value FROM ("
        "SELECT * FROM ({}) AS keys GROUP BY {} HAVING count(*) > 1 LIMIT 1) AS repeated"
    )
    keys = _select(version, {name: types[name] for name in key})
    if found := db.execute(query.format(keys, SQL(", ").join(map(Identifier, key)))).fetchone():
        raise RawLayerError(
            f"{version.resource_identity}: version {version.version} has several rows with"
            f" {found.value}, so that is no key. Add a column to it"
        )


def _select(version: Any, types: dict[str, str]) -> Composable:
    values = (
        SQL("{0}::{1} AS {0}").format(Identifier(n), SQL(type_)) for n, type_ in types.items()
    )
    table = Relation("raw", version.table_name)
    return SQL("SELECT {} FROM {}").format(SQL(", ").join(values), table.sql)


def _key(key: Sequence[str]) -> Composable:
    """As one value, in which NULLs are equal. With no key, it is NULL and so matches no row."""
    if not key:
        return SQL("NULL::jsonb")
    return SQL("jsonb_build_array({})").format(SQL(", ").join(map(Identifier, key)))


def _values(row: str | None) -> dict[str, Any] | None:
    return json.loads(row, parse_float=Decimal) if row else None
