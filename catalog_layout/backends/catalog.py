"""What every catalog back end does. SQLite, Postgres and Glue pass one suite of tests for it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from catalog_layout.errors import UnknownTableError
from catalog_layout.schema import names
from catalog_layout.schema.partitions import Filters, Partition, Values
from catalog_layout.schema.tables import Table

FORMAT_VERSION = 1


class Catalog(ABC):
    """A table that was never declared has no partitions; asking for them is no error."""

    is_lost = False
    """It was created for a lake that had commits, and has not been rebuilt since."""

    has_transactions = True

    @abstractmethod
    def tables(self) -> list[Table]:
        """Every table of ours, in order of name."""

    @abstractmethod
    def find_table(self, database: str, name: str) -> Table | None: ...

    @abstractmethod
    def declare(self, tables: Iterable[Table], *, redeclare: bool = False) -> None:
        """Create missing tables and add new columns. Other changes need `redeclare`."""

    @abstractmethod
    def drop(self, table: Table) -> None:
        """Forget a table and its partitions. No file is touched."""

    @abstractmethod
    def register(
        self,
        partitions: Sequence[Partition],
        *,
        redeclare: bool = False,
        removing: Sequence[Partition] = (),
    ) -> None:
        """Declare the partitions' tables, register them and forget `removing`, all or none.

        Each takes the place of any that has its values. Glue has no transactions: there it is
        done in order, and the last partition is registered after all the others.
        """

    @abstractmethod
    def get(self, table: Table, values: Iterable[Values]) -> list[Partition]:
        """Those of the named partitions that are registered, in order of their values."""

    @abstractmethod
    def partitions(self, table: Table, filters: Filters | None = None) -> list[Partition]:
        """Partitions in order of their values. Filters on the leading keys use an index."""

    @abstractmethod
    def close(self) -> None: ...

    def unregister(self, partitions: Sequence[Partition]) -> None:
        self.register([], removing=partitions)

    def count(self, table: Table) -> int:
        return len(self.partitions(table))

    def mark_restored(self) -> None:
        self.is_lost = False

    def table(self, tributary: str, bucket: str, folder: str) -> Table:
        """Look a table up exactly, by where its files are."""
        table = self.find_table(names.database_name(tributary), names.table_name(bucket, folder))
        if table is None or table.location != f"{tributary}/{bucket}/{folder}":
            raise UnknownTableError(f"No table is cataloged at {tributary}/{bucket}/{folder}.")
        return table
