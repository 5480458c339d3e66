"""Landing: a local file becomes the live tables of its resource, in one transaction."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from catalog_layout.storage.versioned import json_digest
from openarg_assets.database import Database, explained, lock_resources, statement
from openarg_assets.errors import ErrorCategory, RawLayerError
from openarg_assets.landing import live_views, registry
from openarg_assets.landing.audit import TableShape, audit
from openarg_assets.landing.cache_tables import overwrite_cache_table
from openarg_assets.landing.outcomes import Arrival, Landing, Lineage
from openarg_assets.landing.registry import Edition, ResourceState, Stored
from openarg_assets.landing.relations import Relation
from openarg_assets.names import Names, resource_identity
from source_files.download.credentials import without_credentials
from source_files.tables.options import Dialect, ReadOptions
from source_files.tables.table import PARSER_VERSION, SourceTable

COLLECTOR_VERSION = "1"


def land(
    db: Database, arrival: Arrival, options: ReadOptions, *, use_raw_layer: bool = True
) -> Landing:
    """Store `arrival`, audit it and publish it, unless that is done. A failure changes nothing.

    Without the raw layer, each table overwrites its `cache_*` table and makes no version.
    """
    source = arrival.identity
    with explained(f"{arrival.label} did not land"), db.transaction(), _unchanging(arrival):
        lineage = lineage_of(arrival, options)
        lock_resources(db, source)
        before = registry.resource_state(db, source)
        # A harvest compares its own archives before it lands them.
        unpacked = (
            arrival.file.unpacked_digest() if arrival.by_hand and arrival.is_download else None
        )
        known = _as_last_packed(db, source, unpacked, lineage)
        landing = earlier_landing(arrival, known, before, use_raw_layer)
        if not landing:
            known = lineage
            skipped: list[str] = []
            stored = list(_store(db, arrival, options, lineage, before, use_raw_layer, skipped))
            shapes = {table.identity: TableShape(table.rows, columns) for table, columns in stored}
            if reason := reason_to_hold(arrival, lineage, before, shapes):
                landing = _hold(db, arrival, stored, reason, use_raw_layer)
            else:
                landing = registry.make_live(db, source, before, stored, Edition.of(lineage))
            landing = replace(landing, skipped=skipped)
        registry.mark_ready(db, arrival, landing)
        if unpacked:
            db.execute(
                statement("landing/record_download"), [known.source_file_hash, unpacked, source]
            )
        return live_views.show(db, source, landing, before)


def lineage_of(arrival: Arrival, options: ReadOptions) -> Lineage:
    file_hash = arrival.sha256 or arrival.file.sha256()
    return Lineage(arrival.source_url, file_hash, COLLECTOR_VERSION, parser_version(options))


def _as_last_packed(db: Database, source: str, unpacked: str | None, lineage: Lineage) -> Lineage:
    """With the hash of the last download, if that was an archive of the same files."""
    if unpacked and (
        row := db.execute(statement("landing/last_download"), [source, unpacked]).fetchone()
    ):
        return replace(lineage, source_file_hash=row.content_hash)
    return lineage


def parser_version(options: Dialect) -> str:
    """The parser's version, with the options that change what it makes of the same bytes."""
    stated = options.stated()
    named = [stated.pop("encoding", None), stated.pop("date_order", None)]
    others = _digest(stated) if stated else None
    return "+".join(filter(None, (PARSER_VERSION, *named, others)))


def _digest(stated: dict[str, Any]) -> str:
    """Of what is stated alone, so that a release with more options gives the same."""
    parts = {pattern: _digest(part.stated()) for pattern, part in stated.get("parts", {}).items()}
    return json_digest(stated | {"parts": parts})[:12]


def earlier_landing(
    arrival: Arrival, lineage: Lineage, before: ResourceState, use_raw_layer: bool
) -> Landing | None:
    return before.earlier_landing(
        Edition.of(lineage),
        use_raw_layer=use_raw_layer,
        is_download=arrival.is_download,
        may_shrink=arrival.may_shrink,
    )


def reason_to_hold(
    arrival: Arrival, lineage: Lineage, before: ResourceState, shapes: dict[str, TableShape]
) -> str | None:
    """The live bytes are not audited again: only the way to read them can have changed."""
    live_hashes = {pointer.source_file_hash for pointer in before.live}
    if not arrival.is_download or lineage.source_file_hash in live_hashes:
        return None
    return audit(before.shapes, shapes, may_shrink=arrival.may_shrink)


def _store(
    db: Database,
    arrival: Arrival,
    options: ReadOptions,
    lineage: Lineage,
    before: ResourceState,
    use_raw_layer: bool,
    skipped: list[str],
) -> Iterator[Stored]:
    # The readers load Arrow, which an unchanged file never needs.
    from openarg_assets.landing.bulk_copy import load_table
    from openarg_assets.landing.postgres_limits import read_for_postgres

    for table in read_for_postgres(arrival.file, before.reading(options), skipped):
        names, last_version = names_of(db, arrival, table, before)
        if use_raw_layer:
            version, target = last_version + 1, Relation("raw", names.raw_table(last_version + 1))
            rows = load_table(db, target.schema, target.name, table, lineage)
        else:
            version, target = None, Relation("public", names.cache_table)
            rows = load_table(db, target.schema, names.incoming_cache_table, table, lineage)
            overwrite_cache_table(db, names)
        landed = registry.register(db, arrival, names, target, version, table, rows, lineage)
        registry.keep_set_aside(db, names.identity, target, table)
        yield landed, table.columns


def names_of(
    db: Database, arrival: Arrival, table: SourceTable, before: ResourceState
) -> tuple[Names, int]:
    """A table's names, and the last version that it has had."""
    identity = resource_identity(arrival.portal, arrival.source_id, table.part)
    if known := before.pointers.get(identity):
        return Names(identity, known.slug), known.last_version
    # Sheet `b` of resource `a` and resource `a::b` would share an identity.
    if identity.count("::") > 1 and (owner := registry.owner_of(db, identity)):
        raise RawLayerError(
            f"{arrival.label}: {identity} already names a table of {owner}: use another id"
        )
    return Names.first(identity, arrival.title or arrival.source_id, table.part), 0


def _hold(
    db: Database, arrival: Arrival, stored: list[Stored], reason: str, use_raw_layer: bool
) -> Landing:
    if not use_raw_layer:  # There is no version to hold, so the overwriting is rolled back.
        raise RawLayerError(
            f"{arrival.label}: {reason}, so it did not land. If it is right, save it and land the"
            " file with `civiclake raw land`",
            ErrorCategory.FAILED_AUDIT,
        )
    tables = [table for table, _ in stored]
    return Landing("held", tables, hold=registry.hold(db, arrival, tables, reason))


@contextmanager
def _unchanging(arrival: Arrival) -> Iterator[None]:
    """Fail if the file changes: its hash and its rows would then describe different bytes."""

    def state() -> tuple[int, ...] | None:
        try:
            stat = arrival.path.stat()
        except FileNotFoundError:
            return None
        return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns

    if not arrival.path.is_file():
        path = without_credentials(str(arrival.path))  # It may be a link without its scheme.
        raise RawLayerError(f"{path} {'is not a file' if state() else 'does not exist'}")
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
