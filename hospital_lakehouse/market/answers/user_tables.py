"""A user's own table, from a file or a frame, with its columns found by their headings."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa
from msgspec.structs import replace

from hospital_lakehouse.errors import HospitalError
from source_files.tables.options import ReadOptions
from source_files.tables.read import read_tables
from source_files.tables.table import FIGURES, SourceColumn, SourceTable
from source_files.unpack import SourceFile, UnpackLimits

# Words that a heading may have or lack: `Total Allowed Amt ($)` is `allowed`.
_FILLERS = {"amount", "amounts", "amt", "dollar", "dollars", "usd", "total", "sum", "of", "annual"}
_CODE_SET = "(cpt4?|hcpcs|(ms)?drg|or)"
CODE_HEADINGS = {
    "drg": ["(ms|cms)drg(code|cd|num|number)?", "drg(code|cd|num|number)?"],
    "code": [
        f"{_CODE_SET}+(procedure|proc)?(codes?|cd)?",
        f"(line|primary)?(billing|billed|procedure|proc|service|svc)(code|cd){_CODE_SET}*",
        f"(codes?|codekey){_CODE_SET}*",
    ],
    "code_type": ["(billing|procedure|proc)?code(type|set|system)", "drgtype", "type"],
}


class Layout(NamedTuple):
    """What a kind of table may hold."""

    name: str
    headings: Mapping[str, Sequence[str]]
    """For each field, patterns for its heading in lower case and without spaces, the best first."""
    max_bytes: int
    max_rows: int


class UserTable(msgspec.Struct, frozen=True):
    name: str
    """What messages call it."""
    source: SourceTable
    columns: dict[str, SourceColumn]
    """By field, for the fields that it has."""

    def batches(self, fields: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """These fields as text. A blank cell, or a field that the table lacks, is ""."""
        places = {field: self.source.columns.index(each) for field, each in self.columns.items()}
        for batch in self.source.batches():
            blank = pa.repeat("", len(batch[0]))
            yield pa.record_batch({f: batch[places[f]] if f in places else blank for f in fields})

    def require_numbers(self, field: str | None) -> None:
        """If the table has this field, each of its cells is a number or blank."""
        column = self.columns.get(field or "")
        if not (field and column) or column.type in FIGURES:
            return
        if text := next((v for b in self.batches([field]) for v in b[0].to_pylist() if v), None):
            notes = (n for n in self.source.notes if n.column == column.name and n.kind.leaves_text)
            reason = next((n.reason(advise=False) for n in notes), f"{text!r} is not a number")
            raise HospitalError(
                f"{self.name}: the column {column.header!r} must hold numbers, but {reason}. "
                "Write them like 15200 or 15200.50."
            )

    def not_used(self, other_parts: Sequence[str]) -> Iterator[str]:
        """Says where and why, and nothing of what a row holds."""
        for part in other_parts:
            yield f"The table {part!r} of {self.name} was not used."
        for row in self.source.set_aside:
            yield f"Line {row.line} of {self.name} was not used: it {row.reason}."


def read_user_tables(given: Any, layout: Layout) -> tuple[list[UserTable], list[str]]:
    """The tables that have a column of codes, and the names of the file's other parts.

    Rows that do not fit in memory wait in a nameless file of the system's, never in the lake.
    """
    file, options = _opened(given, layout)
    tables, others = [], []
    for source in read_tables(file, options):
        columns = _match(source.columns, layout)
        if columns.keys() & {"code", "drg"}:
            tables.append(_checked(UserTable(file.name, source, columns), layout))
        else:
            others.append(source.part)
    if not tables:
        raise HospitalError(
            f"{file.name}: has no column of codes. Head it Code, CPT, HCPCS, Procedure Code or DRG."
        )
    return tables, others


def _opened(given: Any, layout: Layout) -> tuple[SourceFile, ReadOptions]:
    options = ReadOptions(field_types=dict.fromkeys(("*code*", "*cpt*", "*drg*"), "string"))
    if not isinstance(given, str | os.PathLike):
        # As CSV in memory, a frame meets the same rules as a file.
        file = SourceFile(Path(f"the {layout.name} frame"), content=_as_csv(given, layout))
        stated = {"encoding": "utf-8", "delimiter": ",", "decimal_char": ".", "header_rows": (1,)}
        return file, replace(options, keep_all_rows=True, **stated)
    path = Path(given).expanduser()
    if path.is_file() and path.stat().st_size > layout.max_bytes:
        raise HospitalError(
            f"{path.name}: is over {layout.max_bytes >> 20:,} MB, "
            f"the limit for a {layout.name} file."
        )
    return SourceFile(path, limits=UnpackLimits(max_bytes=layout.max_bytes)), options


def _as_csv(given: Any, layout: Layout) -> bytes:
    import polars

    frame = given.collect() if isinstance(given, polars.LazyFrame) else polars.DataFrame(given)
    _check_length(f"the {layout.name} frame", len(frame), layout)
    nested = [name for name, kind in frame.schema.items() if kind.is_nested()]
    return frame.with_columns(polars.lit(None).alias(name) for name in nested).write_csv().encode()


def _match(columns: Sequence[SourceColumn], layout: Layout) -> dict[str, SourceColumn]:
    unused = {
        column: "".join(word for word in _words(column.header) if word not in _FILLERS) or "amount"
        for column in columns
        if column.header
    }
    found = {}
    for field, patterns in layout.headings.items():
        fitting = (c for p in patterns for c, heading in unused.items() if re.fullmatch(p, heading))
        if column := next(fitting, None):
            found[field] = column
            del unused[column]
    return found


def _words(heading: str) -> list[str]:
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", heading.replace("#", " num ").replace("%", " pct "))
    return re.findall(r"[^\W_]+", spaced.casefold())


def _checked(table: UserTable, layout: Layout) -> UserTable:
    _check_length(table.name, table.source.row_count, layout)
    if damaged := next((row for row in table.source.set_aside if row.kind.is_damage), None):
        raise HospitalError(f"{table.name}, line {damaged.line}: the row {damaged.reason}.")
    return table


def _check_length(name: str, rows: int, layout: Layout) -> None:
    if not 0 < rows <= layout.max_rows:
        raise HospitalError(f"{name}: has {rows:,} rows. Give 1 to {layout.max_rows:,}.")
