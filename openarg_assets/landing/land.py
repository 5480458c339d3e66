"""Landing: a local file becomes the live tables of its resource, in one transaction."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from catalog_layout.storage.versioned import json_digest
from openarg_assets.database import Database, Deferred, explained, lock_resources, statement
from openarg_assets.errors import ErrorCategory, RawLayerError
from openarg_assets.landing import live_views, registry
from openarg_assets.landing.audit import TableShape, audit, column_changes
from openarg_assets.landing.cache_tables import overwrite_cache_table
from openarg_assets.landing.outcomes import UPGRADE_WARNING, Arrival, LandedTable, Landing, Lineage
from openarg_assets.landing.registry import Edition, ResourceState, Stored
from openarg_assets.landing.relations import Relation
from openarg_assets.names import Names, resource_identity
from source_files.download.credentials import without_credentials
from source_files.tables.options import Dialect, ReadOptions
from source_files.tables.table import PARSER_VERSION, SourceTable
from source_files.unpack import SourceFile

COLLECTOR_VERSION = "1"


def land(
    db: Database, arrival: Arrival, options: ReadOptions, *, use_raw_layer: bool = True
) -> Landing:
    """Store `arrival`, audit it and publish it, unless that is done. A failure changes nothing.

    Without the raw layer, each table overwrites its `cache_*` table and makes no version.
    """
    source, file = arrival.identity, arrival.file
    with explained(f"{file.name} did not land"), db.transaction(), _unchanging(file):
        lock_resources(db, source)
        lander = Lander(db, arrival, options, registry.resource_state(db, source), use_raw_layer)
        # The same files zipped again are no change. A harvest has already seen to that.
        unpacked = file.unpacked_digest() if arrival.by_hand and arrival.is_download else None
        file_hash = registry.last_archive_of(db, source, unpacked) or lander.file_hash
        if not (landing := lander.earlier_landing(file_hash)):
            landing, file_hash = lander.land(), lander.file_hash
        registry.mark_ready(db, arrival, landing)
        if unpacked:
            db.execute(statement("landing/record_download"), [file_hash, unpacked, source])
        return live_views.show(db, source, landing, lander.before)


class Lander:
    """The steps of one file's landing, in a transaction that holds the lock of its resource."""

    def __init__(
        self,
        db: Database,
        arrival: Arrival,
        options: ReadOptions,
        before: ResourceState,
        use_raw_layer: bool = True,
    ) -> None:
        self.db, self.arrival, self.options = db, arrival, options
        self.before, self.use_raw_layer = before, use_raw_layer
        self.file_hash = arrival.sha256 or arrival.file.sha256()
        self.lineage = Lineage(
            arrival.source_url, self.file_hash, COLLECTOR_VERSION, parser_version(options)
        )
        self.skipped: list[str] = []

    def earlier_landing(self, file_hash: str) -> Landing | None:
        return self.before.earlier_landing(
            Edition(file_hash, self.lineage.parser_version),
            use_raw_layer=self.use_raw_layer,
            is_download=self.arrival.is_download,
            max_rows_lost=self.arrival.max_rows_lost,
        )

    def land(self) -> Landing:
        stored = [self._store(table) for table in self.read()]
        shapes = {table.identity: shape for table, shape in stored}
        if reason := self.reason_to_hold(shapes):
            landing = self._hold([table for table, _ in stored], reason)
        else:
            landing = self.make_live(self.db, stored)
        return replace(landing, skipped=self.skipped)

    def read(self) -> Iterator[SourceTable]:
        return read_after(self.before, self.arrival.file, self.options, self.skipped)

    def names_of(self, table: SourceTable) -> tuple[Names, int]:
        """A table's names, and the number of its next version."""
        arrival = self.arrival
        identity = resource_identity(arrival.portal, arrival.source_id, table.part)
        if known := self.before.pointers.get(identity):
            return Names(identity, known.slug), known.last_version + 1
        # Sheet `b` of resource `a` and resource `a::b` would share an identity.
        if identity.count("::") > 1 and (owner := registry.owner_of(self.db, identity)):
            raise RawLayerError(
                f"{arrival.file.name}: {identity} already names a table of {owner}: use another id"
            )
        return Names.first(identity, arrival.title or arrival.source_id, table.part), 1

    def reason_to_hold(self, shapes: dict[str, TableShape]) -> str | None:
        """The live bytes are not audited again: only the way to read them can have changed."""
        live_hashes = {pointer.source_file_hash for pointer in self.before.live}
        if not self.arrival.is_download or self.file_hash in live_hashes:
            return None
        dialects = (self.options, *self.options.parts.values())
        asks_for_text = any("string" in dialect.field_types.values() for dialect in dialects)
        return audit(
            self.before.shapes,
            shapes,
            self.arrival.max_rows_lost,
            may_become_text=asks_for_text and not _has_same_options(self.before, self.options),
        )

    def register(
        self,
        db: Database | Deferred,
        names: Names,
        target: Relation,
        version: int | None,
        table: SourceTable,
    ) -> Stored:
        warnings = [(note.kind.name.lower(), str(note)) for note in table.warnings]
        if (live := self.before.pointers.get(names.identity)) and live.table_name:
            warnings += self._differences(live, table)
        registry.keep_set_aside(self.db, names.identity, target, table)
        return registry.register(
            db, self.arrival, names, target, version, table, self.lineage, warnings
        )

    def make_live(self, db: Database | Deferred, stored: list[Stored]) -> Landing:
        edition = Edition.of(self.lineage)
        return registry.make_live(db, self.arrival.identity, self.before, stored, edition)

    def _differences(self, live: Any, table: SourceTable) -> Iterator[tuple[str, str]]:
        """The warnings that only the live version can give rise to, each after its kind."""
        if live.has_final_line_end and table.has_final_line_end is False:
            yield (
                "line_end_lost",
                "the file has lost its final line end, so its last row may be cut",
            )
        if not _has_same_options(self.before, self.options):
            return
        if live.upgrade_warning:
            yield UPGRADE_WARNING, live.upgrade_warning
        elif live.source_file_hash == self.file_hash:
            changes = column_changes(registry.columns_of(live), table.columns)
            if live.row_count != table.row_count:
                changes.insert(0, f"it has {table.row_count:,} rows, not {live.row_count:,}")
            if changes:
                yield UPGRADE_WARNING, f"the same file now reads differently: {', '.join(changes)}"

    def _store(self, table: SourceTable) -> Stored:
        from openarg_assets.landing.bulk_copy import load_table

        db, lineage = self.db, self.lineage
        names, next_version = self.names_of(table)
        if self.use_raw_layer:
            version, target = next_version, Relation("raw", names.raw_table(next_version))
            load_table(db, target.schema, target.name, table, lineage)
        else:
            version, target = None, Relation("public", names.cache_table)
            load_table(db, target.schema, names.incoming_cache_table, table, lineage)
            overwrite_cache_table(db, names)
        return self.register(db, names, target, version, table)

    def _hold(self, tables: list[LandedTable], reason: str) -> Landing:
        if not self.use_raw_layer:  # There is no version to hold, so the overwriting is undone.
            raise RawLayerError(
                f"{self.arrival.file.name}: {reason}, so it did not land. If it is right, save it"
                " and land the file with `civiclake raw land`",
                ErrorCategory.FAILED_AUDIT,
            )
        return Landing("held", tables, hold=registry.hold(self.db, self.arrival, tables, reason))


