"""The run catalog: the partitions of `hospital_file`, and which of them readers see."""

from collections.abc import Collection, Iterable
from datetime import date, datetime

import msgspec

from catalog_layout.backends.catalog import Catalog
from catalog_layout.schema.partitions import Partition, Values, partition_location
from hospital_lakehouse.models.declarations import TRIBUTARY, Model, models

FILE_NAME = "part-0.parquet"
MANIFESTS = f"{TRIBUTARY}/manifests"


class Run(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    publisher_id: str
    period: str
    file_version: str
    run_id: str
    source_file_id: str
    as_of: date
    stated_encoding: str | None
    transformation_fingerprint: str
    admitted_at: datetime
    built_at: datetime
    effective_date: date
    series: int
    """Goes up when a file is made current although its date is not the latest."""
    locations: list[str]
    hospital_name: str | None
    addresses: list[str]
    npis: list[str]
    state: str | None
    rates: int
    content_sha256: str
    """Of the price file, unpacked."""
    date_doubt: str | None = None

    @property
    def values(self) -> Values:
        return (self.publisher_id, self.period, self.file_version, self.run_id)

    @property
    def manifest_key(self) -> str:
        return manifest_key(self.publisher_id, self.run_id)

    @property
    def recency(self) -> tuple[int, date, datetime]:
        return (self.series, self.effective_date, self.admitted_at)

    def partition(self, model: Model) -> Partition:
        """Where a build puts the model. What a past run has is listed in its commit record."""
        location = partition_location(model.table, self.values)
        return Partition(model.table, self.values, location, (FILE_NAME,))


def manifest_key(publisher_id: str, run_id: str) -> str:
    return f"{MANIFESTS}/{publisher_id}/{run_id}.json"


def registered_runs(catalog: Catalog, publisher_ids: Collection[str] | None = None) -> list[Run]:
    filters = None if publisher_ids is None else {"publisher_id": publisher_ids}
    partitions = catalog.partitions(models()["hospital_file"].table, filters)
    return [msgspec.json.decode(found.parameters["run"], type=Run) for found in partitions]


def registered_digests(catalog: Catalog, runs: Iterable[Run]) -> dict[Values, str]:
    """The digest that each run's manifest had when it was committed, by the run's `values`."""
    partitions = catalog.get(models()["hospital_file"].table, [run.values for run in runs])
    return {found.values: found.parameters["manifest_digest"] for found in partitions}


def history(runs: Iterable[Run]) -> list[Run]:
    """Each publisher's files once, in their latest build, oldest file first."""
    in_order_built = sorted(runs, key=lambda run: (run.series, run.built_at))
    latest = {(run.publisher_id, run.source_file_id): run for run in in_order_built}
    return sorted(latest.values(), key=lambda run: (run.publisher_id, run.recency))


def current(runs: Iterable[Run]) -> dict[str, Run]:
    """Each publisher's newest file."""
    return {run.publisher_id: run for run in history(runs)}
