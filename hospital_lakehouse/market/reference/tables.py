"""How reference tables are stored, and which of their editions are in use. Light to import.

An edition is one partition, under a name and a year. Adding the same name and year replaces it.
"""

import hashlib
from collections.abc import Collection, Iterable

from catalog_layout.lake import Lake
from catalog_layout.query.scans import PathsSql, scan_sql
from catalog_layout.schema.partitions import Partition
from catalog_layout.schema.tables import Column, Table
from hospital_lakehouse.models.declarations import TRIBUTARY

DATASET = Column("dataset", "VARCHAR", "The name under which the file was added.")
YEAR = Column("year", "INTEGER", "The year that the file is for.")
SOURCE = Column("source", "VARCHAR", "The file that it was read from.")
ADDED_AT = Column("added_at", "TIMESTAMP", "When that file was added, in UTC.")


def reference_table(folder: str, grain: str, *columns: Column) -> Table:
    return Table(
        TRIBUTARY, "result-clean", folder, (*columns, SOURCE, ADDED_AT), (DATASET, YEAR), grain
    )


def newest(lake: Lake, table: Table) -> list[Partition]:
    """The latest year under each name."""
    in_order = sorted(lake.catalog.partitions(table), key=year_of)
    return list({name_of(partition): partition for partition in in_order}.values())


def query_over(
    tables: Iterable[Table], partitions: Collection[Partition], paths_sql: PathsSql, sql: str
) -> str:
    """`sql` names each table by its folder, and sees only these partitions of it."""

    def relation(table: Table) -> str:
        own = (partition for partition in partitions if partition.table.name == table.name)
        return f"{table.folder} AS ({scan_sql(table, own, paths_sql)})"

    return f"WITH {', '.join(map(relation, tables))} FROM ({sql})"


def name_of(partition: Partition) -> str:
    return partition.values[0]


def year_of(partition: Partition) -> int:
    return int(partition.values[1])


def version_of(partitions: Iterable[Partition]) -> str:
    """A file is named for its rows, so this changes whenever a row does."""
    files = sorted((partition.values, partition.files) for partition in partitions)
    return hashlib.sha256(repr(files).encode()).hexdigest()
