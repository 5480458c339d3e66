"""What a landing reads and writes in the registry, under the lock of its resource."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import msgspec
from psycopg.sql import SQL

from openarg_assets.database import Database, Deferred, statement
from openarg_assets.landing.audit import TableShape, column_changes
from openarg_assets.landing.outcomes import Arrival, Hold, LandedTable, Landing, Lineage
from openarg_assets.landing.relations import Relation
from openarg_assets.names import OWNER_MARK, Names
from source_files.tables.notes import Severity
from source_files.tables.table import SourceColumn, SourceTable

Stored = tuple[LandedTable, TableShape]


class Edition(NamedTuple):
    """A file's bytes, and how they were read."""

    file_hash: str
    parser_version: str

    @classmethod
    def of(cls, record: Any) -> "Edition":
        return cls(record.source_file_hash, record.parser_version)

    @property
    def options(self) -> str:
        return self.parser_version.partition("+")[2]

    @property
    def rollback_key(self) -> str:
        """A rollback outlasts an upgrade of the parser, but not a change of reading options."""
        return f"{self.file_hash}+{self.options}"


class HeldFile(NamedTuple):
    edition: Edition
    max_rows_lost: float
    landing: Landing


class ResourceState(msgspec.Struct):
    """What the registry knows of one resource."""

    pointers: dict[str, Any] = {}
    """Its rows of `catalog_resources`, by identity."""
    rolled_back_from: list[str] = []
    held: HeldFile | None = None

    @property
    def live(self) -> list[Any]:
        return [pointer for pointer in self.pointers.values() if pointer.table_name]

    @property
    def shapes(self) -> dict[str, TableShape]:
        return {
            pointer.resource_identity: shape_of(pointer)
            for pointer in self.live
            if pointer.table_exists
        }

    @property
    def columns_by_part(self) -> dict[str, list[SourceColumn]]:
        return {
            identity.removeprefix(pointer.source_identity).removeprefix("::"): columns_of(pointer)
            for identity, pointer in self.pointers.items()
        }

    def earlier_landing(
        self, edition: Edition, *, use_raw_layer: bool, is_download: bool, max_rows_lost: float
    ) -> Landing | None:
        """What became of this file, if it has landed and has no need to land again."""
        live, schema = self.live, "raw" if use_raw_layer else "public"
        if not live or not all(pointer.table_exists for pointer in live):
            return None
        tables = [as_landed(pointer, pointer.schema_name) for pointer in live]
        if all(Edition.of(each) == edition and each.schema_name == schema for each in live):
            return Landing("unchanged", tables)
        if is_download and edition.rollback_key in self.rolled_back_from:
            return Landing("unchanged", tables, rolled_back=True)
        held = self.held
        is_same = held and (held.edition, held.max_rows_lost) == (edition, max_rows_lost)
        if is_download and held and is_same:
            return held.landing
        return None


def resource_states(db: Database, sources: Iterable[str]) -> dict[str, ResourceState]:
    states = {source: ResourceState() for source in sources}
    for pointer in db.execute(statement("landing/pointers"), [list(states)], prepare=False):
        state = states[pointer.source_identity]
        state.pointers[pointer.resource_identity] = pointer
        state.rolled_back_from = pointer.rolled_back_from or []
        if pointer.has_hold and not state.held:
            state.held = _held_file(db, pointer.source_identity)
    return states


def resource_state(db: Database, source: str) -> ResourceState:
    return resource_states(db, [source])[source]


def _held_file(db: Database, source: str) -> HeldFile | None:
    found = db.execute("SELECT * FROM held_versions WHERE source_identity = %s", [source])
    if not (held := found.fetchone()):
        return None
    hold = Hold.of(held.resource_identity, held.version, held.held_because)
    tables = [as_landed(row) for row in tables_of_file(db, source, hold.identity, hold.version)]
    return HeldFile(Edition.of(held), held.max_rows_lost, Landing("held", tables, hold=hold))


def tables_of_file(db: Database, source: str, identity: str, version: int) -> list[Any]:
    """One version, and those of the sheets or members that landed with it."""
    values = {"source": source, "identity": identity, "version": version}
    return db.execute(statement("landing/tables_of_file"), values).fetchall()


def as_landed(row: Any, schema: str = "raw") -> LandedTable:
    return LandedTable(
        row.resource_identity,
        f"{schema}.{row.table_name}",
        f"live.{row.view_name}",
        row.version,
        row.row_count,
        row.rows_set_aside,
        warnings=row.warnings or [],
    )


def columns_of(row: Any) -> list[SourceColumn]:
    return msgspec.json.decode(row.columns, type=list[SourceColumn])


def shape_of(row: Any) -> TableShape:
    return TableShape(row.row_count, columns_of(row), row.has_final_line_end)


def owner_of(db: Database, identity: str) -> str | None:
    query = "SELECT source_identity FROM catalog_resources WHERE resource_identity = %s"
    row = db.execute(query, [identity], prepare=True).fetchone()
    return row.source_identity if row else None


