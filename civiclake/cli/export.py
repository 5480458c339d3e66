"""Results in bulk: a DuckDB result printed by DuckDB itself, and the files of `--output`."""

import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

from duckdb import DuckDBPyRelation

from catalog_layout.engine import identifier, literal
from catalog_layout.storage.local import replacing
from civiclake.cli.output import FORMULA, SIGNED_NUMBER, OutputRow, RowFormat, distinct, print_rows

if TYPE_CHECKING:
    import pyarrow

CHUNK_BYTES = 1 << 20
_INTEGERS = [
    sign + name for sign in ("", "u") for name in ("tinyint", "smallint", "integer", "bigint")
]
# DuckDB spells these as `print_rows` does. Any other type sends a result through Python.
_PLAIN_TYPES = {*_INTEGERS, "hugeint", "varchar", "boolean", "date", "decimal", "double"}


def print_result(result: DuckDBPyRelation, form: RowFormat, output: Path | None = None) -> None:
    """As `print_rows`, but several times as fast."""
    if output and output.suffix.lower() == ".parquet":
        _save_parquet(result, output)
    elif output and output.suffix.lower() == ".csv":
        with _printing_to(output):
            print_result(result, RowFormat.CSV)
    elif output or form is RowFormat.TABLE or sys.stdout.isatty() or not _is_plain(result):
        print_rows(result.columns, result.iter_rows(), form, output)
    elif form is RowFormat.CSV:
        _print_csv(result)
    else:
        _print_json(result)


def save_rows(columns: Sequence[str], rows: Iterable[OutputRow], output: Path) -> None:
    """For Parquet, the types come from the values, so all rows are held in memory."""
    match output.suffix.lower():
        case ".csv":
            with _printing_to(output):
                print_rows(columns, rows, RowFormat.CSV)
        case ".xlsx":
            from civiclake.cli.workbook import write_workbook

            with replacing(output) as temporary:
                write_workbook(columns, rows, temporary)
        case _:
            import pyarrow as pa

            held = list(rows)
            arrays = [pa.array([row[index] for row in held]) for index in range(len(columns))]
            typed = [each.cast("string") if each.type == pa.null() else each for each in arrays]
            save_batches(pa.table(typed, list(columns)).to_reader(), output)


def save_batches(batches: "pyarrow.RecordBatchReader", output: Path) -> None:
    """As Parquet."""
    from pyarrow import parquet, schema

    names = distinct(batches.schema.names)
    layout = schema(zip(names, batches.schema.types, strict=True))
    with (
        replacing(output) as temporary,
        temporary.open("wb") as file,
        parquet.ParquetWriter(file, layout) as writer,
    ):
        for batch in batches:
            writer.write_batch(batch.rename_columns(names))


@contextmanager
def _printing_to(output: Path) -> Iterator[None]:
    with (
        replacing(output) as temporary,
        temporary.open("w", encoding="utf-8", newline="") as file,
        redirect_stdout(file),
    ):
        yield


def _save_parquet(result: DuckDBPyRelation, output: Path) -> None:
    # A sum of integers is a HUGEINT, which DuckDB would write as a double.
    cells = [
        f"{column}::DECIMAL(38, 0)" if kind == "hugeint" else column
        for column, kind in _columns(result)
    ]
    named = (
        f"{cell} AS {identifier(name)}"
        for cell, name in zip(cells, distinct(result.columns), strict=True)
    )
    with replacing(output) as temporary:
        _selected(result, named).write_parquet(str(temporary), use_tmp_file=False)


def _print_csv(result: DuckDBPyRelation) -> None:
    cells = [_csv_cell(column, kind) for column, kind in _columns(result)]
    if len(cells) == 1:  # an empty line would not be read as a row
        cells = [f"coalesce(({cells[0]})::VARCHAR, '')"]
    with redirect_stdout(io.StringIO()) as header:
        print_rows(result.columns, [], RowFormat.CSV)
    _print_lines(_selected(result, cells), lambda lines: header.getvalue().encode() + lines)


def _csv_cell(column: str, kind: str) -> str:
    if kind != "varchar":
        return column
    # Most text starts with a letter or a digit, and is spared the patterns.
    is_formula = (
        f"CASE WHEN {column} >= 'A' AND {column} < chr(127) OR {column} >= '0' AND {column} < '=' "
        f"THEN false ELSE regexp_matches({column}, {literal('^(?:' + FORMULA + ')')}) "
        f"AND NOT regexp_full_match({column}, {literal(SIGNED_NUMBER)}) END"
    )
    return f"CASE WHEN {is_formula} THEN '''' || {column} ELSE {column} END"


def _print_json(result: DuckDBPyRelation) -> None:
    # JSON has no NaN or infinity, so they become strings.
    cells = [
        f"if(isfinite({column}), to_json({column}), to_json(to_json({column})::VARCHAR))"
        if kind == "double"
        else column
        for column, kind in _columns(result)
    ]
    pairs = (
        f"{literal(key)}, {cell}" for key, cell in zip(distinct(result.columns), cells, strict=True)
    )
    # Each object is written after a comma, and the first one's becomes the opening bracket.
    objects = _selected(result, [f"',' || json_object({', '.join(pairs)})"])
    _print_lines(objects, lambda lines: b"[" + lines[1:], sep="\x01", quotechar="")
    sys.stdout.buffer.write(b"]\n")


def _print_lines(
    result: DuckDBPyRelation, opened: Callable[[bytes], bytes], **csv_options: Any
) -> None:
    """DuckDB writes to a pipe. `opened` gives the first chunk with what goes before it."""
    reading, writing = os.pipe()
    sys.stdout.flush()

    def forward() -> bytes:
        """A chunk is held back, so that a query that fails early has printed nothing."""
        with os.fdopen(reading, "rb") as pipe:
            held = opened(pipe.read(CHUNK_BYTES))
            while chunk := pipe.read(CHUNK_BYTES):
                sys.stdout.buffer.write(held)
                held = chunk
            return held

    with ThreadPoolExecutor(1) as thread:
        forwarding = thread.submit(forward)
        try:
            result.write_csv(f"/dev/fd/{writing}", header=False, use_tmp_file=False, **csv_options)
        finally:
            os.close(writing)
            last = forwarding.result()
    sys.stdout.buffer.write(last)


def _selected(result: DuckDBPyRelation, cells: Iterable[str]) -> DuckDBPyRelation:
    # Writing straight from a large sort, DuckDB runs out of memory. A table spills to disk.
    if re.search(r"\border\s+by\b", result.sql_query(), re.IGNORECASE):
        result.create("memory.main.sorted_result")
        result = result.query("unused", "FROM memory.main.sorted_result")  # type: ignore[assignment]
    return result.project(", ".join(cells))


def _is_plain(result: DuckDBPyRelation) -> bool:
    return all(kind.id in _PLAIN_TYPES and str(kind) != "JSON" for kind in result.types)


def _columns(result: DuckDBPyRelation) -> list[tuple[str, str]]:
    """Each by its position, since names may repeat, and with its type."""
    return [(f"#{position}", kind.id) for position, kind in enumerate(result.types, 1)]
