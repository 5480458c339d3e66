"""Make a built run visible: a prepared manifest, the files, one catalog commit, then success.

The manifest comes first so that a crash leaves no file that nothing names. Callers hold the
publisher's lock.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import convert

from catalog_layout.commits.record import CommitStatus
from catalog_layout.errors import MissingFileError
from catalog_layout.lake import Lake
from hospital_lakehouse.models.declarations import models
from hospital_lakehouse.runs.catalog import MANIFESTS, Run, registered_runs
from hospital_lakehouse.runs.manifest import Manifest, StoredManifest


def settled_runs(lake: Lake, publisher_id: str) -> list[Run]:
    """The publisher's runs, once what a killed writer left has been cleared away."""
    runs = registered_runs(lake.catalog, [publisher_id])
    sweep_uncommitted(lake, publisher_id, runs)
    return runs


def publish(lake: Lake, manifest: Manifest, files: Mapping[str, Path]) -> None:
    prepared = StoredManifest.prepared(manifest)
    lake.storage.write(manifest.run.manifest_key, prepared.encode())
    lake.storage.publish((path, manifest.artifacts[name].path) for name, path in files.items())
    lake.catalog.register(prepared.partitions, redeclare=True)
    finalize(lake, manifest.run, prepared)


def finalize(lake: Lake, run: Run, committed: StoredManifest) -> None:
    if committed.status != "success":
        lake.storage.write(run.manifest_key, committed.with_status("success").encode())


def remove_run(lake: Lake, run: Run) -> None:
    """Take a run out of the catalog, and delete all of it but the archived source."""
    # Where the record is lost, today's models are the best guess at what the run has.
    partitions = [run.partition(model) for model in models().values()]
    for stored in _stored_manifests(lake, [run.manifest_key]):
        # From here on no rebuild restores the run, and after a crash the next writer sweeps it.
        lake.storage.write(run.manifest_key, stored.with_status("withdrawn").encode())
        partitions = stored.partitions
    lake.catalog.unregister(partitions[::-1])
    lake.storage.delete(key for partition in partitions for key in partition.file_keys)
    lake.storage.delete([run.manifest_key])


def sweep_uncommitted(lake: Lake, publisher_id: str, registered: Collection[Run]) -> None:
    """Remove the leftovers of a writer that died before its commit, or during a removal."""
    for run, status in unregistered_runs(lake, publisher_id, registered):
        if status != "success":
            remove_run(lake, run)


def unregistered_runs(
    lake: Lake, publisher_id: str, registered: Collection[Run]
) -> Iterator[tuple[Run, CommitStatus]]:
    """The runs that have a record and are not in the catalog. A rebuild restores a `success`."""
    unregistered = manifest_keys(lake, publisher_id) - {run.manifest_key for run in registered}
    for stored in _stored_manifests(lake, unregistered):
        yield convert(stored.body["run"], Run), stored.status


def manifest_keys(lake: Lake, publisher_id: str | None = None) -> set[str]:
    folder = f"{MANIFESTS}/{publisher_id}" if publisher_id else MANIFESTS
    return {file.key for file in lake.storage.list(folder)}


def _stored_manifests(lake: Lake, keys: Iterable[str]) -> Iterator[StoredManifest]:
    for key in sorted(keys):
        # A damaged manifest vouches for nothing. `verify` and `catalog check` report its run.
        with suppress(ValueError, MissingFileError):
            yield StoredManifest.read(lake.storage, key)
