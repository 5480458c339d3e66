"""How to read a file: what its user may state, what the calling program adds, and the limits."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal, Self, get_args

import msgspec
from msgspec.structs import replace

from source_files.tables.notes import settings_of
from source_files.tables.table import DateOrder, SourceColumn

# Each is far above what real files reach. docs/running/limits.md lists them.
MAX_COLUMNS = 20_000
MAX_RECORD_BYTES = 32 << 20
"""One row of a CSV, or one record of a JSON file."""
MAX_CELLS_PER_BYTE = 100
SPARSENESS_APPLIES_ABOVE_CELLS = 20_000_000
"""A small file whose every record has other keys would make a table of billions of NULLs."""
MAX_TABLES = 1_000
"""Sheets, members and JSON lists in one file."""
MAX_CHILD_CPU_SECONDS = 900
"""To read one file in a child process."""
MAX_REPEATED_BYTES = 10_000
"""Labels that a format writes once, and that stand on each row: a cube's, or a KML folder's."""


FieldType = Literal["string", "integer", "number", "boolean", "date", "datetime", "object"]


class ColumnOptions(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What a user may state of one column. The lists add to those of the whole table."""

    name: str | None = None
    missing_values: tuple[str, ...] = ()
    zero_values: tuple[str, ...] = ()


class Dialect(msgspec.Struct, frozen=True, kw_only=True):
    """What a user may state. The names are Frictionless's, where it has one.

    What is not stated is worked out from the file. A line is a line of text, or a sheet's row.
    """

    encoding: str | None = None
    delimiter: str | None = None
    quote_char: str | None = None
    """Empty if nothing is quoted."""
    escape_char: str | None = None
    header_rows: tuple[int, ...] | None = None
    """The lines of the header. Empty if there is none."""
    comment_rows: tuple[int, ...] = ()
    """Lines to set aside."""
    comment_labels: tuple[str, ...] = ()
    """Rows with one of these in their first cell are set aside."""
    comment_char: str | None = None
    """Rows that open with this text are set aside."""
    footer_rows: int = 0
    """How many of the last rows to set aside."""
    next_table_row: int | None = None
    """The line on which a further table starts."""
    keep_all_rows: bool = False
    """Detect nothing under the header: every row that these options leave is a record."""
    fill_down: tuple[str, ...] | None = None
    """The columns in which a blank cell means the label above it."""
    section_column: str | None = None
    """The name of a column to add, for the heading of each row's block."""
    section_rows: tuple[int, ...] | None = None
    """The lines of those headings."""
    side_by_side: bool | None = None
    """Whether a table ends at each empty column, and wherever the header starts again."""
    field_names: tuple[str, ...] = ()
    """The names of the first columns."""
    field_types: dict[str, FieldType] = {}
    """By a column's name, a pattern of names, or its header."""
    missing_values: tuple[str, ...] | None = None
    """Further spellings of NULL. If empty, marks such as `..` and `n/a` are kept."""
    zero_values: tuple[str, ...] = ()
    """Spellings of 0 in columns of numbers, such as a dash."""
    columns: dict[str, ColumnOptions] = {}
    """By a column's header, its name, or a pattern of names."""
    decimal_char: str | None = None
    group_char: str | None = None
    bare_number: bool = True
    """If false, flags and units around numbers are dropped."""
    date_order: DateOrder | None = None
    """How to read 01/02/2024, in columns whose own values do not tell."""
    date_format: str | None = None
    """A `strptime` pattern."""
    allow_partial: bool = False
    """Read an API's reply even if it is one page of more."""
    parts: dict[str, "Dialect"] = {}
    """What differs for the sheets or members whose names match a pattern."""

    def __post_init__(self) -> None:
        if problem := self._problem():
            raise ValueError(problem)

    def stated(self) -> dict[str, Any]:
        """The options that differ from the defaults."""
        values = {name: getattr(self, name) for name in Dialect.__struct_fields__}
        return {name: value for name, value in values.items() if value != getattr(_UNSTATED, name)}

    def overridden_by(self, other: "Dialect") -> Self:
        stated = other.stated()
        for name in stated.keys() & {"columns", "field_types"}:
            stated[name] = getattr(self, name) | stated[name]
        return replace(self, **stated)

    def of_column(self, name: str, header: str) -> ColumnOptions:
        """What all the keys of `columns` say that mean it, by its old name or by its new one."""
        found = ColumnOptions()
        for pattern, each in sorted(self.columns.items(), key=lambda item: not item[1].name):
            if is_column(pattern, name, header) or pattern == found.name:
                missing = found.missing_values + each.missing_values
                zeros = found.zero_values + each.zero_values
                found = ColumnOptions(each.name or found.name, missing, zeros)
        return found

    def as_toml(self, part: str = "") -> str:
        """Lines to put under a resource in civiclake.toml, for its table of that `part`."""
        stated = msgspec.to_builtins(self.stated())
        stated.pop("parts", None)
        return "".join(f"{each}\n" for each in settings_of(stated, ("parts", part) if part else ()))

    def _problem(self) -> str:
        marks = {name: getattr(self, name) for name in ("delimiter", "quote_char", "escape_char")}
        for name, mark in marks.items():
            if mark is None or (name, mark) == ("quote_char", ""):
                continue
            if len(mark) != 1 or not mark.isascii() or mark in "\r\n\0":
                return f"{name} must be one ASCII character, not {mark!r}"
        quote = '"' if self.quote_char is None else self.quote_char
        if self.delimiter and self.delimiter in (quote, self.escape_char):
            return "delimiter must differ from quote_char and escape_char"
        if self.decimal_char not in (None, ".", ","):
            return f"decimal_char must be '.' or ',', not {self.decimal_char!r}"
        if self.group_char not in (None, ".", ",", " ", "'"):
            return f"group_char must be a point, comma, space or apostrophe: {self.group_char!r}"
        if self.group_char and self.group_char == self.decimal_char:
            return "decimal_char and group_char must differ"
        lines = (*(self.header_rows or ()), *self.comment_rows, *(self.section_rows or ()))
        if min(lines, default=1) < 1 or (self.next_table_row or 1) < 1:
            return "header_rows, comment_rows, section_rows and next_table_row count lines from 1"
        if self.section_rows and not self.section_column:
            return "section_rows needs section_column, the name of the column for the headings"
        if self.footer_rows < 0:
            return "footer_rows cannot be negative"
        if unknown := set(self.field_types.values()) - set(get_args(FieldType)):
            return f"{min(unknown)!r} is not one of the types {', '.join(get_args(FieldType))}"
        if self.date_format is not None and not _names_a_year(self.date_format):
            return f"date_format must be a pattern such as '%d/%m/%y', not {self.date_format!r}"
        return ""


