"""What the readers take and give. Light to import: no parser is loaded from here."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    import pyarrow as pa

# Raise it whenever the same bytes would give another table: unchanged files then land again.
PARSER_VERSION = "1"

DateOrder = Literal["dmy", "mdy"]


@dataclass(frozen=True)
class ReadOptions:
    encoding: str | None = None
    """The encoding of text files, where the source states it."""
    date_order: DateOrder | None = None
    """How the portal writes 01/02/2024, for columns whose own values do not tell."""
    scratch: Path | None = None
    """An existing folder for temporary files. By default, the system's."""
    memory_bytes: int = 1536 << 20
    """The cap on the child process that reads a spreadsheet or a shapefile."""
    text_columns: frozenset[str] = frozenset()
    """The names of columns to leave as text, for a caller that knows their types."""


class ColumnType(StrEnum):
    """Each value is the type's name in Postgres."""

    TEXT = "text"
    BIGINT = "bigint"
    NUMERIC = "numeric"
    BOOLEAN = "boolean"
    DATE = "date"
    TIMESTAMP = "timestamp"
    TIMESTAMPTZ = "timestamptz"
    JSONB = "jsonb"


@dataclass(frozen=True)
class Column:
    name: str
    header: str
    type: ColumnType


class Row(NamedTuple):
    line: int
    cells: list[str]


class SetAside(NamedTuple):
    """A row that was read but has no place in the table."""

    line: int
    reason: str
    cells: list[str]


@dataclass(frozen=True)
class Table:
    part: str
    """The member, sheet or JSON key that holds the table; "" if it is the whole file."""
    columns: list[Column]
    row_count: int
    notes: list[str]
    """What was skipped or respelled, and why a column stayed text."""
    set_aside: Collection[SetAside]
    batches: Callable[[], Iterator[list["pa.StringArray"]]]
    """The values, an array per column, spelled as Postgres reads them. "" stands for NULL."""


@dataclass(frozen=True)
class Lineage:
    source_url: str
    source_file_hash: str
    collector_version: str
    parser_version: str = PARSER_VERSION


LINEAGE_COLUMNS = (
    "_ingest_row_id",
    "_source_url",
    "_source_file_hash",
    "_parser_version",
    "_collector_version",
    "_ingested_at",
)
