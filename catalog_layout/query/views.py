"""All that SQL can name in a lake, and the DuckDB views that stand for it in one query."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

import msgspec
from duckdb import DuckDBPyConnection

from catalog_layout.backends.catalog import Catalog
from catalog_layout.commits.journal import settled_partitions
from catalog_layout.lake import Lake
from catalog_layout.query.scans import PathsSql, empty_scan, scan_sql
from catalog_layout.query.uses import Name, Parameters, Use, parse, uses
from catalog_layout.schema.names import DATABASE_SUFFIX
from catalog_layout.schema.partitions import Filters, Partition, Values, allows
from catalog_layout.schema.tables import Column, Table, as_read

# A query that names one of these asks what there is, so every name must be defined for it.
_INTROSPECTION = re.compile(
    r"\b(show|information_schema|pg_catalog|sqlite_master|(duckdb|pg|pragma)_\w+)\b", re.IGNORECASE
)


class ComputedView(msgspec.Struct, frozen=True):
    """A query over files outside the catalog, which is asked for only when its rows are read."""

    columns: Sequence[Column]
    sql: Callable[[Lake, PathsSql, Filters], str]
    """It names no other relation, and may leave out rows that the filters do not allow."""
    passes_filters: tuple[str, ...] = ()
    """The columns on which a query's filters are handed to `sql`."""


class ViewSchema(msgspec.Struct, frozen=True):
    """Views that show chosen partitions of tables which share their partition keys.

    `choose` is asked once per query, so all views in a query show the same state. It may use the
    filters to look at fewer partitions, or ignore them: they are applied to its answer as well.
    """

    name: str
    tables: Mapping[str, Table]
    choose: Callable[[Catalog, Filters], Iterable[Values]]
    queries: Mapping[str, ComputedView] = {}
    if_incomplete: str = ""
    """What to do about a table that lacks some of the chosen partitions."""


Additions = Sequence[ViewSchema | Table]
"""What readers see besides the catalog. A declared table shows, with any columns that were added
to it, even before a write has brought the catalog up to date."""


class Relations:
    """The tables and views of a lake, each looked up in the catalog at most once."""

    def __init__(self, lake: Lake, additions: Additions) -> None:
        self._lake = lake
        self._catalog = lake.catalog
        self.schemas = {each.name: each for each in additions if isinstance(each, ViewSchema)}
        self._declared = {_name(each): each for each in additions if isinstance(each, Table)}
        self._found: dict[Name, Table | None] = {}

    @cached_property
    def tables(self) -> dict[Name, Table]:
        """All that are cataloged or declared."""
        tables = {_name(table): table for table in self._catalog.tables()}
        tables |= {name: as_read(each, tables.get(name)) for name, each in self._declared.items()}
        self._found.update(tables)
        return tables

    @cached_property
    def names(self) -> list[Name]:
        views = [Name(s.name, n) for s in self.schemas.values() for n in (*s.tables, *s.queries)]
        return sorted([*self.tables, *views])

    def used_by(
        self, connection: DuckDBPyConnection, sql: str, parameters: Parameters
    ) -> list[Use]:
        listed = [Use(name, None) for name in self.names] if _INTROSPECTION.search(sql) else []
        if tree := parse(connection, sql):
            return [*listed, *uses(tree, parameters, self._filter_keys)]
        words = set(re.findall(r"\w+", sql.lower()))
        return [*listed, *(Use(name, {}) for name in self.names if words.issuperset(name))]

    def define(
        self, connection: DuckDBPyConnection, used: Iterable[Use], paths_sql: PathsSql
    ) -> list[Name]:
        """Create a view for each name, over the partitions that any of its uses can reach."""
        needed: dict[Name, Filters | None] = {}
        for name, filters in used:
            if self._find(name):
                needed[name] = _either([needed.get(name), filters])
        partitions = dict(self._resolve(needed))
        for schema in {name.schema for name in needed}:
            connection.execute(f'CREATE SCHEMA IF NOT EXISTS "{schema}"')
        for name, filters in needed.items():
            match self._find(name):
                case Table() as table:
                    query = scan_sql(table, partitions.get(name, ()), paths_sql)
                case ComputedView(columns) if filters is None:
                    query = empty_scan(columns)
                case ComputedView() as view:
                    query = view.sql(self._lake, paths_sql, filters or {})
            connection.execute(f'CREATE OR REPLACE VIEW "{name.schema}"."{name.table}" AS {query}')
        return list(needed)

    def _find(self, name: Name) -> Table | ComputedView | None:
        if schema := self.schemas.get(name.schema):
            return schema.tables.get(name.table) or schema.queries.get(name.table)
        if name not in self._found and name.schema.endswith(DATABASE_SUFFIX):
            cataloged, declared = self._catalog.find_table(*name), self._declared.get(name)
            self._found[name] = as_read(declared, cataloged) if declared else cataloged
        return self._found.get(name)

    def _filter_keys(self, name: Name) -> Sequence[Column]:
        relation = self._find(name)
        if isinstance(relation, ComputedView):
            return [Column(key) for key in relation.passes_filters]
        return relation.partition_keys if relation else ()

    def _resolve(
        self, needed: Mapping[Name, Filters | None]
    ) -> Iterator[tuple[Name, list[Partition]]]:
        scanned = {
            name: (table, filters)
            for name, filters in needed.items()
            if isinstance(table := self._find(name), Table) and filters is not None
        }
        chosen = {}
        for schema in {name.schema for name in scanned} & self.schemas.keys():
            widest = _either(f for name, (_, f) in scanned.items() if name.schema == schema)
            chosen[schema] = list(self.schemas[schema].choose(self._catalog, widest or {}))
        for name, (table, filters) in scanned.items():
            if name.schema in chosen:
                values = [each for each in chosen[name.schema] if allows(filters, table, each)]
                yield name, self._get_or_warn(name, table, values)
            else:
                yield name, settled_partitions(self._lake, table, filters)

    def _get_or_warn(self, name: Name, table: Table, values: list[Values]) -> list[Partition]:
        partitions = self._catalog.get(table, values)
        lacking = set(values) - {partition.values for partition in partitions}
        if lacking:
            first, *others = sorted({each[0] for each in lacking})
            more = f" and {len(others):,} more" if others else ""
            logging.getLogger(__name__).warning(
                f"warning: {'.'.join(name)} has no rows for {table.key_names[0]} {first}{more}. "
                + self.schemas[name.schema].if_incomplete
            )
        return partitions


def _name(table: Table) -> Name:
    return Name(table.database, table.name)


def _either(alternatives: Iterable[Filters | None]) -> Filters | None:
    """Filters that allow whatever one of the alternatives does."""
    given = [filters for filters in alternatives if filters is not None]
    if not given:
        return None
    keys = [key for key in given[0] if all(key in filters for filters in given)]
    return {key: {value for filters in given for value in filters[key]} for key in keys}
