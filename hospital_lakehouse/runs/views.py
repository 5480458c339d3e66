"""`hospital`, `hospital_history` and `hospital_previous`, for which the obvious query is right."""

from collections.abc import Callable, Iterable, Mapping
from itertools import pairwise

from catalog_layout.backends.catalog import Catalog
from catalog_layout.commits.ledgers import Ledger
from catalog_layout.query.views import SqlView, ViewSchema
from catalog_layout.schema.partitions import Filters, Values
from hospital_lakehouse.market.payers import Aliases, alias_sql
from hospital_lakehouse.market.steps import both_sides, chain
from hospital_lakehouse.models.declarations import models
from hospital_lakehouse.runs.catalog import MANIFESTS, Run, current, history, registered_runs
from hospital_lakehouse.runs.manifest import StoredManifest

_IF_INCOMPLETE = "Their files were loaded without this model. Run: civiclake hospital rebuild"


def view_schemas(aliases: Aliases | None = None) -> list[ViewSchema]:
    return [
        _schema("hospital", lambda runs: current(runs).values(), _answers(aliases or {})),
        _schema("hospital_history", history, {}),
        _schema("hospital_previous", previous, {}),
    ]


def ledger() -> Ledger:
    return Ledger([model.table for model in models().values()], MANIFESTS, StoredManifest)


def previous(runs: Iterable[Run]) -> Iterable[Run]:
    """Each publisher's file before its current one, where it has one."""
    pairs = pairwise(history(runs))
    return {a.publisher_id: a for a, b in pairs if a.publisher_id == b.publisher_id}.values()


def _schema(
    name: str, shown: Callable[[list[Run]], Iterable[Run]], queries: Mapping[str, SqlView]
) -> ViewSchema:
    def choose(catalog: Catalog, filters: Filters) -> list[Values]:
        return [run.values for run in shown(registered_runs(catalog, filters.get("publisher_id")))]

    tables = {model.name: model.table for model in models().values()}
    return ViewSchema(name, tables, choose, queries, _IF_INCOMPLETE)


def _answers(aliases: Aliases) -> dict[str, SqlView]:
    """They read the models, and not the price index, so nothing has to be refreshed first."""
    given = {"payer_alias": alias_sql(aliases)}
    of_current = "FROM hospital.{}".format

    def of_both(model: str) -> str:
        return both_sides(model, f"FROM hospital_previous.{model}", of_current(model))

    by_publisher = ("publisher_id",)
    return {
        "price_comparison": SqlView(chain("FROM price_comparison", of_current)),
        "contract_price": SqlView(chain("FROM contract_price", of_current, given), by_publisher),
        "payer": SqlView(chain("FROM payer", of_current, given)),
        "rate_change": SqlView(chain("FROM rate_change", of_both), by_publisher),
    }