_UNSTATED = Dialect()


class ReadOptions(Dialect, frozen=True, kw_only=True):
    scratch: Path | None = None
    """An existing folder for temporary files. By default, the system's."""
    memory_bytes: int = 1536 << 20
    """The cap on the child process that runs a reader which cannot stream."""
    max_name_bytes: int = 255
    reserved_names: frozenset[str] = frozenset()
    """Names that no column may have."""
    earlier: Mapping[str, Sequence[SourceColumn]] = {}
    """By part, the columns of the file's earlier version. They lend their names and types."""
    keeps_types: bool = True
    """False if the earlier version was read with other options: it then lends only its names."""
    part: str = ""
    """The member, sheet or JSON key that is being read."""

    def within(self, name: str) -> Self:
        """The options for a member, sheet or key of the present part."""
        if not name:
            return self
        options = replace(self, part=f"{self.part}/{name}" if self.part else name)
        for pattern, dialect in self.parts.items():
            if is_part(pattern, options.part):
                options = options.overridden_by(dialect)
        return options


def is_part(pattern: str, part: str) -> bool:
    """Whether a key of `parts` means this member or sheet, whose name may hold brackets."""
    return pattern == part or fnmatchcase(part, pattern)


def is_column(pattern: str, name: str, header: str) -> bool:
    """Whether a key of `columns` or `field_types` means the column with this name and header."""
    return pattern == header or fnmatchcase(name, pattern)


def _names_a_year(pattern: str) -> bool:
    moment = datetime(2001, 2, 3, tzinfo=UTC)
    try:
        return datetime.strptime(moment.strftime(pattern), pattern).year == moment.year
    except Exception:  # a directive given twice is a `re.error`
        return False
