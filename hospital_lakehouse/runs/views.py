"""The schemas `hospital`, `hospital_history` and `hospital_previous`, and the runs each shows."""

from collections.abc import Callable, Iterable, Mapping
from itertools import pairwise

from catalog_layout.backends.catalog import Catalog
from catalog_layout.commits.inventory import CommitLog
from catalog_layout.query.views import ComputedView, ViewSchema
from catalog_layout.schema.partitions import Filters, Values
from hospital_lakehouse.models.declarations import models
from hospital_lakehouse.runs.catalog import MANIFESTS, Run, current, history, registered_runs
from hospital_lakehouse.runs.manifest import StoredManifest

_IF_INCOMPLETE = "Their files were loaded without this model. Run: civiclake hospital rebuild"


def view_schemas(queries: Mapping[str, ComputedView] | None = None) -> list[ViewSchema]:
    """`queries` stand in `hospital` beside the models."""
    return [
        _schema("hospital", lambda runs: current(runs).values(), queries or {}),
        _schema("hospital_history", history, {}),
        _schema("hospital_previous", previous, {}),
    ]


def commit_log() -> CommitLog:
    return CommitLog([model.table for model in models().values()], MANIFESTS, StoredManifest)


def previous(runs: Iterable[Run]) -> Iterable[Run]:
    """Each publisher's file before its current one, where it has one."""
    pairs = pairwise(history(runs))
    return {a.publisher_id: a for a, b in pairs if a.publisher_id == b.publisher_id}.values()


def _schema(
    name: str, shown: Callable[[list[Run]], Iterable[Run]], queries: Mapping[str, ComputedView]
) -> ViewSchema:
    def choose(catalog: Catalog, filters: Filters) -> list[Values]:
        return [run.values for run in shown(registered_runs(catalog, filters.get("publisher_id")))]

    tables = {model.name: model.table for model in models().values()}
    return ViewSchema(name, tables, choose, queries, _IF_INCOMPLETE)
