"""What the readers give. Light to import: no parser is loaded from here."""

from collections.abc import Callable, Collection, Iterator
from enum import Enum, StrEnum
from typing import TYPE_CHECKING, Literal, NamedTuple

import msgspec

from source_files.tables.notes import Note, one_for_each_cause

if TYPE_CHECKING:
    import pyarrow as pa

    from source_files.tables.options import Dialect

# Raise it whenever the same bytes would give another table: unchanged files then land again.
PARSER_VERSION = "3"

DateOrder = Literal["dmy", "mdy"]


class ColumnType(StrEnum):
    """Each value is the type's name in SQL."""

    TEXT = "text"
    BIGINT = "bigint"
    NUMERIC = "numeric"
    BOOLEAN = "boolean"
    DATE = "date"
    TIMESTAMP = "timestamp"
    TIMESTAMPTZ = "timestamptz"
    JSONB = "jsonb"


FIGURES = (ColumnType.BIGINT, ColumnType.NUMERIC)


class SourceColumn(msgspec.Struct, frozen=True):
    name: str
    header: str
    type: ColumnType
    notation: str = ""
    """What its values showed, for the next version: a decimal mark, `dmy`, `mdy` or `code`."""


class GridRow(NamedTuple):
    line: int
    cells: list[str]


class Reason(Enum):
    """Why a row is set aside."""

    TITLE = "is a title"
    METADATA = "gives units or remarks on the header, not values"
    HEADER = "repeats the header"
    TOTAL = "is a total of the rows above"
    FOOTNOTE = "is a footnote"
    FRONT_MATTER = "is on sheet {!r}, which holds no table"
    COMMENT = "is skipped, as the reading options say"
    TOO_LONG = "has {} cells, and the header {}"
    OPEN_QUOTE = "has a quote that does not close"

    @property
    def is_damage(self) -> bool:
        """Whether the row is a record that could not be read, and not part of the layout."""
        return self in (Reason.TOO_LONG, Reason.OPEN_QUOTE)

    def of(self, row: "GridRow | SetAside", *values: object) -> "SetAside":
        return SetAside(row.line, self.value.format(*values), row.cells, self)


class SetAside(NamedTuple):
    """A row that was read but has no place in the table."""

    line: int
    reason: str
    cells: list[str]
    kind: Reason


class SourceTable(msgspec.Struct, frozen=True):
    part: str
    """The member, sheet or JSON key that holds the table; "" if it is the whole file."""
    columns: list[SourceColumn]
    row_count: int
    notes: list[Note]
    set_aside: Collection[SetAside]
    batches: Callable[[], Iterator[list["pa.StringArray"]]]
    """The values, an array per column, in SQL's spelling. "" stands for NULL."""
    dialect: "Dialect"
    """The options that were stated or detected. Setting them gives this table again."""
    has_final_line_end: bool | None = None
    """None unless the table comes from delimited text."""
    front_matter: Collection[SetAside] = ()
    """The rows of its workbook's cover, contents and notes. One table of a workbook has them."""

    @property
    def warnings(self) -> list[Note]:
        """One for each cause, however many of the `notes` on columns it has given rise to."""
        return one_for_each_cause(self.notes)

    def records(self) -> Iterator[dict[str, str]]:
        """Each row by column name. For small tables: `batches` is far quicker."""
        names = [column.name for column in self.columns]
        for batch in self.batches():
            for values in zip(*(array.to_pylist() for array in batch), strict=True):
                yield dict(zip(names, values, strict=True))