def last_archive_of(db: Database, source: str, unpacked_hash: str | None) -> str | None:
    """The hash of the resource's last download, if that was an archive of the same files."""
    if not unpacked_hash:
        return None
    row = db.execute(statement("landing/last_download"), [source, unpacked_hash]).fetchone()
    return row.content_hash if row else None


def register(
    db: Database | Deferred,
    arrival: Arrival,
    names: Names,
    target: Relation,
    version: int | None,
    table: SourceTable,
    lineage: Lineage,
    warnings: list[tuple[str, str]],
) -> Stored:
    """Record `target`, which is then made live or held. A cache table has no `version`.

    Each of the `warnings` is a kind and a text.
    """
    rows, set_aside = table.row_count, len(table.set_aside)
    notes = [_storable(str(note)) for note in table.notes if note.severity is Severity.INFO]
    kinds, texts = [kind for kind, _ in warnings], [_storable(text) for _, text in warnings]
    values = msgspec.structs.asdict(lineage) | {
        "identity": names.identity,
        "source": arrival.identity,
        "portal": arrival.portal,
        "slug": names.slug,
        "view": names.view,
        "table": target.name,
        "version": version,
        "rows": rows,
        "rows_read": rows + set_aside,
        "set_aside": set_aside,
        "columns": _json(table.columns),
        "notes": _json(notes),
        "warnings": _json(texts),
        "dialect": _json(table.dialect.stated()),
        "has_final_line_end": table.has_final_line_end,
    }
    db.execute(SQL("COMMENT ON TABLE {} IS {}").format(target.sql, OWNER_MARK + names.identity))
    db.execute(statement("landing/register_table"), values, prepare=True)
    view = f"live.{names.view}"
    landed = LandedTable(
        names.identity, str(target), view, version, rows, set_aside, notes, texts, kinds
    )
    return landed, TableShape.of(table)


def make_live(
    db: Database | Deferred,
    source: str,
    before: ResourceState,
    tables: list[Stored],
    edition: Edition,
) -> Landing:
    """Point a resource at the tables of one file, and retire any other that it has."""
    retired = {pointer.resource_identity for pointer in before.live}
    for table, (_, columns, has_final_line_end) in tables:
        target = Relation.parse(table.table)
        was_live = table.identity in retired
        old_columns = columns_of(before.pointers[table.identity]) if was_live else []
        retired.discard(table.identity)
        values = {
            "identity": table.identity,
            "source": source,
            "schema": target.schema,
            "table": target.name,
            "version": table.version,
            "rows": table.rows,
            "columns": _json(columns),
            "has_final_line_end": has_final_line_end,
            "changes": ", ".join(column_changes(old_columns, columns)) if old_columns else "",
            "source_file_hash": edition.file_hash,
            "parser_version": edition.parser_version,
        }
        db.execute(statement("landing/make_live"), values, prepare=True)
    if retired:
        gone = {"identities": list(retired), "supersede": target.schema == "raw"}
        db.execute(statement("landing/retire_tables"), gone)
    return Landing("landed", [table for table, _ in tables], sorted(retired))


def hold(db: Database, arrival: Arrival, tables: list[LandedTable], reason: str) -> Hold:
    first = Hold.of(tables[0].identity, tables[0].version or 0, reason)
    values = msgspec.to_builtins(first) | {
        "source": arrival.identity,
        "max_rows_lost": arrival.max_rows_lost,
        "tables": [Relation.parse(table.table).name for table in tables],
    }
    db.execute(statement("landing/hold"), values)
    return first


def keep_set_aside(db: Database, identity: str, target: Relation, table: SourceTable) -> None:
    if not (table.set_aside or table.front_matter):
        return
    # Under a name of its own, front matter does not count among the rows that a table has read.
    named = {target.name: table.set_aside, f"{target.name}/front_matter": table.front_matter}
    with db.cursor().copy("COPY rows_set_aside FROM STDIN") as copy:
        for name, rows in named.items():
            for line, reason, cells, _ in rows:
                copy.write_row((identity, name, line, reason, _json([*map(_storable, cells)])))


def mark_ready(db: Database | Deferred, arrival: Arrival, landing: Landing) -> None:
    """Point the resource at its tables and, if they are new, request its marts' refresh."""
    values = {
        "source": arrival.identity,
        "portal": arrival.portal,
        "source_id": arrival.source_id,
        "title": _storable(arrival.title),
        "source_url": arrival.source_url,
        "by_hand": arrival.by_hand,
        "table": Relation.parse(landing.tables[0].table).name,
        "changed": landing.status == "landed",
        "held": landing.status == "held",
        "source_is_live": landing.status != "held" and not landing.rolled_back,
    }
    db.execute(statement("landing/mark_ready"), values, prepare=True)


def _storable(text: str) -> str:
    """Postgres has no NUL in text."""
    return text.replace("\0", "\N{REPLACEMENT CHARACTER}")


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
