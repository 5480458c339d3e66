"""Reading a CSV or a spreadsheet under a table's declared types, for `catalog write`.

`source_files` deals with the file's dialect and local spellings. What is added here is that no row
is left out, and that no value changes on its way into its column.
"""

from collections import deque
from collections.abc import Collection, Iterator
from pathlib import Path

import duckdb
import pyarrow as pa
from msgspec.structs import replace

from catalog_layout.engine import cause, connect, literal
from catalog_layout.errors import SchemaMismatchError
from catalog_layout.schema.column_types import INTEGER_BITS, decimal_digits
from catalog_layout.schema.fitting import differences
from catalog_layout.schema.tables import Column, Table
from source_files.tables.layout.rows import is_total
from source_files.tables.notes import Note, NoteKind
from source_files.tables.options import FieldType, ReadOptions
from source_files.tables.read import read_tables
from source_files.tables.table import ColumnType, Reason, SourceColumn, SourceTable
from source_files.unpack import SourceFile

# The reading options that `catalog write` has.
OPTIONS = (
    *("encoding", "delimiter", "footer_rows", "missing_values"),
    *("decimal_char", "group_char", "date_order", "date_format"),
)

_PARQUET_MAGIC = b"PAR1"
_ROW_NUMBER = "row number"  # No column's name has a space.
_NOT_RECORDS = (Reason.TITLE, Reason.COMMENT)
_CHANGES_VALUES = (NoteKind.AGAINST_STATED_MARK, NoteKind.UNSAVED_FORMULAS)
_PANDAS_INDEX_HEADERS = ("", "Unnamed: 0")
_FLOATS = ("FLOAT", "DOUBLE")
_DAY = r"\d{4}-\d\d-\d\d"
_TIME = r"[ T][\d:]+(\.\d{1,6}0*)?"
_THOUSANDS = r".*\.\d{3}"
_SPELLINGS = {
    "BOOLEAN": ".*",
    "DATE": _DAY + r"([ T]00:00(:00)?)?",
    "TIMESTAMP": rf"{_DAY}({_TIME}( ?[AP]M)?)?",
    "VARCHAR[]": r"\[.*\]",
}
_ZONED = rf"{_DAY}{_TIME} ?(Z|UTC|[-+][\d:]+)"
_NO_DIGIT = r"\D*"
_IF_MISSING = literal(" (if no value is meant, list it in --missing-values)")
_TWELVE_HOUR_FORMATS = "['%Y-%m-%d %I:%M:%S %p', '%Y-%m-%d %I:%M %p']"


def as_parquet(
    path: Path,
    table: Table,
    options: ReadOptions,
    scratch: Path,
    *,
    given_keys: Collection[str],
    sheet: str | None = None,
    missing_as_null: bool = False,
) -> tuple[Path, list[str]]:
    """The file itself if it is Parquet, or else its typed rows in `scratch`; and reading notes."""
    with path.open("rb") as stream:
        if stream.read(len(_PARQUET_MAGIC)) == _PARQUET_MAGIC:
            return path, []
    cells = _read(path, table, options, sheet)
    columns = cells.columns[1:] if _has_pandas_index(cells) else cells.columns
    found = [(column.name, "") for column in columns]
    problems = differences(
        table, found, lambda *_: True, given_keys, missing_as_null=missing_as_null
    )
    if problems := [*problems, *_losses(table, options, cells)]:
        raise SchemaMismatchError(f"{path} does not fit {table}: {'; '.join(problems)}.")

    declared = {column.name: column for column in table.all_columns}
    selected = ", ".join(f'{_typed(declared[c.name], c, cells)} AS "{c.name}"' for c in columns)
    typed = scratch / "typed.parquet"
    with connect(scratch) as connection:
        connection.register("cells", _numbered_rows(cells))
        try:
            connection.execute(f"COPY (SELECT {selected} FROM cells) TO {literal(str(typed))}")
        except duckdb.Error as error:
            raise SchemaMismatchError(f"{path} does not fit {table}: {cause(error)}") from error
    return typed, [_sentence(note) for note in cells.notes if _is_worth_showing(note)]


def _read(path: Path, table: Table, options: ReadOptions, sheet: str | None) -> SourceTable:
    types: dict[str, FieldType] = {
        c.name: "string" for c in table.all_columns if c.type == "VARCHAR"
    }
    if options.decimal_char or options.group_char:
        types |= {column.name: "number" for column in filter(_is_number, table.all_columns)}
    missing = options.missing_values or ()
    options = replace(options, field_types=types, missing_values=missing, keep_all_rows=True)
    parts = {cells.part: cells for cells in read_tables(SourceFile(path), options)}
    if sheet is None and len(parts) == 1:
        return parts.popitem()[1]
    if sheet not in parts:
        names = ", ".join(map(repr, parts))
        raise SchemaMismatchError(f"{path} holds the tables {names}. Choose one with --sheet.")
    return parts[sheet]


def _numbered_rows(cells: SourceTable) -> pa.RecordBatchReader:
    fields = [(column.name, pa.string()) for column in cells.columns]
    schema = pa.schema([*fields, (_ROW_NUMBER, pa.int64())])

    def batches() -> Iterator[pa.RecordBatch]:
        first = 1
        for batch in cells.batches():
            numbers = pa.arange(first, first + len(batch[0]))
            yield pa.record_batch([*batch, numbers], schema)
            first += len(numbers)

    return pa.RecordBatchReader.from_batches(schema, batches())


