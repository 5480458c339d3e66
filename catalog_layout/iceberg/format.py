"""Tables and their files as Iceberg describes them."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from typing import Final

import pyarrow as pa
from pyiceberg import types
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.partitioning import PARTITION_FIELD_ID_START, PartitionField
from pyiceberg.transforms import IdentityTransform
from pyiceberg.typedef import Record
from pyiceberg.utils.datetime import date_to_days

from catalog_layout.backends.glue_format import MAX_COMMENT_LENGTH, one_line
from catalog_layout.commits.footers import file_columns, read_footer
from catalog_layout.errors import SchemaMismatchError
from catalog_layout.schema.column_types import INTEGER_BITS, decimal_digits
from catalog_layout.schema.field_ids import FIELD_ID, field_id
from catalog_layout.schema.partitions import Partition, Values
from catalog_layout.schema.tables import Column, Table
from catalog_layout.storage.interface import Storage

FORMAT_VERSION: Final = 2
PARALLEL_FOOTERS = 8

_TYPES: dict[str, types.IcebergType] = {
    "VARCHAR": types.StringType(),
    "BOOLEAN": types.BooleanType(),
    **dict.fromkeys(("TINYINT", "SMALLINT", "INTEGER"), types.IntegerType()),
    "BIGINT": types.LongType(),
    "FLOAT": types.FloatType(),
    "DOUBLE": types.DoubleType(),
    "DATE": types.DateType(),
    "TIMESTAMP": types.TimestampType(),
    "BLOB": types.BinaryType(),
}


def iceberg_fields(table: Table, *, for_glue: bool) -> tuple[types.NestedField, ...]:
    def field(column: Column) -> types.NestedField:
        name, text = column.name, column.description
        doc = one_line(text, MAX_COMMENT_LENGTH) if for_glue else text
        return types.NestedField(field_id(name), name, _type(name, column.type), doc=doc or None)

    return tuple(map(field, table.all_columns))


def partition_fields(keys: Sequence[Column]) -> tuple[PartitionField, ...]:
    return tuple(
        PartitionField(field_id(key.name), number, IdentityTransform(), key.name)
        for number, key in enumerate(keys, PARTITION_FIELD_ID_START)
    )


def _partition_record(keys: Sequence[Column], values: Values) -> Record:
    """`keys` are the leading ones of a table's partition keys."""

    def typed(key: Column, value: str) -> str | int:
        if key.type == "DATE":
            return date_to_days(date.fromisoformat(value))
        return int(value) if key.type in INTEGER_BITS else value

    return Record(*map(typed, keys, values))


def describe_files(
    storage: Storage, keys: Sequence[Column], partitions: Iterable[Partition]
) -> list[DataFile]:
    """Each file's entry, from its footer. Its partition comes from the catalog."""

    def describe(partition: Partition, key: str) -> DataFile:
        file = storage.stat(key)
        try:
            footer = read_footer(storage, file)
        except (pa.ArrowException, OSError) as error:
            raise SchemaMismatchError(f"{storage.uri(key)} is not a whole Parquet file") from error
        if problem := _unreadable(footer.schema.to_arrow_schema(), partition.table):
            raise SchemaMismatchError(
                f"{storage.uri(key)} {problem}, which Iceberg's readers cannot follow. Write that "
                "partition again"
            )
        return DataFile.from_args(
            content=DataFileContent.DATA,
            file_path=storage.uri(key),
            file_format=FileFormat.PARQUET,
            partition=_partition_record(keys, partition.values),
            record_count=footer.num_rows,
            file_size_in_bytes=file.size,
        )

    with ThreadPoolExecutor(PARALLEL_FOOTERS) as pool:
        pending = [pool.submit(describe, p, key) for p in partitions for key in p.file_keys]
        return [each.result() for each in pending]


def _type(path: str, type_name: str) -> types.IcebergType:
    if type_name.endswith("[]"):
        element = f"{path}.element"
        return types.ListType(field_id(element), _type(element, type_name[:-2]), False)
    if type_name in _TYPES:
        return _TYPES[type_name]
    digits = decimal_digits(type_name)
    assert digits
    return types.DecimalType(sum(digits), digits.after_point)


def _unreadable(stored: pa.Schema, table: Table) -> str | None:
    """Why Iceberg cannot read a file that we can: it matches case, and widens fewer types."""
    declared = {column.name: column.type for column in table.columns}
    for name, found in file_columns(stored.remove_metadata()):
        if name.lower() not in declared:
            continue
        if name not in declared:
            return f"spells column {name.lower()} as {name}"
        own_id = (stored.field(name).metadata or {}).get(FIELD_ID.encode())
        if own_id and int(own_id) != field_id(name):
            return "has field ids of its own"
        if _storage_class(found) != _storage_class(declared[name]) and "NULL" not in found:
            return f"has column {name} as {found}"
    return None


def _storage_class(type_name: str) -> str:
    """Iceberg widens a type only to another of its class."""
    element = type_name.replace("[]", "")
    if "[" in element:
        return "list of a fixed size"
    if element in INTEGER_BITS:
        return "integer"
    if element == "TIMESTAMP_NS":
        return "nanoseconds"
    digits = decimal_digits(element)
    return f"decimal with scale {digits.after_point}" if digits else "other"
