"""What is declared of each kind of reference file. Adding a kind takes one `Kind`."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from catalog_layout.lake import Lake
from catalog_layout.schema.partitions import Partition
from catalog_layout.schema.tables import Table

if TYPE_CHECKING:
    from hospital_lakehouse.market.reference.found import Found

Row = dict[str, Any]


class Contents(NamedTuple):
    rows: Mapping[Hashable, Row]
    """By whatever makes a row unique."""
    warnings: Sequence[str] = ()
    name: str | None = None
    """For a kind that keeps each file under a name of its own."""


class Kind(NamedTuple):
    name: str
    title: str
    table: Table
    gives: str
    """What a user gains by adding it."""
    page: str | None
    """Where CMS publishes it. None for a table that the user writes."""
    recognizes: Callable[["Found"], bool]
    read: Callable[["Found"], Contents]
    current_year: Callable[[date], int]
    """On a given day, an earlier year than this is out of date."""

    def is_out_of_date(self, year: int) -> bool:
        return year < self.current_year(this_day())


class Family(NamedTuple):
    """The kinds that one command adds."""

    command: str
    kinds: Sequence[Kind]
    """A file is of the first kind that recognizes it."""
    in_use: Callable[[Lake], list[Partition]]
    needs_year: bool = True
    """If not, a file that names no year is filed under the year in which it is added."""

    @property
    def tables(self) -> list[Table]:
        return list({kind.table.name: kind.table for kind in self.kinds}.values())

    def kind_of(self, table: Table, name: str) -> Kind:
        """Any other name than CMS's belongs to the table's last kind, which is the user's own."""
        kinds = [kind for kind in self.kinds if kind.table.name == table.name]
        return next((kind for kind in kinds if kind.name == name), kinds[-1])


def this_day() -> date:
    return datetime.now(UTC).date()


def calendar_year(today: date) -> int:
    return today.year


def fiscal_year(today: date) -> int:
    """Medicare's fiscal year 2027 starts on October 1, 2026."""
    return today.year + (today.month >= 10)


def last_year(today: date) -> int:
    return today.year - 1
