"""`civiclake raw land --preview`: how a file would be read."""

import json
from collections.abc import Iterable
from itertools import islice

import msgspec

from civiclake.cli.output import print_json, print_note, print_rows, print_text
from source_files.tables.notes import Severity
from source_files.tables.table import SourceColumn, SourceTable

ROWS_SHOWN = 5


class TablePreview(msgspec.Struct, frozen=True):
    part: str
    dialect: dict[str, object]
    toml: str
    columns: list[SourceColumn]
    rows: int
    first_rows: list[dict[str, str | None]]
    notes: list[str]
    warnings: list[str]

    @classmethod
    def of(cls, table: SourceTable) -> "TablePreview":
        first = islice(table.records(), ROWS_SHOWN)
        return cls(
            table.part,
            table.dialect.stated(),
            table.dialect.as_toml(table.part),
            table.columns,
            table.row_count,
            [{name: value or None for name, value in row.items()} for row in first],
            [str(note) for note in table.notes if note.severity is Severity.INFO],
            list(map(str, table.warnings)),
        )


def print_preview(
    identity: str, tables: Iterable[SourceTable], skipped: list[str], as_json: bool
) -> None:
    """`skipped` fills up as the tables are read."""
    previews = list(map(TablePreview.of, tables))
    if as_json:
        print_json({"status": "preview", "tables": previews, "skipped": skipped})
        return
    print_text(f"[resources.{json.dumps(identity, ensure_ascii=False)}]")
    print_text("".join(table.toml for table in previews))
    for table in previews:
        print_text(f"{table.part or 'The table'}: {table.rows:,} rows")
        types = [column.type.value for column in table.columns]
        rows = [list(row.values()) for row in table.first_rows]
        print_rows([column.name for column in table.columns], [types, *rows])
        for note in table.notes:
            print_text(f"note: {note}")
        for warning in table.warnings:
            print_note(f"warning: {warning}")
        print_text()
    for reason in skipped:
        print_text(f"skipped: {reason}")
    print_text("This was a preview. Nothing has landed.")
