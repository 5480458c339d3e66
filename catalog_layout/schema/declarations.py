"""Tributaries and their tables, as users declare them in a configuration file."""

from collections.abc import Mapping

from msgspec import Struct

from catalog_layout.errors import DeclarationError
from catalog_layout.schema import names
from catalog_layout.schema.tables import Column, Table, require_distinct


class DescribedColumn(Struct, frozen=True, forbid_unknown_fields=True):
    type: str
    description: str = ""


class TableDeclaration(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Either `bucket` and `folder`, from which the name is derived, or a `name` of its own."""

    columns: dict[str, str | DescribedColumn]
    partition_keys: dict[str, str | DescribedColumn] = {}
    bucket: str | None = None
    folder: str = ""
    name: str = ""
    description: str = ""


class Tributary(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    tables: tuple[TableDeclaration, ...] = ()


def declared_tables(tributaries: Mapping[str, Tributary]) -> list[Table]:
    tables = []
    for tributary, declared in tributaries.items():
        names.database_name(tributary)
        for position, declaration in enumerate(declared.tables, 1):
            try:
                tables.append(_table(tributary, declaration))
            except DeclarationError as error:
                raise DeclarationError(
                    f"Tributary {tributary}, table {position}: {error}"
                ) from None
    require_distinct(tables)
    return tables


def _table(tributary: str, declared: TableDeclaration) -> Table:
    by_place = declared.bucket is not None
    if by_place == bool(declared.name) or (declared.folder and not by_place):
        raise DeclarationError(
            "Give either a bucket and a folder, from which the name is derived, or only a name."
        )
    return Table(
        tributary,
        declared.bucket,
        declared.folder or declared.name,
        _columns(declared.columns),
        _columns(declared.partition_keys),
        declared.description,
    )


def _columns(declared: Mapping[str, str | DescribedColumn]) -> tuple[Column, ...]:
    return tuple(
        Column(name, kind) if isinstance(kind, str) else Column(name, kind.type, kind.description)
        for name, kind in declared.items()
    )
