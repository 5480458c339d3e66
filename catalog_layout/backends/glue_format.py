"""Tables and partitions as Glue's API spells them."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec

from catalog_layout.backends.catalog import FORMAT_VERSION
from catalog_layout.errors import DeclarationError, NewerFormatError
from catalog_layout.schema.column_types import glue_type
from catalog_layout.schema.partitions import Filters, Partition
from catalog_layout.schema.tables import Column, Table

GlueObject = dict[str, Any]

MAX_COMMENT_LENGTH = 255
MAX_DESCRIPTION_LENGTH = 2048
MAX_EXPRESSION_LENGTH = 2048

LAKE = "civiclake.lake"
# Athena looks partitions up in the index only where the table says so.
_INDEXED = "partition_filtering.enabled"
_FORMAT = "civiclake.format"
_FOLDER = "civiclake.folder"
_FILES = "civiclake.files"
_ADOPTED = "civiclake.adopted"
# An unpartitioned table is its own partition, so it holds what Glue would keep for that.
_CONTENT = "civiclake.content"
_PARQUET = "org.apache.hadoop.hive.ql.io.parquet"


class GlueFormat:
    """For the lake at `root`, an s3:// URL that ends in a slash."""

    def __init__(self, root: str) -> None:
        self.root = root

    def is_ours(self, stored: GlueObject) -> bool:
        """Whether a table or a database was made for this lake."""
        return bool(stored.get("Parameters", {}).get(LAKE) == self.root)

    def table_input(self, table: Table, content: Sequence[Partition] = ()) -> GlueObject:
        parameters = {
            "classification": "parquet",
            "EXTERNAL": "TRUE",
            LAKE: self.root,
            _FORMAT: str(FORMAT_VERSION),
            _FOLDER: json.dumps([table.tributary, table.bucket, table.folder]),
        }
        if table.partition_keys:
            location = table.location
            parameters[_INDEXED] = "true"
        elif content:
            location = content[-1].location
            parameters[_CONTENT] = json.dumps(_partition_parameters(content[-1]))
        else:
            location = f"{table.location}/empty"
        return {
            "Name": table.name,
            "Description": one_line(table.description, MAX_DESCRIPTION_LENGTH),
            "TableType": "EXTERNAL_TABLE",
            "StorageDescriptor": self._descriptor(table, location),
            "PartitionKeys": [_column_input(key) for key in table.partition_keys],
            "Parameters": parameters,
        }

    def partition_input(self, partition: Partition) -> GlueObject:
        return {
            "Values": list(partition.values),
            "StorageDescriptor": self._descriptor(partition.table, partition.location),
            "Parameters": _partition_parameters(partition),
        }

    def require_known_version(self, stored: GlueObject) -> None:
        version = int(stored["Parameters"][_FORMAT])
        if version > FORMAT_VERSION:
            raise NewerFormatError(f"Glue table {stored['Name']}", version, FORMAT_VERSION)

    def table(self, stored: GlueObject) -> Table:
        self.require_known_version(stored)
        tributary, bucket, folder = json.loads(stored["Parameters"][_FOLDER])
        columns = _columns(stored["StorageDescriptor"]["Columns"])
        keys = _columns(stored.get("PartitionKeys", []))
        return Table(tributary, bucket, folder, columns, keys, stored.get("Description", ""))

    def partition(self, table: Table, stored: GlueObject) -> Partition:
        parameters = dict(stored.get("Parameters", {}))
        files = msgspec.json.decode(parameters.pop(_FILES, "[]"), type=tuple[str, ...])
        adopted = bool(parameters.pop(_ADOPTED, ""))
        location = stored["StorageDescriptor"]["Location"].removeprefix(self.root).rstrip("/")
        return Partition(table, tuple(stored["Values"]), location, files, parameters, adopted)

    def content(self, table: Table, stored: GlueObject) -> list[Partition]:
        """The one partition of an unpartitioned table, if it has been written."""
        if _CONTENT not in stored["Parameters"]:
            return []
        parameters = json.loads(stored["Parameters"][_CONTENT])
        return [self.partition(table, {**stored, "Values": [], "Parameters": parameters})]

    def _descriptor(self, table: Table, location: str) -> GlueObject:
        return {
            "Columns": [_column_input(column) for column in table.columns],
            "Location": f"{self.root}{location}/",
            "InputFormat": f"{_PARQUET}.MapredParquetInputFormat",
            "OutputFormat": f"{_PARQUET}.MapredParquetOutputFormat",
            "SerdeInfo": {"SerializationLibrary": f"{_PARQUET}.serde.ParquetHiveSerDe"},
            "NumberOfBuckets": -1,
        }


def expression(table: Table, filters: Filters) -> str:
    """What Glue can filter by without any escaping. The caller filters the rest."""
    terms = []
    for key in table.partition_keys:
        values = sorted(filters.get(key.name, ()))
        if values and all(re.fullmatch(r"[\w .:-]+", value, re.ASCII) for value in values):
            quote = "'" if key.type in ("VARCHAR", "DATE") else ""
            listed = ", ".join(f"{quote}{value}{quote}" for value in values)
            terms.append(f"{key.name} IN ({listed})" if values[1:] else f"{key.name} = {listed}")
    while len(" AND ".join(terms)) > MAX_EXPRESSION_LENGTH:
        terms.pop()
    return " AND ".join(terms)


def _partition_parameters(partition: Partition) -> dict[str, str]:
    adopted = {_ADOPTED: "true"} if partition.adopted else {}
    return {
        **partition.parameters,
        _FILES: msgspec.json.encode(partition.files).decode(),
        **adopted,
    }


def _column_input(column: Column) -> GlueObject:
    comment = one_line(column.description, MAX_COMMENT_LENGTH)
    return {"Name": column.name, "Type": glue_type(column.type), "Comment": comment}


def _columns(stored_columns: list[GlueObject]) -> tuple[Column, ...]:
    columns = []
    for stored in stored_columns:
        # A column that someone gave a type we lack then shows as drift, and can be rebuilt.
        with suppress(DeclarationError):
            columns.append(Column(stored["Name"], stored["Type"], stored.get("Comment", "")))
    return tuple(columns)


def one_line(text: str, length: int) -> str:
    return " ".join(text.split())[:length].rstrip()
