"""Reading a CSV under a table's declared types. The raw layer's readers deal with its dialect."""

import re
from dataclasses import replace
from pathlib import Path

import duckdb
import pyarrow as pa

from catalog_layout.engine import cause, connect, literal
from catalog_layout.errors import SchemaMismatchError
from catalog_layout.schema.column_types import INTEGER_BITS
from catalog_layout.schema.fitting import differences
from catalog_layout.schema.tables import Column, Table
from source_files.decode import detect_encoding, open_utf8
from source_files.identify import Format
from source_files.separator import SAMPLE_BYTES, find_separator
from source_files.tables import table as read
from source_files.tables.formats.delimited import read_delimited
from source_files.tables.notes import Note, NoteKind
from source_files.tables.options import ReadOptions
from source_files.unpack import SourceFile

_PARQUET_MAGIC = b"PAR1"
_LAYOUT = (read.Reason.TITLE, read.Reason.FOOTNOTE)
_DAY = r"\d{4}-\d\d-\d\d"
_SCIENTIFIC = r"[-+]?\d(\.\d{1,14})?[eE][-+]?\d\d?"
_SPELLINGS = dict.fromkeys(("BOOLEAN", "FLOAT", "DOUBLE"), ".*") | {
    "DATE": _DAY + r"([ T]00:00(:00)?)?",
    "TIMESTAMP": _DAY + r"([ T][\d:]+(\.\d{1,6}0*)?( ?[AP]M)?)?",
    "VARCHAR[]": r"\[.*\]",
}
_TWELVE_HOUR_FORMATS = "['%Y-%m-%d %I:%M:%S %p', '%Y-%m-%d %I:%M %p']"


def as_parquet(
    path: Path, table: Table, options: ReadOptions, scratch: Path
) -> tuple[Path, list[str]]:
    """The file itself if it is Parquet, or else its typed rows in `scratch`; and reading notes."""
    with path.open("rb") as stream:
        if stream.read(len(_PARQUET_MAGIC)) == _PARQUET_MAGIC:
            return path, []
    file, *others = SourceFile(path).contents() or [SourceFile(path)]
    if others or file.format is not Format.DELIMITED:
        found = "a zip of several files" if others else file.format.description
        raise SchemaMismatchError(f"{path} is {found}, not a CSV or a Parquet file.")
    declared = {column.name: column for column in table.all_columns}
    texts = [column.name for column in table.all_columns if column.type == "VARCHAR"]
    options = replace(options, field_types=dict.fromkeys(texts, "string"), missing_values=())
    cells = read_delimited(file, options)
    if problems := _misfits(file, options, table, cells):
        raise SchemaMismatchError(f"{path} does not fit {table}: {'; '.join(problems)}.")

    schema = pa.schema((column.name, pa.string()) for column in cells.columns)
    batches = (pa.record_batch(batch, schema) for batch in cells.batches())
    selected = ", ".join(f'{_typed(declared[n], cells)} AS "{n}"' for n in schema.names)
    typed = scratch / "typed.parquet"
    with connect(scratch) as connection:
        connection.register("cells", pa.RecordBatchReader.from_batches(schema, batches))
        try:
            connection.execute(f"COPY (SELECT {selected} FROM cells) TO {literal(str(typed))}")
        except duckdb.Error as error:
            raise SchemaMismatchError(f"{path} does not fit {table}: {cause(error)}") from error
    return typed, [str(note) for note in cells.notes if _is_news(note)]


def _misfits(file: SourceFile, options: ReadOptions, table: Table, cells: read.Table) -> list[str]:
    problems = differences(table, [(column.name, "") for column in cells.columns], lambda *_: True)
    # A partition has nowhere to keep a row that was set aside, so it would be lost.
    if row := next((row for row in cells.set_aside if row.kind not in _LAYOUT), None):
        problems.append(f"line {row.line} is not a row of the table: {row.reason}")
    for column in filter(_is_number, table.columns):
        doubt = _note_on(column, cells)
        if doubt and column.type not in INTEGER_BITS and _has_semicolons(file, options):
            problems.append(f"column {column} is in doubt{doubt}")
    return problems


def _has_semicolons(file: SourceFile, options: ReadOptions) -> bool:
    """Such files come from where 1.234 means a thousand and more."""
    with open_utf8(file, detect_encoding(file, options.encoding)) as stream:
        return find_separator(stream.read(SAMPLE_BYTES)).character == ";"


def _typed(column: Column, cells: read.Table) -> str:
    text = f"""nullif("{column.name}", '')"""
    if column.type == "VARCHAR":
        return text
    doubt = _note_on(column, cells)
    value = f"TRY_CAST({text} AS {column.type})"
    exact = f"regexp_full_match({text}, '{_exact_spelling(column, bool(doubt))}')"
    if column.type == "TIMESTAMP":
        value = f"coalesce(try_strptime({text}, {_TWELVE_HOUR_FORMATS}), {value})"
    elif _is_number(column):
        same = f"TRY_CAST({text} AS DOUBLE) = {value}::VARCHAR::DOUBLE"
        exact = f"({exact} OR regexp_full_match({text}, '{_SCIENTIFIC}') AND {same})"
    refusal = f"'column {column} cannot hold ' || {text} || {literal(doubt)}"
    return (
        f"CASE WHEN {text} IS NULL THEN NULL WHEN {exact} AND {value} IS NOT NULL THEN {value} "
        f"ELSE error({refusal}) END"
    )


def _exact_spelling(column: Column, in_doubt: bool) -> str:
    """DuckDB's casts round and truncate, so only spellings that lose nothing are cast."""
    if column.type in INTEGER_BITS:
        return r"[-+]?\d+(\.0)?" if in_doubt else r"[-+]?\d+(\.0*)?"  # 410.000 may be thousands.
    if decimal := re.fullmatch(r"DECIMAL\(\d+,(\d+)\)", column.type):
        return rf"[-+]?\d*(\.\d{{0,{decimal[1]}}}0*)?"
    if column.type not in _SPELLINGS:
        raise SchemaMismatchError(f"A CSV cannot give column {column}. Write a Parquet file.")
    return _SPELLINGS[column.type]


def _is_number(column: Column) -> bool:
    return column.type in (*INTEGER_BITS, "FLOAT", "DOUBLE") or column.type.endswith(")")


def _note_on(column: Column, cells: read.Table) -> str:
    """Why the reader could not tell what a column's values mean."""
    doubts = (note for note in cells.notes if note.column == column.name and note.kind.leaves_text)
    if (doubt := next(doubts, None)) is None:
        return ""
    return f" ({doubt.sentence(lambda setting: '--' + setting.replace('_', '-'))})"


def _is_news(note: Note) -> bool:
    """Types are declared, and a partition's columns need not be in its file."""
    return not note.kind.leaves_text and note.kind is not NoteKind.NO_SUCH_COLUMN
