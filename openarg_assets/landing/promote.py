"""Making a held or older version live."""

from typing import Any

from msgspec.structs import replace

from openarg_assets.database import Database, explained, lock_resources, statement
from openarg_assets.errors import RawLayerError
from openarg_assets.landing import live_views, registry
from openarg_assets.landing.outcomes import Landing
from openarg_assets.landing.registry import Edition, ResourceState


def promote(db: Database, identity: str, version: int) -> Landing:
    """Make the file that gave this version live, with all its sheets or members.

    `identity` is a table's or, if that leaves no doubt, its resource's.
    """
    with explained(f"cannot promote {identity}"), db.transaction():
        source = registry.owner_of(db, identity) or identity
        lock_resources(db, source)
        before = registry.resource_state(db, source)
        tables = registry.tables_of_file(db, source, _table_named(db, identity, version), version)
        _require_whole(db, before, tables)
        edition = Edition.of(tables[0])
        stored = [(registry.as_landed(table), registry.shape_of(table)) for table in tables]
        landing = replace(
            registry.make_live(db, source, before, stored, edition), status="promoted"
        )
        values = {
            "source": source,
            "table": tables[0].table_name,
            "rolled_back_from": _rolled_back_from(before, edition),
        }
        db.execute(statement("landing/mark_promoted"), values)
        return live_views.show(db, source, landing, before)


def _table_named(db: Database, identity: str, version: int) -> str:
    stored = db.execute(statement("landing/stored_versions"), {"identity": identity}).fetchall()
    if not stored:
        raise RawLayerError(f"{identity} has no versions: `civiclake raw versions` lists them all")
    found = [table for table in stored if table.version == version]
    if not found:
        numbers = ", ".join(map(str, sorted({table.version for table in stored})))
        raise RawLayerError(f"{identity} has no version {version}. It has: {numbers}")
    if any(table.resource_identity == identity for table in found):
        return identity
    if len(set(map(Edition.of, found))) > 1:
        raise RawLayerError(
            f"the tables of {identity} got version {version} from different files: name one, such"
            f" as {found[0].resource_identity}"
        )
    return found[0].resource_identity


def _require_whole(db: Database, before: ResourceState, tables: list[Any]) -> None:
    """A sheet whose table was dropped would pass for one that the file never had."""
    dropped = db.execute(
        "SELECT table_name FROM cache_drop_audit"
        " WHERE resource_identity = ANY (%s) AND source_file_hash = %s",
        [
            list(before.pointers.keys() - {table.resource_identity for table in tables}),
            tables[0].source_file_hash,
        ],
    )
    missing = [f"raw.{table.table_name}" for table in tables if not table.table_exists]
    missing += [row.table_name for row in dropped]
    if missing:
        raise RawLayerError(f"that version cannot be restored whole: {missing[0]} was dropped")


def _rolled_back_from(before: ResourceState, promoted: Edition) -> list[str]:
    """The files that a harvest must not land again: above all, the one that the source serves."""
    served = None
    if before.held:
        served = before.held.edition
    elif before.live and not before.rolled_back_from:
        served = Edition.of(before.live[0])
    keys = set(before.rolled_back_from) - {promoted.rollback_key}
    if served and served != promoted:
        keys.add(served.rollback_key)
    return sorted(keys)
