"""Schemas of views that a pipeline adds beside the catalog's own databases."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from catalog_layout.backends.catalog import Catalog
from catalog_layout.lake import Lake
from catalog_layout.query.scans import PathsSql
from catalog_layout.schema.partitions import Filters, Values
from catalog_layout.schema.tables import Column, Table


@dataclass(frozen=True)
class ComputedView:
    """A query over files outside the catalog, which is asked for only when its rows are read."""

    columns: Sequence[Column]
    sql: Callable[[Lake, PathsSql, Filters], str]
    """It names no other relation, and may leave out rows that the filters do not allow."""
    passes_filters: tuple[str, ...] = ()
    """The columns on which a query's filters are handed to `sql`."""


@dataclass(frozen=True)
class ViewSchema:
    """Views that show chosen partitions of tables which share their partition keys.

    `choose` is asked once per query, so all views in a query show the same state. It may use the
    filters to look at fewer partitions, or ignore them: they are applied to its answer as well.
    """

    name: str
    tables: Mapping[str, Table]
    choose: Callable[[Catalog, Filters], Iterable[Values]]
    queries: Mapping[str, ComputedView] = field(default_factory=dict)
    if_incomplete: str = ""
    """What to do about a table that lacks some of the chosen partitions."""


Additions = Sequence[ViewSchema | Table]
"""What readers see besides the catalog. A declared table shows, with any columns that were added
to it, even before a write has brought the catalog up to date."""