def read_after(
    before: ResourceState, file: SourceFile, options: ReadOptions, skipped: list[str]
) -> Iterator[SourceTable]:
    """Read a resource's next file. Its columns keep their types only while the options do."""
    # The readers load Arrow, which an unchanged file never needs.
    from openarg_assets.landing.postgres_limits import read_for_postgres

    keeps_types = _has_same_options(before, options)
    options = replace(options, earlier=before.columns_by_part, keeps_types=keeps_types)
    return read_for_postgres(file, options, skipped)


def _has_same_options(before: ResourceState, options: Dialect) -> bool:
    stated = Edition("", parser_version(options)).options
    return all(Edition.of(pointer).options == stated for pointer in before.live)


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


@contextmanager
def _unchanging(file: SourceFile) -> Iterator[None]:
    """Fail if the file changes: its hash and its rows would then describe different bytes."""

    def state() -> tuple[int, ...] | None:
        try:
            stat = file.path.stat()
        except FileNotFoundError:
            return None
        return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns

    if not file.path.is_file():
        path = without_credentials(str(file.path))  # It may be a link without its scheme.
        raise RawLayerError(f"{path} {'is not a file' if state() else 'does not exist'}")
    before = state()
    try:
        yield
    except OSError as error:
        raise RawLayerError(f"{file.name} did not land: {error}") from error
    finally:
        # This also explains a parse error better than the parser can.
        if state() != before:
            raise RawLayerError(
                f"{file.name} changed while it was read: land it again once it is complete",
                ErrorCategory.SOURCE_CHANGED,
            )
