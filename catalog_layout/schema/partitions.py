"""Partitions: their values, the folders that those give, and filters on them."""

import hashlib
import re
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from functools import lru_cache
from urllib.parse import quote

import msgspec

from catalog_layout.errors import CatalogError, SchemaMismatchError
from catalog_layout.schema.column_types import INTEGER_BITS
from catalog_layout.schema.tables import Column, Table

# Glue's limits, which every back end keeps so that a lake can move between them.
MAX_VALUE_LENGTH = 1024
MAX_PARAMETER_NAME_LENGTH = 255
MAX_PARAMETER_LENGTH = 512_000
# File systems take 255 bytes in a folder's name, and S3 takes 1,024 in a whole key.
MAX_FOLDER_NAME_LENGTH = 200
MAX_LOCATION_LENGTH = 900

Value = str | int | date
Values = tuple[str, ...]
"""A partition's values as text, in the order of its table's keys."""
Identity = tuple[str, Values]
"""A table's name and a partition's values."""
Filters = Mapping[str, Collection[str]]
"""The values allowed for some of the partition keys. A key that is left out may have any."""


class Partition(msgspec.Struct, frozen=True, omit_defaults=True):
    """Some Parquet files in one folder. An unpartitioned table has one, with no values."""

    table: Table
    values: Values
    location: str
    files: tuple[str, ...]
    parameters: dict[str, str] = {}
    # Files that another tool wrote need not carry their partition columns, as ours do.
    adopted: bool = False

    def __str__(self) -> str:
        return describe(self.table, self.values)

    @property
    def identity(self) -> Identity:
        return str(self.table), self.values

    @property
    def named_values(self) -> dict[str, str]:
        return dict(zip(self.table.key_names, self.values, strict=True))

    @property
    def file_keys(self) -> list[str]:
        return [f"{self.location}/{name}" for name in self.files]

    def under(self, table: Table) -> "Partition":
        """The same files, read under another declaration of their table."""
        return msgspec.structs.replace(self, table=table)

    def require_within_limits(self) -> None:
        for key, value in zip(self.table.partition_keys, self.values, strict=True):
            if value_text(key, value) != value:
                raise SchemaMismatchError(f"{self}: {value!r} is not how a {key.type} is written.")
        for name, text in {**self.parameters, "files": msgspec.json.encode(self.files)}.items():
            if len(name) > MAX_PARAMETER_NAME_LENGTH or len(text) > MAX_PARAMETER_LENGTH:
                raise CatalogError(f"{self}: {name[:40]!r} is too long for the catalog.")


def describe(table: Table, values: Values) -> str:
    pairs = ", ".join(f"{k}={v!r}" for k, v in zip(table.key_names, values, strict=True))
    return f"{table} ({pairs})" if pairs else str(table)


def value_text(key: Column, value: Value) -> str:
    """The one spelling under which a value is registered."""
    text = str(value)
    if key.type == "VARCHAR":
        problem = f"text of 1 to {MAX_VALUE_LENGTH} characters"
        storable = not re.search("[\0-\2\ud800-\udfff]", text)  # Glue's indexes refuse these.
        if isinstance(value, str) and 0 < len(text) <= MAX_VALUE_LENGTH and storable:
            return text
    elif key.type == "DATE":
        problem = "a date, as YYYY-MM-DD"
        try:
            if date.fromisoformat(text).isoformat() == text:
                return text
        except ValueError:
            pass
    else:
        problem = f"a whole number that fits {key.type}"
        bound = 2 ** (INTEGER_BITS[key.type] - 1)
        if re.fullmatch(r"-?[0-9]{1,30}", text) and -bound <= int(text) < bound:
            return str(int(text))
    raise SchemaMismatchError(f"Partition key {key.name} takes {problem}, not {value!r:.80}.")


def partition_values(table: Table, named: Mapping[str, Value]) -> Values:
    if set(named) != set(table.key_names):
        raise SchemaMismatchError(
            f"Table {table} is partitioned by ({', '.join(table.key_names)}), "
            f"but values were given for ({', '.join(named)})."
        )
    return tuple(value_text(key, named[key.name]) for key in table.partition_keys)


def value_texts(table: Table, named: Mapping[str, Value]) -> dict[str, str]:
    """Values for some of the table's partition keys, as they are registered."""
    if unknown := sorted(named.keys() - set(table.key_names)):
        raise SchemaMismatchError(
            f"Table {table} is partitioned by ({', '.join(table.key_names)}), not by {unknown[0]}."
        )
    return {k.name: value_text(k, named[k.name]) for k in table.partition_keys if k.name in named}


@lru_cache(maxsize=1 << 15)  # A query asks for the same values in each of its tables.
def folder_name(key: str, value: str) -> str:
    """`key=value`, escaped so that no value can leave its folder, and distinct for each value."""
    name = f"{key}={quote(value, safe='')}"
    if len(name) <= MAX_FOLDER_NAME_LENGTH:
        return name
    # Escaping leaves no `+`, so a shortened name cannot be that of another value.
    digest = hashlib.sha256(name.encode()).hexdigest()[:32]
    return f"{name[: MAX_FOLDER_NAME_LENGTH - len(digest) - 1]}+{digest}"


def partition_location(table: Table, values: Sequence[str]) -> str:
    """The folder of a partition or, given only its leading values, of all that share them."""
    location = "/".join([table.location, *map(folder_name, table.key_names, values)])
    if len(location) > MAX_LOCATION_LENGTH:
        raise CatalogError(
            f"Table {table}: these partition values make a path of {len(location)} characters, "
            f"and the limit is {MAX_LOCATION_LENGTH}."
        )
    return location


def allows(filters: Filters, table: Table, values: Values) -> bool:
    return not filters or all(
        key not in filters or value in filters[key]
        for key, value in zip(table.key_names, values, strict=True)
    )