def _has_pandas_index(cells: SourceTable) -> bool:
    first = cells.columns[0]
    return first.header in _PANDAS_INDEX_HEADERS and first.type is ColumnType.BIGINT


def _losses(table: Table, options: ReadOptions, cells: SourceTable) -> Iterator[str]:
    # A partition has nowhere to keep a row that was set aside.
    if row := next((row for row in cells.set_aside if row.kind not in _NOT_RECORDS), None):
        yield f"line {row.line} {row.reason}"
    if cells.row_count > 1 and not options.keep_all_rows and is_total(_last_row(cells)):
        yield "its last row looks like a total: give --footer-rows 1, or else --keep-all-rows"
    for note in cells.notes:
        lost_percent = note.kind is NoteKind.UNIT_DROPPED and note.values == ("%",)
        if note.kind in _CHANGES_VALUES or lost_percent:
            yield _sentence(note)
    for column in filter(_is_number, table.all_columns):
        doubt = _doubt_about(column, cells)
        # Files with semicolons come from where 1.234 means a thousand and more.
        if doubt and column.type not in INTEGER_BITS and cells.dialect.delimiter == ";":
            yield f"column {column} is in doubt{doubt}"


def _last_row(cells: SourceTable) -> list[str]:
    [last_batch] = deque((batch for batch in cells.batches() if len(batch[0])), maxlen=1)
    return [column[-1].as_py() or "" for column in last_batch]


def _typed(column: Column, found: SourceColumn, cells: SourceTable) -> str:
    """SQL for a column's values. DuckDB's casts round and truncate, so each is tested first."""
    text = f"""nullif(cells."{column.name}", '')"""
    if column.type == "VARCHAR":
        return text
    doubt = _doubt_about(column, cells)
    value = f"TRY_CAST({text} AS {column.type})"
    if _is_number(column):
        exact = f"({text} = {value}::VARCHAR OR {_has_all_digits(column, text, value)})"
        if doubt and column.type in INTEGER_BITS:  # 410.000 may be thousands.
            exact += f" AND NOT {_matches(text, _THOUSANDS)}"
    elif column.type == "TIMESTAMP" and found.type is ColumnType.TIMESTAMPTZ:
        value, exact = f"timezone('UTC', TRY_CAST({text} AS TIMESTAMPTZ))", _matches(text, _ZONED)
    elif column.type in _SPELLINGS:
        exact = _matches(text, _SPELLINGS[column.type])
        if column.type == "TIMESTAMP":
            value = f"coalesce(try_strptime({text}, {_TWELVE_HOUR_FORMATS}), {value})"
    else:
        raise SchemaMismatchError(f"Text cannot give column {column}. Write a Parquet file.")
    # Text without a digit, such as n/a, most likely stands for no value.
    advice = literal(doubt) if doubt else f"if({_matches(text, _NO_DIGIT)}, {_IF_MISSING}, '')"
    refusal = (
        f"""concat('data row ', cells."{_ROW_NUMBER}", ': column {column} cannot hold ', """
        f"{text}, {advice})"
    )
    return (
        f"CASE WHEN {text} IS NULL THEN NULL WHEN {value} IS NOT NULL AND {exact} THEN {value} "
        f"ELSE error({refusal}) END"
    )


def _has_all_digits(column: Column, text: str, value: str) -> str:
    """Whether the number, printed again, has the significant digits that its text had."""

    def significant(number: str) -> str:
        return f"trim(regexp_replace({number}, '[eE].*|[^0-9]', '', 'g'), '0')"

    printed = f"{value}::VARCHAR"
    if column.type in _FLOATS:
        decimals = f"least(greatest(length({significant(text)}) - 1, 0), 100)"
        printed = f"printf('%.' || {decimals} || 'e', {value}::DOUBLE)"
    return f"{significant(text)} = {significant(printed)}"


def _matches(text: str, pattern: str) -> str:
    return f"regexp_full_match({text}, '{pattern}')"


def _is_number(column: Column) -> bool:
    return column.type in _FLOATS or decimal_digits(column.type) is not None


def _doubt_about(column: Column, cells: SourceTable) -> str:
    """Why the reader could not tell what a column's values mean."""
    doubts = (note for note in cells.notes if note.column == column.name and note.kind.leaves_text)
    if (doubt := next(doubts, None)) is None:
        return ""
    return f" ({doubt.reason(_option, advise=_can_follow(doubt))})"


def _sentence(note: Note) -> str:
    return note.sentence(_option, advise=_can_follow(note))


def _can_follow(note: Note) -> bool:
    """Whether `catalog write` has the option that the note's advice names."""
    return note.setting in ("", *OPTIONS)


def _option(setting: str) -> str:
    return f"--{setting.replace('_', '-')}"


def _is_worth_showing(note: Note) -> bool:
    """Not a guess at a type, as types are declared, nor a column that --partition may supply."""
    return not note.kind.leaves_text and note.kind is not NoteKind.NO_SUCH_COLUMN
