"""Landing: a local file becomes the live tables of its resource, in one transaction."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from openarg_assets.database import Connection, explained, lock_resource
from openarg_assets.errors import ErrorCategory, RawLayerError
from openarg_assets.landing import live_views, registry
from openarg_assets.landing.cache_tables import overwrite_cache_table
from openarg_assets.landing.outcomes import Arrival, LandedTable, Landing, Lineage
from openarg_assets.landing.relations import LOCK_WAITS, ONE_TRY, Relation
from openarg_assets.names import Names, resource_identity
from source_files.tables.options import ReadOptions
from source_files.tables.table import PARSER_VERSION, Table
from source_files.unpack import SourceFile

COLLECTOR_VERSION = "1"


def land(
    db: Connection, arrival: Arrival, options: ReadOptions, *, use_raw_layer: bool = True
) -> Landing:
    """Land `arrival`, unless its bytes are live already. A failure changes nothing.

    Without the raw layer, each table overwrites its `cache_*` table and makes no version.
    """
    source = arrival.identity
    with explained(f"{arrival.label} did not land"), db.transaction(), _held_still(arrival):
        lineage = lineage_of(arrival, options)
        lock_resource(db, source)
        before = registry.pointers(db, source)
        if _is_live(before, lineage, "raw" if use_raw_layer else "public"):
            landing = Landing("unchanged", [_as_landed(p) for p in before.values() if p.table_name])
        else:
            landing = _land_tables(db, arrival, options, lineage, before, use_raw_layer)
        registry.mark_ready(db, arrival, landing)
        return _show(db, source, landing, before)


def lineage_of(arrival: Arrival, options: ReadOptions) -> Lineage:
    file_hash = arrival.sha256 or _sha256(arrival.path)
    return Lineage(arrival.source_url, file_hash, COLLECTOR_VERSION, parser_version(options))


def parser_version(options: ReadOptions) -> str:
    """The parser's version, with the options that change what it makes of the same bytes."""
    return "+".join(filter(None, (PARSER_VERSION, options.encoding, options.date_order)))


def _is_live(pointers: dict[str, Any], lineage: Lineage, schema: str) -> bool:
    found = {
        (
            pointer.source_file_hash,
            pointer.parser_version,
            pointer.schema_name,
            pointer.table_exists,
        )
        for pointer in pointers.values()
        if pointer.table_name
    }
    return found == {(lineage.source_file_hash, lineage.parser_version, schema, True)}


def _land_tables(
    db: Connection,
    arrival: Arrival,
    options: ReadOptions,
    lineage: Lineage,
    before: dict[str, Any],
    use_raw_layer: bool,
) -> Landing:
    # The readers load Arrow, which an unchanged file never needs.
    from openarg_assets.landing.bulk_copy import load_table
    from openarg_assets.landing.postgres_limits import read_for_postgres

    file = SourceFile(arrival.path, arrival.label, arrival.limits)
    landed: dict[str, LandedTable] = {}
    skipped: list[str] = []
    for table in read_for_postgres(file, options, skipped):
        names, last_version = _names(db, arrival, table, before)
        if use_raw_layer:
            version, target = last_version + 1, Relation("raw", names.raw_table(last_version + 1))
            rows = load_table(db, target.schema, target.name, table, lineage)
        else:
            version, target = None, Relation("public", names.cache_table)
            rows = load_table(db, target.schema, names.incoming_cache_table, table, lineage)
            overwrite_cache_table(db, names)
        landed[names.identity] = registry.register(
            db, arrival, names, target, version, table, rows, lineage
        )
        registry.keep_set_aside(db, names.identity, target, table)
    retired = [
        name for name, pointer in before.items() if pointer.table_name and name not in landed
    ]
    if retired:
        registry.retire(db, retired, supersede=use_raw_layer)
    return Landing("landed", list(landed.values()), retired, skipped)


def _names(
    db: Connection, arrival: Arrival, table: Table, before: dict[str, Any]
) -> tuple[Names, int]:
    """A table's names, and the last version that it has had."""
    identity = resource_identity(arrival.portal, arrival.source_id, table.part)
    if known := before.get(identity):
        return Names(identity, known.slug), known.last_version
    # Sheet `b` of resource `a` and resource `a::b` would share an identity.
    if identity.count("::") > 1 and (owner := registry.owner_of(db, identity)):
        raise RawLayerError(
            f"{arrival.label}: {identity} already names a table of {owner}: use another id"
        )
    return Names.first(identity, arrival.title or arrival.source_id, table.part), 0


def _show(db: Connection, source: str, landing: Landing, before: dict[str, Any]) -> Landing:
    """Move the live views. This comes last, because readers wait from here until the commit."""
    if not before:
        for table in landing.tables:
            db.execute(
                live_views.definition(Relation.parse(table.view), Relation.parse(table.table))
            )
        return landing
    changed = landing.status == "landed"
    if not changed and not any(map(live_views.lags, before.values())):
        return landing
    blocked = live_views.follow(db, source, LOCK_WAITS if changed else ONE_TRY)
    tables = [replace(t, view_blocked_by=blocked.get(t.identity, [])) for t in landing.tables]
    return replace(landing, tables=tables)


def _as_landed(pointer: Any) -> LandedTable:
    return LandedTable(
        pointer.resource_identity,
        f"{pointer.schema_name}.{pointer.table_name}",
        f"live.{pointer.view_name}",
        pointer.last_version if pointer.schema_name == "raw" else None,
        pointer.row_count,
        pointer.rows_set_aside,
    )


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def _held_still(arrival: Arrival) -> Iterator[None]:
    """Fail if the file changes: its hash and its rows would then describe different bytes."""

    def state() -> tuple[int, ...] | None:
        try:
            stat = arrival.path.stat()
        except FileNotFoundError:
            return None
        return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns

    if not arrival.path.is_file():
        raise RawLayerError(f"{arrival.path} {'is not a file' if state() else 'does not exist'}")
    before = state()
    try:
        yield
    except OSError as error:
        raise RawLayerError(f"{arrival.label} did not land: {error}") from error
    finally:
        # This also explains a parse error better than the parser can.
        if state() != before:
            raise RawLayerError(
                f"{arrival.label} changed while it was read: land it again once it is complete",
                ErrorCategory.SOURCE_CHANGED,
            )
