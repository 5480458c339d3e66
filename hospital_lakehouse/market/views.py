"""The schemas `hospital`, `hospital_history` and `hospital_previous`, with the market's views."""

from collections.abc import Callable
from functools import partial

from catalog_layout.lake import Lake
from catalog_layout.query.scans import PathsSql
from catalog_layout.query.views import ComputedView, ViewSchema
from catalog_layout.schema.partitions import Filters
from hospital_lakehouse.market.answers.changes import change_sources
from hospital_lakehouse.market.directory.views import Publishers, directory_views
from hospital_lakehouse.market.plans.classify import PlanRules
from hospital_lakehouse.market.services.basket import common_basket
from hospital_lakehouse.market.store.prices import stored_prices
from hospital_lakehouse.market.tables.declarations import MarketTable, chain, views
from hospital_lakehouse.market.tables.workspace import open_workspace
from hospital_lakehouse.runs.catalog import current, registered_runs
from hospital_lakehouse.runs.views import previous, view_schemas

Rules = Callable[[], PlanRules]
"""Called only by a query that reads the market."""


def schemas_with_market(
    rules: Rules = PlanRules, publishers: Publishers = dict
) -> list[ViewSchema]:
    market = {table.name: _view(table, rules) for table in views()}
    return view_schemas(market | directory_views(publishers))


def _view(table: MarketTable, rules: Rules) -> ComputedView:
    if table.name == "rate_change":
        return ComputedView(table.columns, partial(_of_two_files, table, rules), ("publisher_id",))
    return ComputedView(table.columns, partial(_of_stored_prices, table, rules))


def _of_stored_prices(
    table: MarketTable, rules: Rules, lake: Lake, paths_sql: PathsSql, _: Filters
) -> str:
    with open_workspace(lake) as workspace:
        stored = stored_prices(workspace, rules())
    if not table.header.get("basket"):
        return chain(table.query, stored.sources(paths_sql))
    basket = common_basket()
    return chain(table.query, stored.sources(paths_sql, basket.codes) | {"basket": basket.sql})


def _of_two_files(
    table: MarketTable, rules: Rules, lake: Lake, paths_sql: PathsSql, filters: Filters
) -> str:
    runs = registered_runs(lake.catalog, filters.get("publisher_id"))
    newest = current(runs)
    pairs = [(run, newest[run.publisher_id]) for run in previous(runs)]
    return chain(table.query, change_sources(lake, rules(), pairs, paths_sql))
