"""Make a built run visible, or remove it. Callers hold the publisher's lock."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from msgspec import convert

from catalog_layout.commits.journal import erase, finish, open_journal
from catalog_layout.lake import Lake
from hospital_lakehouse.models.declarations import models
from hospital_lakehouse.runs.catalog import MANIFESTS, Run, registered_runs
from hospital_lakehouse.runs.manifest import Manifest, StoredManifest


def settled_runs(lake: Lake, publisher_id: str) -> list[Run]:
    """The publisher's runs, once what a killed writer left has been cleared away."""
    finish(lake, f"{MANIFESTS}/{publisher_id}")
    return registered_runs(lake.catalog, [publisher_id])


def publish(lake: Lake, manifest: Manifest, files: Mapping[str, Path]) -> None:
    run = manifest.run
    uploads = [(path, manifest.artifacts[name].path) for name, path in files.items()]
    with open_journal(lake, f"{MANIFESTS}/{run.publisher_id}") as journal:
        journal.commit(
            {run.manifest_key: StoredManifest.holding(manifest)}, uploads, redeclare=True
        )


def finalize(lake: Lake, run: Run, committed: StoredManifest) -> None:
    if committed.status != "success":
        lake.storage.write(run.manifest_key, committed.with_status("success").encode())


def remove_runs(lake: Lake, publisher_id: str, runs: Iterable[Run]) -> None:
    """Take the runs out of the catalog at once, and delete all but their archived sources."""
    # Where a manifest is lost, today's models are the best guess at what its run has.
    records = {run.manifest_key: list(map(run.partition, models().values())) for run in runs}
    with open_journal(lake, f"{MANIFESTS}/{publisher_id}") as journal:
        journal.remove(records)
    erase(lake, f"{MANIFESTS}/{publisher_id}")


def remove_run(lake: Lake, run: Run) -> None:
    remove_runs(lake, run.publisher_id, [run])


def unregistered_runs(lake: Lake, publisher_id: str, registered: Collection[Run]) -> Iterator[Run]:
    """The runs that have a manifest and are not in the catalog, until a rebuild restores them."""
    keys = {file.key for file in lake.storage.list(f"{MANIFESTS}/{publisher_id}")}
    for key in sorted(keys - {run.manifest_key for run in registered}):
        if stored := StoredManifest.find(lake.storage, key):
            yield convert(stored.body["run"], Run)
