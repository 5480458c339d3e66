"""The catalog in AWS Glue. Tables not made for this lake are neither shown nor touched."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, product
from math import prod

from catalog_layout.backends.catalog import Catalog
from catalog_layout.backends.glue_format import LAKE, GlueFormat, GlueObject
from catalog_layout.backends.glue_partitions import (
    ABSENT,
    CHANGED,
    EXISTS,
    GET_BATCH,
    GluePartitions,
    attempts,
)
from catalog_layout.errors import CatalogError, DeclarationError
from catalog_layout.schema import names
from catalog_layout.schema.partitions import Filters, Partition, Values, allows
from catalog_layout.schema.tables import Table, require_compatible
from catalog_layout.storage import aws
from catalog_layout.storage.interface import S3_SCHEME

_explained = aws.explained("Glue")


class GlueCatalog(Catalog):
    has_transactions = False

    def __init__(self, root: str) -> None:
        """`root` is the URL of the lake's files."""
        if not root.startswith(S3_SCHEME):
            raise CatalogError(f"A Glue catalog needs the lake's files on S3, not in {root}.")
        self._format = GlueFormat(root)
        self._glue = aws.client("glue")

    @_explained
    def tables(self) -> list[Table]:
        databases = [stored["Name"] for stored in self._pages("get_databases", "DatabaseList")]
        ours = (
            self._format.table(stored)
            for database in databases
            if database.endswith(names.DATABASE_SUFFIX)
            for stored in self._pages("get_tables", "TableList", DatabaseName=database)
            if self._format.is_ours(stored)
        )
        return sorted(ours, key=str)

    @_explained
    def find_table(self, database: str, name: str) -> Table | None:
        stored = self._our_table(database, name)
        return self._format.table(stored) if stored else None

    @_explained
    def declare(self, tables: Iterable[Table], *, redeclare: bool = False) -> None:
        for table in tables:
            self._put_table(table, redeclare)

    @_explained
    def drop(self, table: Table) -> None:
        if not self._our_table(table.database, table.name):
            return
        with aws.tolerating(ABSENT):
            self._glue.delete_table(DatabaseName=table.database, Name=table.name)
            database = self._glue.get_database(Name=table.database)["Database"]
            left = self._pages("get_tables", "TableList", DatabaseName=table.database)
            if self._format.is_ours(database) and not any(left):
                self._glue.delete_database(Name=table.database)

    @_explained
    def register(
        self,
        partitions: Sequence[Partition],
        *,
        redeclare: bool = False,
        removing: Sequence[Partition] = (),
    ) -> None:
        for partition in partitions:
            partition.require_within_limits()
        partitioned = (partition.table for partition in partitions if partition.values)
        self.declare(dict.fromkeys(partitioned), redeclare=redeclare)
        for table, group in [*_by_table(partitions[:-1]), *_by_table(partitions[-1:])]:
            if table.partition_keys:
                self._partitions_of(table).put(group)
            else:
                self._put_table(table, redeclare, content=group)
        for table, group in _by_table(removing):
            if not (stored := self._our_table(table.database, table.name)):
                continue
            if table.partition_keys:
                self._partitions_of(table).delete(group)
            else:
                self._put_table(self._format.table(stored), False, content=[])

    @_explained
    def get(self, table: Table, values: Iterable[Values]) -> list[Partition]:
        wanted = sorted(set(values))
        if not wanted or not (stored := self._our_table(table.database, table.name)):
            return []
        if not table.partition_keys:
            return self._format.content(table, stored)
        return sorted(self._partitions_of(table).get(wanted), key=lambda p: p.values)

    @_explained
    def partitions(self, table: Table, filters: Filters | None = None) -> list[Partition]:
        filters = filters or {}
        allowed = [filters[key] for key in table.key_names if key in filters]
        if len(allowed) == len(table.key_names) and prod(map(len, allowed)) <= GET_BATCH:
            return self.get(table, product(*allowed))
        if not self._our_table(table.database, table.name):
            return []
        found = self._partitions_of(table).search(filters)
        kept = (partition for partition in found if allows(filters, table, partition.values))
        return sorted(kept, key=lambda partition: partition.values)

    def close(self) -> None:
        self._glue.close()

    def _put_table(
        self, table: Table, redeclare: bool, content: Sequence[Partition] | None = None
    ) -> None:
        """Create the table, or update it if it really differs and no one else just has.

        An unpartitioned table holds its one partition itself. Without `content`, that is kept.
        """
        for attempt in attempts(f"declaring {table}", retried=(EXISTS, CHANGED)):
            with attempt:
                if stored := self._get_table(table.database, table.name):
                    self._update_table(stored, table, redeclare, content)
                else:
                    self._create_table(table, self._format.table_input(table, content or ()))

    def _update_table(
        self, stored: GlueObject, table: Table, redeclare: bool, content: Sequence[Partition] | None
    ) -> None:
        if not self._format.is_ours(stored):
            raise DeclarationError(
                f"Glue already has a table {table}, which was not made for the lake at "
                f"{self._format.root}. It was left alone: use another tributary or folder."
            )
        old, held = self._format.table(stored), self._format.content(table, stored)
        wanted = self._format.table_input(table, held if content is None else content)
        lacks_parameters = wanted["Parameters"].keys() - stored["Parameters"].keys()
        if lacks_parameters or wanted != self._format.table_input(old, held):
            if not redeclare:
                require_compatible(old, table)
            self._glue.update_table(
                DatabaseName=table.database,
                TableInput=wanted,
                VersionId=stored["VersionId"],
                SkipArchive=True,
            )

    def _create_table(self, table: Table, wanted: GlueObject) -> None:
        keys = list(table.key_names)
        index = {"PartitionIndexes": [{"IndexName": "all_keys", "Keys": keys}]} if keys else {}
        with aws.tolerating(ABSENT):
            self._glue.create_table(DatabaseName=table.database, TableInput=wanted, **index)
            return
        with aws.tolerating(EXISTS):
            database = {"Name": table.database, "Parameters": {LAKE: self._format.root}}
            self._glue.create_database(DatabaseInput=database)
        self._glue.create_table(DatabaseName=table.database, TableInput=wanted, **index)

    def _get_table(self, database: str, name: str) -> GlueObject | None:
        with aws.tolerating(ABSENT):
            return self._glue.get_table(DatabaseName=database, Name=name)["Table"]
        return None

    def _our_table(self, database: str, name: str) -> GlueObject | None:
        stored = self._get_table(database, name)
        if not stored or not self._format.is_ours(stored):
            return None
        self._format.require_known_version(stored)
        return stored

    def _partitions_of(self, table: Table) -> GluePartitions:
        return GluePartitions(self._glue, self._format, table)

    def _pages(self, operation: str, listing: str, **arguments: str) -> Iterator[GlueObject]:
        for page in self._glue.get_paginator(operation).paginate(**arguments):
            yield from page[listing]


def _by_table(partitions: Sequence[Partition]) -> list[tuple[Table, list[Partition]]]:
    """Neighbors of one table together, in their order."""
    return [(table, list(group)) for table, group in groupby(partitions, lambda p: p.table)]
