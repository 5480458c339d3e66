"""Landing: a local file becomes the live tables of its resource, in one transaction."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from catalog_layout.storage.versioned import json_digest
from openarg_assets.database import Database, Deferred, explained, lock_resources, statement
from openarg_assets.errors import ErrorCategory, RawLayerError
from openarg_assets.landing import live_views, registry
from openarg_assets.landing.audit import TableShape, audit
from openarg_assets.landing.cache_tables import overwrite_cache_table
from openarg_assets.landing.outcomes import Arrival, LandedTable, Landing, Lineage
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
            may_shrink=self.arrival.may_shrink,
        )

    def land(self) -> Landing:
        stored = [self._store(table) for table in self.read()]
        shapes = {table.identity: TableShape(table.rows, columns) for table, columns in stored}
        if reason := self.reason_to_hold(shapes):
            landing = self._hold([table for table, _ in stored], reason)
        else:
            landing = self.make_live(self.db, stored)
        return replace(landing, skipped=self.skipped)

    def read(self) -> Iterator[SourceTable]:
        # The readers load Arrow, which an unchanged file never needs.
        from openarg_assets.landing.postgres_limits import read_for_postgres

        earlier = self.before.columns_by_part
        return read_for_postgres(self.arrival.file, self.options, earlier, self.skipped)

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
        return audit(self.before.shapes, shapes, may_shrink=self.arrival.may_shrink)

    def make_live(self, db: Database | Deferred, stored: list[Stored]) -> Landing:
        edition = Edition.of(self.lineage)
        return registry.make_live(db, self.arrival.identity, self.before, stored, edition)

    def _store(self, table: SourceTable) -> Stored:
        from openarg_assets.landing.bulk_copy import load_table

        db, lineage = self.db, self.lineage
        names, next_version = self.names_of(table)
        if self.use_raw_layer:
            version, target = next_version, Relation("raw", names.raw_table(next_version))
            rows = load_table(db, target.schema, target.name, table, lineage)
        else:
            version, target = None, Relation("public", names.cache_table)
            rows = load_table(db, target.schema, names.incoming_cache_table, table, lineage)
            overwrite_cache_table(db, names)
        registry.keep_set_aside(db, names.identity, target, table)
        return registry.register(db, self.arrival, names, target, version, table, rows, lineage)

    def _hold(self, tables: list[LandedTable], reason: str) -> Landing:
        if not self.use_raw_layer:  # There is no version to hold, so the overwriting is undone.
            raise RawLayerError(
                f"{self.arrival.file.name}: {reason}, so it did not land. If it is right, save it"
                " and land the file with `civiclake raw land`",
                ErrorCategory.FAILED_AUDIT,
            )
        return Landing("held", tables, hold=registry.hold(self.db, self.arrival, tables, reason))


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
