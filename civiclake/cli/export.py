"""Results in bulk: the files of `--output`, and a DuckDB result printed by DuckDB itself."""

import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from duckdb import DuckDBPyRelation

from catalog_layout.engine import identifier, literal
from catalog_layout.storage.local import replacing
from civiclake.cli.row_formats import (
    FORMULA,
    SIGNED_NUMBER,
    OutputRow,
    RowFormat,
    distinct,
    encode_json,
    write_rows,
)

if TYPE_CHECKING:
    import pyarrow

CHUNK_BYTES = 1 << 20
_INTEGERS = [
    sign + name for sign in ("", "u") for name in ("tinyint", "smallint", "integer", "bigint")
]
# DuckDB spells these as `write_rows` does. Any other type sends a result through Python.
_PLAIN_TYPES = {*_INTEGERS, "hugeint", "varchar", "boolean", "date", "decimal", "double"}


def print_result(result: DuckDBPyRelation, form: RowFormat, output: Path | None = None) -> None:
    """As `print_rows`, but several times as fast."""
    if not output:
        _write_result(result, form, sys.stdout)
    elif output.suffix.lower() == ".csv":
        with _text_file(output) as file:
            _write_result(result, _as_csv(form), file)
    elif output.suffix.lower() == ".parquet":
        _save_parquet(result, output)
    else:
        save_rows(result.columns, result.iter_rows(), form, output)


def print_json_with(fields: Mapping[str, object], key: str, result: DuckDBPyRelation) -> None:
    """One object: the fields, and under `key` the result's rows, however many they are."""
    print("{")
    for name, value in fields.items():
        print(f"{encode_json(name).decode()}: {encode_json(value).decode()},")
    print(f"{encode_json(key).decode()}: ", end="")
    _write_result(result, RowFormat.JSON, sys.stdout)
    print("}")


def save_rows(
    columns: Sequence[str], rows: Iterable[OutputRow], form: RowFormat, output: Path
) -> None:
    """For Parquet, the types come from the values, so all rows are held in memory."""
    match output.suffix.lower():
        case ".csv":
            with _text_file(output) as file:
                write_rows(columns, rows, _as_csv(form), file)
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
def _text_file(output: Path) -> Iterator[TextIO]:
    with replacing(output) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        yield file


def _as_csv(form: RowFormat) -> RowFormat:
    return form if form is RowFormat.PLAIN_CSV else RowFormat.CSV


def _write_result(result: DuckDBPyRelation, form: RowFormat, stream: TextIO) -> None:
    if form is RowFormat.TABLE or stream.isatty() or not _is_plain(result):
        write_rows(result.columns, result.iter_rows(), form, stream)
    elif form is RowFormat.JSON:
        _write_json(result, stream)
    else:
        _write_csv(result, form, stream)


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


def _write_csv(result: DuckDBPyRelation, form: RowFormat, stream: TextIO) -> None:
    cells = [
        _without_formula(column) if kind == "varchar" and form is RowFormat.CSV else column
        for column, kind in _columns(result)
    ]
    if len(cells) == 1:  # an empty line would not be read as a row
        cells = [f"coalesce(({cells[0]})::VARCHAR, '')"]
    write_rows(result.columns, [], form, header := io.StringIO())
    _write_lines(_selected(result, cells), stream, lambda lines: header.getvalue().encode() + lines)


def _without_formula(column: str) -> str:
    # Most text starts with a letter or a digit, and is spared the patterns.
    is_formula = (
        f"CASE WHEN {column} >= 'A' AND {column} < chr(127) OR {column} >= '0' AND {column} < '=' "
        f"THEN false ELSE regexp_matches({column}, {literal('^(?:' + FORMULA + ')')}) "
        f"AND NOT regexp_full_match({column}, {literal(SIGNED_NUMBER)}) END"
    )
    return f"CASE WHEN {is_formula} THEN '''' || {column} ELSE {column} END"


def _write_json(result: DuckDBPyRelation, stream: TextIO) -> None:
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
    _write_lines(objects, stream, lambda lines: b"[" + lines[1:], sep="\x01", quotechar="")
    stream.buffer.write(b"]\n")


def _write_lines(
    result: DuckDBPyRelation, stream: TextIO, opened: Callable[[bytes], bytes], **csv_options: Any
) -> None:
    """DuckDB writes to a pipe. `opened` gives the first chunk with what goes before it."""
    reading, writing = os.pipe()
    stream.flush()

    def forward() -> bytes:
        """A chunk is held back, so that a query that fails early has printed nothing."""
        with os.fdopen(reading, "rb") as pipe:
            held = opened(pipe.read(CHUNK_BYTES))
            while chunk := pipe.read(CHUNK_BYTES):
                stream.buffer.write(held)
                held = chunk
            return held

    with ThreadPoolExecutor(1) as thread:
        forwarding = thread.submit(forward)
        try:
            result.write_csv(f"/dev/fd/{writing}", header=False, use_tmp_file=False, **csv_options)
        finally:
            os.close(writing)
            last = forwarding.result()
    stream.buffer.write(last)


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
