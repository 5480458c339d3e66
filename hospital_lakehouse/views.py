"""`hospital.<model>` and `hospital_history.<model>`, for which the obvious query is right."""

from collections.abc import Callable, Iterable

from catalog_layout.catalog import Catalog
from catalog_layout.ledgers import Ledger
from catalog_layout.partitions import Filters, Values
from catalog_layout.views import ViewSchema
from hospital_lakehouse.models.declarations import models
from hospital_lakehouse.publication import committed_partitions
from hospital_lakehouse.runs import Run, current, history, registered_runs


def view_schemas() -> list[ViewSchema]:
    return [
        _schema("hospital", lambda runs: current(runs).values()),
        _schema("hospital_history", history),
    ]


def ledger() -> Ledger:
    return Ledger([model.table for model in models().values()], committed_partitions)


def _schema(name: str, shown: Callable[[list[Run]], Iterable[Run]]) -> ViewSchema:
    def choose(catalog: Catalog, filters: Filters) -> list[Values]:
        return [run.values for run in shown(registered_runs(catalog, filters.get("publisher_id")))]

    return ViewSchema(name, {model.name: model.table for model in models().values()}, choose)
