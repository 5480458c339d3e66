"""Table declarations, and the changes that a declared table may undergo."""

import difflib
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cached_property

import msgspec

from catalog_layout.errors import DeclarationError, UnknownTableError
from catalog_layout.schema import names
from catalog_layout.schema.column_types import INTEGER_BITS, canonical_type, widens

MAX_PARTITION_KEYS = 10
PARTITION_KEY_TYPES = ("VARCHAR", "DATE", *INTEGER_BITS)


class Column(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    type: str = "VARCHAR"
    description: str = ""

    def __post_init__(self) -> None:
        names.legal(self.name, f"column {self.name!r}")
        msgspec.structs.force_setattr(self, "type", canonical_type(self.type))

    def __str__(self) -> str:
        return f"{self.name} {self.type}"


class Table(msgspec.Struct, frozen=True, omit_defaults=True, dict=True):
    """The files under `<tributary>/<bucket>/<folder>`. `columns` leaves out the partition keys.

    A table without a bucket is one that was added by name: `folder` is then its whole name.
    """

    tributary: str
    bucket: str | None
    folder: str
    columns: tuple[Column, ...]
    partition_keys: tuple[Column, ...] = ()
    description: str = ""

    def __post_init__(self) -> None:
        where = f"Table {self}"  # Deriving the name validates it.
        if not self.columns:
            raise DeclarationError(f"{where} has no column besides its partition keys.")
        for name, count in Counter(column.name for column in self.all_columns).items():
            if count > 1:
                raise DeclarationError(
                    f"{where} declares {name!r} twice. A partition key is not also a column."
                )
        if len(self.partition_keys) > MAX_PARTITION_KEYS:
            raise DeclarationError(f"{where} has over {MAX_PARTITION_KEYS} partition keys.")
        for key in self.partition_keys:
            if key.type not in PARTITION_KEY_TYPES:
                raise DeclarationError(
                    f"{where}: partition key {key} must be a string, a date or an integer."
                )

    def __str__(self) -> str:
        return f"{self.database}.{self.name}"

    @cached_property
    def database(self) -> str:
        return names.database_name(self.tributary)

    @cached_property
    def name(self) -> str:
        if self.bucket is None:
            return names.unreserved_name(self.folder)
        return names.table_name(self.bucket, self.folder)

    @cached_property
    def location(self) -> str:
        """The table's folder, as a key in the lake."""
        return f"{self.tributary}/{self.bucket or names.NAMED_TABLES_FOLDER}/{self.folder}"

    @cached_property
    def all_columns(self) -> tuple[Column, ...]:
        return (*self.columns, *self.partition_keys)

    @cached_property
    def key_names(self) -> tuple[str, ...]:
        return tuple(key.name for key in self.partition_keys)

    @cached_property
    def key_layout(self) -> str:
        return f"({', '.join(map(str, self.partition_keys))})"


def find_among(tables: Collection[Table], name: str, holder: str) -> Table:
    """By its exact name, `database.table`, or by its folder, `tributary/bucket/folder`."""
    for table in tables:
        if name in (str(table), table.location):
            return table
    close = difflib.get_close_matches(name, list(map(str, tables)), n=1, cutoff=0.3)
    hint = f" Did you mean {close[0]}?" if close else ""
    raise UnknownTableError(f"{holder} has no table {name}.{hint}")


def require_distinct(tables: Iterable[Table]) -> None:
    """Refuse two tributaries that give one database, and two folders that give one table."""
    tributaries: dict[str, str] = {}
    locations: dict[str, str] = {}
    for table in tables:
        tributary = tributaries.setdefault(table.database, table.tributary)
        if tributary != table.tributary:
            raise DeclarationError(
                f"Tributaries {tributary!r} and {table.tributary!r} both give database "
                f"{table.database}. Rename one."
            )
        if str(table) in locations:
            raise DeclarationError(
                f"Folders {locations[str(table)]} and {table.location} both give table {table}. "
                "Rename or remove one."
            )
        locations[str(table)] = table.location


def breaking_changes(old: Table, new: Table) -> list[str]:
    """How `new` differs from `old`, other than by added or widened columns and descriptions."""
    changes = []
    if old.location != new.location:
        changes.append(f"its folder would change from {old.location} to {new.location}")
    if old.key_layout != new.key_layout:
        changes.append(f"its partition keys would change from {old.key_layout} to {new.key_layout}")
    types = {column.name: column.type for column in new.columns}
    for column in old.columns:
        if column.name not in types:
            changes.append(f"column {column.name} would be dropped")
        elif not widens(column.type, types[column.name]):
            changes.append(
                f"column {column.name} would change from {column.type} to {types[column.name]}"
            )
    return changes


def as_read(declared: Table, cataloged: Table | None) -> Table:
    """Queries see an edited declaration before the next write, unless that would refuse it."""
    return cataloged if cataloged and breaking_changes(cataloged, declared) else declared


def require_compatible(old: Table, new: Table) -> None:
    if changes := breaking_changes(old, new):
        raise DeclarationError(
            f"Table {new} is declared otherwise than it is cataloged: {'; '.join(changes)}. "
            "Only adding or widening a column is done in place. Restore the declaration, use a "
            "new folder, or see `civiclake catalog rebuild`."
        )
