"""The groups of tables that the mirror shows, and what has changed since its last refresh."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from operator import methodcaller
from typing import NamedTuple

import msgspec

from catalog_layout.backends.catalog import Catalog
from catalog_layout.commits.pins import Pin, Pins
from catalog_layout.query.views import Additions, ViewSchema
from catalog_layout.schema.names import DATABASE_SUFFIX
from catalog_layout.schema.partitions import Partition
from catalog_layout.schema.tables import Column, Table, as_read
from catalog_layout.storage.interface import Storage


class TableGroup(NamedTuple):
    """Tables that are refreshed together. Each shows the partition values that the last does."""

    tables: Mapping[str, Table]
    """By their names in Iceberg, as `namespace.table`."""
    keys: Sequence[Column]
    """The leading partition keys, by which the Iceberg tables are partitioned."""
    shown: Callable[[Catalog], list[Partition]]
    """Finds the partitions of the last table."""

    @property
    def namespace(self) -> str:
        return next(iter(self.tables)).partition(".")[0]

    @property
    def last_table(self) -> Table:
        return [*self.tables.values()][-1]


def table_groups(catalog: Catalog, additions: Additions) -> list[TableGroup]:
    """A group for each schema of views, and one for each table that none of those shows."""
    schemas = {each.name: each for each in additions if isinstance(each, ViewSchema)}
    tables = {str(table): table for table in catalog.tables()}
    for declared in (each for each in additions if isinstance(each, Table)):
        tables[str(declared)] = as_read(declared, tables.get(str(declared)))
    shown = {table.location for schema in schemas.values() for table in schema.tables.values()}
    groups = list(map(_of_views, schemas.values()))
    for table in (table for table in tables.values() if table.location not in shown):
        namespace = table.database.removesuffix(DATABASE_SUFFIX)
        name = table.folder if namespace in schemas else table.name
        partitions = methodcaller("partitions", table)
        groups.append(TableGroup({f"{namespace}.{name}": table}, table.partition_keys, partitions))
    return groups


def update_pins(pins: Pins, shown: Sequence[Partition], storage: Storage) -> bool:
    """Bring the pins up to what is shown now. Says whether that changed them."""
    generation, first_whole = pins.generation + 1, pins.first_whole_generation
    for partition in shown:
        version = zlib.crc32(
            msgspec.json.encode([partition.files, partition.parameters], order="sorted")
        )
        old = pins.by_location.get(partition.location)
        if old and old.version != version:  # Written again under the same names.
            pins.first_whole_generation = generation
        if not old or old.version != version or old.until:
            file = partition.files[0] if partition.files else ""
            pins.by_location[partition.location] = Pin(partition.values, file, version, generation)
            pins.generation = generation
    for location in pins.by_location.keys() - {partition.location for partition in shown}:
        pin = pins.by_location[location]
        if not pin.until:
            pin.until = pins.generation = generation
        if pin.file and storage.size(f"{location}/{pin.file}") is None:  # Removed, or dropped.
            pins.first_whole_generation = max(pins.first_whole_generation, pin.until)
    return pins.generation == generation or pins.first_whole_generation != first_whole


def _of_views(schema: ViewSchema) -> TableGroup:
    *_, last = schema.tables.values()
    tables = {f"{schema.name}.{name}": table for name, table in schema.tables.items()}
    return TableGroup(tables, last.partition_keys[:1], lambda c: c.get(last, schema.choose(c, {})))
