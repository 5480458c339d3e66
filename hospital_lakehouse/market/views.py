"""The schemas `hospital`, `hospital_history` and `hospital_previous`, with the market's views."""

from collections.abc import Callable
from functools import partial

from catalog_layout.lake import Lake
from catalog_layout.query.scans import PathsSql
from catalog_layout.query.views import ComputedView, ViewSchema
from catalog_layout.schema.partitions import Filters
from hospital_lakehouse.market.answers.changes import change_inputs
from hospital_lakehouse.market.answers.scope import open_prices
from hospital_lakehouse.market.directory.views import directory_views
from hospital_lakehouse.market.services.codes import (
    SHARED_CODES,
    Codes,
    Reach,
    named_codes,
    reach_of,
)
from hospital_lakehouse.market.settings import MarketSettings
from hospital_lakehouse.market.tables.declarations import MarketTable, chain, names_read, of_kind
from hospital_lakehouse.market.tables.workspace import open_workspace
from hospital_lakehouse.runs.catalog import current, registered_runs
from hospital_lakehouse.runs.views import previous, view_schemas

Settings = Callable[[], MarketSettings]
"""Called only by a query that reads the market."""


def schemas_with_market(settings: Settings = MarketSettings) -> list[ViewSchema]:
    views = {table.name: _view(table, settings) for table in of_kind("view", "mart")}
    return view_schemas(views | directory_views(lambda: settings().publishers))


def _view(table: MarketTable, settings: Settings) -> ComputedView:
    if table.name == "rate_change":
        query = partial(_of_two_files, table, settings)
        return ComputedView(table.columns, query, ("publisher_id",))
    passed = ("code_key",) if table.is_by_code else ()
    return ComputedView(table.columns, partial(_of_prices, table, settings), passed)


def _of_prices(
    table: MarketTable, settings: Settings, lake: Lake, paths_sql: PathsSql, filters: Filters
) -> str:
    """A query for some codes reads only what is stored of them."""
    codes = SHARED_CODES if table.is_by_code else named_codes("services")
    if "code_key" in filters:
        codes = Codes.of([key for key in filters["code_key"] if reach_of(key) < Reach.LOCAL])
    with open_prices(lake, settings()) as prices:
        inputs = prices.portable_inputs(codes, paths_sql)
        if "level" in names_read(table.name):
            inputs = prices.level_inputs(inputs)
        return chain(table.query, inputs)


def _of_two_files(
    table: MarketTable, settings: Settings, lake: Lake, paths_sql: PathsSql, filters: Filters
) -> str:
    runs = registered_runs(lake.catalog, filters.get("publisher_id"))
    newest = current(runs)
    pairs = [(run, newest[run.publisher_id]) for run in previous(runs)]
    with open_workspace(lake) as workspace:
        return chain(table.query, change_inputs(workspace, settings().rules, pairs, paths_sql))
