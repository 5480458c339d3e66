"""Everything that SQL can name in a lake, and the views that stand for it in DuckDB."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from duckdb import DuckDBPyConnection

from catalog_layout.lake import Lake
from catalog_layout.query.scans import PathsSql, empty_scan, scan_sql
from catalog_layout.query.uses import Name, Parameters, Use, parse, uses
from catalog_layout.query.views import Additions, ComputedView, ViewSchema
from catalog_layout.schema import names
from catalog_layout.schema.partitions import Filters, Partition, Values, allows
from catalog_layout.schema.tables import Column, Table, as_read

# A query that names one of these asks what there is, so every name must be defined for it.
_INTROSPECTION = re.compile(
    r"\b(show|information_schema|pg_catalog|sqlite_master|(duckdb|pg|pragma)_\w+)\b", re.IGNORECASE
)


class Relations:
    """Plans the views for one query: `need` says what it uses, then `define` creates them."""

    def __init__(self, lake: Lake, additions: Additions, connection: DuckDBPyConnection) -> None:
        self._lake = lake
        self._catalog = lake.catalog
        self._schemas = {each.name: each for each in additions if isinstance(each, ViewSchema)}
        self._declared = {_name(each): each for each in additions if isinstance(each, Table)}
        self._connection = connection
        self._found: dict[Name, Table | ComputedView | None] = {}
        self._needed: dict[Name, Filters | None] = {}

    @cached_property
    def names(self) -> list[Name]:
        catalogued = {_name(table): table for table in self._catalog.tables()}
        tables = {*catalogued, *self._declared}
        self._found.update({name: self._latest(name, catalogued.get(name)) for name in tables})
        views = [
            Name(s.name, name) for s in self._schemas.values() for name in (*s.tables, *s.queries)
        ]
        return sorted([*tables, *views])

    def need_for(self, sql: str, parameters: Parameters = ()) -> None:
        if _INTROSPECTION.search(sql):
            self.need(Use(name, None) for name in self.names)
        self.need(self._uses(sql, parameters))

    def need(self, wanted: Iterable[Use]) -> None:
        for name, filters in wanted:
            if self._find(name):
                self._needed[name] = _either([self._needed.get(name), filters])

    def define(self, paths_sql: PathsSql) -> list[Name]:
        partitions = dict(self._resolve())
        for name, filters in self._needed.items():
            relation = self._found[name]
            assert relation
            if isinstance(relation, ComputedView) and filters is None:
                query = empty_scan(relation.columns)
            elif isinstance(relation, ComputedView):
                query = relation.sql(self._lake, paths_sql, filters or {})
            else:
                query = scan_sql(relation, partitions.get(name, ()), paths_sql)
            self._connection.execute(
                f'CREATE SCHEMA IF NOT EXISTS "{name.schema}";'
                f'CREATE OR REPLACE VIEW "{name.schema}"."{name.table}" AS {query}'
            )
        return list(self._needed)

    def _uses(self, sql: str, parameters: Parameters) -> Iterable[Use]:
        if tree := parse(self._connection, sql):
            return uses(tree, parameters, self._filter_keys)
        words = set(re.findall(r"\w+", sql.lower()))
        return [Use(name, {}) for name in self.names if words.issuperset(name)]

    def _find(self, name: Name) -> Table | ComputedView | None:
        if name not in self._found:
            if schema := self._schemas.get(name.schema):
                self._found[name] = schema.tables.get(name.table) or schema.queries.get(name.table)
            elif name.schema.endswith(names.DATABASE_SUFFIX):
                self._found[name] = self._latest(name, self._catalog.find_table(*name))
        return self._found.get(name)

    def _latest(self, name: Name, catalogued: Table | None) -> Table | None:
        declared = self._declared.get(name)
        return as_read(declared, catalogued) if declared else catalogued

    def _filter_keys(self, name: Name) -> Sequence[Column]:
        relation = self._find(name)
        if isinstance(relation, ComputedView):
            return [Column(key) for key in relation.passes_filters]
        return relation.partition_keys if relation else ()

    def _resolve(self) -> Iterator[tuple[Name, list[Partition]]]:
        scanned = {
            name: (table, filters)
            for name, filters in self._needed.items()
            if isinstance(table := self._found[name], Table) and filters is not None
        }
        chosen = {}
        for schema in {name.schema for name in scanned} & self._schemas.keys():
            widest = _either(f for name, (_, f) in scanned.items() if name.schema == schema)
            chosen[schema] = list(self._schemas[schema].choose(self._catalog, widest or {}))
        for name, (table, filters) in scanned.items():
            if name.schema in chosen:
                values = [each for each in chosen[name.schema] if allows(filters, table, each)]
                partitions = self._catalog.get(table, values)
                if lacking := sorted({*values} - {partition.values for partition in partitions}):
                    self._warn_of(name, table, lacking)
                yield name, partitions
            else:
                yield name, self._catalog.partitions(table, filters)

    def _warn_of(self, name: Name, table: Table, lacking: Sequence[Values]) -> None:
        first, *others = dict.fromkeys(values[0] for values in lacking)
        more = f" and {len(others):,} more" if others else ""
        logging.getLogger(__name__).warning(
            "warning: %s has no rows for %s %s%s. %s",
            *(".".join(name), table.key_names[0], first, more),
            self._schemas[name.schema].if_incomplete,
        )


def _name(table: Table) -> Name:
    return Name(table.database, table.name)


def _either(alternatives: Iterable[Filters | None]) -> Filters | None:
    """Filters that allow whatever one of the alternatives does."""
    given = [filters for filters in alternatives if filters is not None]
    if not given:
        return None
    keys = [key for key in given[0] if all(key in filters for filters in given)]
    return {key: {value for filters in given for value in filters[key]} for key in keys}
