"""The catalog in AWS Glue. Tables not made for this lake are neither shown nor touched."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, product
from math import prod

from tenacity import TryAgain

from catalog_layout.backends.catalog import Catalog, require_same_files
from catalog_layout.backends.glue_partitions import (
    ABSENT,
    CHANGED,
    EXISTS,
    GET_BATCH,
    GluePartitions,
    attempts,
)
from catalog_layout.backends.glue_shapes import LAKE, Shape, Shapes
from catalog_layout.errors import CatalogError, DeclarationError
from catalog_layout.schema import names
from catalog_layout.schema.partitions import Filters, Partition, Values, allows
from catalog_layout.schema.tables import Table, require_compatible
from catalog_layout.storage import aws
from catalog_layout.storage.interface import S3_SCHEME

Content = Partition | None
Choice = Callable[[Content], Content]
_explained = aws.explained("Glue")


class GlueCatalog(Catalog):
    def __init__(self, root: str) -> None:
        """`root` is the URL of the lake's files."""
        if not root.startswith(S3_SCHEME):
            raise CatalogError(f"A Glue catalog needs the lake's files on S3, not in {root}.")
        self._shapes = Shapes(root)
        self._glue = aws.client("glue")

    @_explained
    def tables(self) -> list[Table]:
        databases = [shape["Name"] for shape in self._pages("get_databases", "DatabaseList")]
        ours = (
            self._shapes.table(shape)
            for database in databases
            if database.endswith(names.DATABASE_SUFFIX)
            for shape in self._pages("get_tables", "TableList", DatabaseName=database)
            if self._shapes.is_ours(shape)
        )
        return sorted(ours, key=str)

    @_explained
    def find_table(self, database: str, name: str) -> Table | None:
        shape = self._shape(database, name)
        return self._shapes.table(shape) if shape and self._shapes.is_ours(shape) else None

    @_explained
    def declare(self, tables: Iterable[Table], *, redeclare: bool = False) -> None:
        for table in tables:
            self._put_table(table, redeclare, lambda content: content)

    @_explained
    def drop(self, table: Table) -> None:
        if not self._our_shape(table):
            return
        with aws.tolerating(ABSENT):
            self._glue.delete_table(DatabaseName=table.database, Name=table.name)
            database = self._glue.get_database(Name=table.database)["Database"]
            left = self._pages("get_tables", "TableList", DatabaseName=table.database)
            if self._shapes.is_ours(database) and not any(left):
                self._glue.delete_database(Name=table.database)

    @_explained
    def register(
        self, partitions: Sequence[Partition], *, replace: bool = False, redeclare: bool = False
    ) -> bool:
        for partition in partitions:
            partition.require_within_limits()
        partitioned = (partition.table for partition in partitions if partition.values)
        self.declare(dict.fromkeys(partitioned), redeclare=redeclare)
        won = False
        for table, group in [*_by_table(partitions[:-1]), *_by_table(partitions[-1:])]:
            if table.partition_keys:
                won = self._register(table, group, replace)
            else:
                won = self._register_content(group[-1], replace, redeclare)
        return won

    @_explained
    def unregister(self, partitions: Sequence[Partition]) -> None:
        for table, group in _by_table(partitions):
            if not (shape := self._our_shape(table)):
                continue
            if table.partition_keys:
                self._partitions_of(table).delete(group)
            else:
                self._put_table(self._shapes.table(shape), False, lambda _: None)

    @_explained
    def get(self, table: Table, values: Iterable[Values]) -> list[Partition]:
        wanted = sorted(set(values))
        if not wanted or not (shape := self._our_shape(table)):
            return []
        if not table.partition_keys:
            return list(filter(None, [self._shapes.content(table, shape)]))
        return sorted(self._partitions_of(table).get(wanted), key=lambda p: p.values)

    @_explained
    def partitions(self, table: Table, filters: Filters | None = None) -> list[Partition]:
        filters = filters or {}
        allowed = [filters[key] for key in table.key_names if key in filters]
        if len(allowed) == len(table.key_names) and prod(map(len, allowed)) <= GET_BATCH:
            return self.get(table, product(*allowed))
        if not self._our_shape(table):
            return []
        found = self._partitions_of(table).search(filters)
        kept = (partition for partition in found if allows(filters, table, partition.values))
        return sorted(kept, key=lambda partition: partition.values)

    def count(self, table: Table) -> int:
        return len(self.partitions(table))

    def close(self) -> None:
        self._glue.close()

    def _register(self, table: Table, offered: Sequence[Partition], replace: bool) -> bool:
        glue = self._partitions_of(table)
        present = glue.create(offered)
        taken = {p.values: p for p in offered if p.values in present}
        if replace:
            glue.update(list(taken.values()))
        else:
            for registered in glue.get(list(taken)):
                require_same_files(registered, taken[registered.values])
        return replace or offered[-1].values not in present

    def _register_content(self, offered: Partition, replace: bool, redeclare: bool) -> bool:
        def choose(content: Content) -> Content:
            if content and not replace:
                require_same_files(content, offered)
                return content
            return offered

        return self._put_table(offered.table, redeclare, choose) is offered

    def _put_table(self, table: Table, redeclare: bool, choose: Choice) -> Content:
        """Create the table, or update it if it really differs and no one else just has."""
        return attempts(f"declaring {table}")(self._try_to_put, table, redeclare, choose)

    def _try_to_put(self, table: Table, redeclare: bool, choose: Choice) -> Content:
        shape = self._shape(table.database, table.name)
        if shape and not self._shapes.is_ours(shape):
            raise DeclarationError(
                f"Glue already has a table {table}, which was not made for the lake at "
                f"{self._shapes.root}. It was left alone: use another tributary or folder."
            )
        held = self._shapes.content(table, shape)
        content = choose(held)
        wanted = self._shapes.table_input(table, content)
        with aws.tolerating(EXISTS, CHANGED):
            if shape is None:
                self._create_table(table, wanted)
                return content
            old = self._shapes.table(shape)
            lacks_parameters = wanted["Parameters"].keys() - shape["Parameters"].keys()
            if lacks_parameters or wanted != self._shapes.table_input(old, held):
                if not redeclare:
                    require_compatible(old, table)
                self._glue.update_table(
                    DatabaseName=table.database,
                    TableInput=wanted,
                    VersionId=shape["VersionId"],
                    SkipArchive=True,
                )
            return content
        raise TryAgain

    def _create_table(self, table: Table, wanted: Shape) -> None:
        keys = list(table.key_names)
        index = {"PartitionIndexes": [{"IndexName": "all_keys", "Keys": keys}]} if keys else {}
        with aws.tolerating(ABSENT):
            self._glue.create_table(DatabaseName=table.database, TableInput=wanted, **index)
            return
        with aws.tolerating(EXISTS):
            database = {"Name": table.database, "Parameters": {LAKE: self._shapes.root}}
            self._glue.create_database(DatabaseInput=database)
        self._glue.create_table(DatabaseName=table.database, TableInput=wanted, **index)

    def _shape(self, database: str, name: str) -> Shape | None:
        with aws.tolerating(ABSENT):
            return self._glue.get_table(DatabaseName=database, Name=name)["Table"]
        return None

    def _our_shape(self, table: Table) -> Shape | None:
        shape = self._shape(table.database, table.name)
        return (
            shape if shape and self._shapes.is_ours(shape) and self._shapes.table(shape) else None
        )

    def _partitions_of(self, table: Table) -> GluePartitions:
        return GluePartitions(self._glue, self._shapes, table)

    def _pages(self, operation: str, listing: str, **arguments: str) -> Iterator[Shape]:
        for page in self._glue.get_paginator(operation).paginate(**arguments):
            yield from page[listing]


def _by_table(partitions: Sequence[Partition]) -> list[tuple[Table, list[Partition]]]:
    """Neighbours of one table together, in their order."""
    return [(table, list(group)) for table, group in groupby(partitions, lambda p: p.table)]
