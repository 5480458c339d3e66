"""Make a built run visible: a prepared manifest, the files, one catalog commit, then success.

The manifest comes first so that a crash leaves no file that nothing names. Callers hold the
publisher's lock.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from catalog_layout.errors import MissingFileError
from catalog_layout.lake import Lake
from catalog_layout.partitions import Partition
from hospital_lakehouse.manifest import Manifest, StoredManifest
from hospital_lakehouse.runs import MANIFESTS, Run


def publisher_lock(lake: Lake, publisher_id: str) -> AbstractContextManager[None]:
    """Writers of one publisher take turns. Those of different publishers run side by side."""
    return lake.lock(f"hospital/{publisher_id}")


def publish(lake: Lake, manifest: Manifest, files: Mapping[str, Path]) -> None:
    prepared = StoredManifest.of(manifest)
    lake.storage.write(manifest.run.manifest_key, prepared.encode())
    lake.storage.publish((path, manifest.artifacts[name].path) for name, path in files.items())
    lake.catalog.register(manifest.run.partitions(prepared.digest), replace=True, redeclare=True)
    finalize(lake, manifest.run, prepared)


def finalize(lake: Lake, run: Run, committed: StoredManifest) -> None:
    if committed.status != "success":
        lake.storage.write(run.manifest_key, committed.finalized().encode())


def remove_run(lake: Lake, stored: StoredManifest) -> None:
    """Take a run out of the catalog, and delete all of it but the archived source."""
    manifest = stored.manifest
    # From here on a crash leaves an uncommitted run, which the next writer sweeps.
    lake.storage.write(manifest.run.manifest_key, StoredManifest(stored.body).encode())
    lake.catalog.unregister(manifest.run.partitions(stored.digest)[::-1])
    lake.storage.delete(artifact.path for artifact in manifest.artifacts.values())
    lake.storage.delete([manifest.run.manifest_key])


def sweep_uncommitted(lake: Lake, publisher_id: str, registered: Collection[Run]) -> None:
    """Remove what a writer that died before its commit has left."""
    committed = {run.manifest_key for run in registered}
    for stored in _stored_manifests(lake, f"{MANIFESTS}/{publisher_id}", skip=committed):
        if stored.status == "prepared":
            remove_run(lake, stored)


def committed_partitions(lake: Lake) -> Iterator[list[Partition]]:
    """Each complete run's partitions according to the manifests alone, to restore a catalog."""
    for stored in _stored_manifests(lake, MANIFESTS):
        manifest = stored.manifest
        if stored.status == "success" or all(
            lake.storage.size(artifact.path) == artifact.size_bytes
            for artifact in manifest.artifacts.values()
        ):
            yield manifest.run.partitions(stored.digest)


def _stored_manifests(
    lake: Lake, folder: str, skip: Collection[str] = ()
) -> Iterator[StoredManifest]:
    for key in sorted(file.key for file in lake.storage.list(folder) if file.key not in skip):
        # A damaged manifest vouches for nothing. `verify` and `catalog check` report its run.
        with suppress(ValueError, MissingFileError):
            yield StoredManifest.decode(lake.storage.read(key), lake.storage.uri(key))
