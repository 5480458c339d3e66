"""Make a built run visible: a prepared manifest, the files, one catalog commit, then success.

The manifest comes first so that a crash leaves no file that nothing names. Callers hold the
publisher's lock.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from datetime import UTC, datetime
from pathlib import Path

from msgspec import convert, structs, to_builtins

from catalog_layout.errors import MissingFileError
from catalog_layout.lake import Lake
from catalog_layout.schema.partitions import Partition
from hospital_lakehouse.runs.catalog import MANIFESTS, Run
from hospital_lakehouse.runs.manifest import Manifest, StoredManifest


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


def promote(lake: Lake, manifest: Manifest, series: int) -> Manifest:
    """Make a sound run its file's latest build, in that series. No Parquet file changes."""
    run = structs.replace(manifest.run, series=series, built_at=datetime.now(UTC))
    promoted = structs.replace(manifest, run=run)
    publish(lake, promoted, files={})
    return promoted


def as_committed(stored: StoredManifest, registered: Run) -> StoredManifest:
    """The manifest without a promotion that has not reached the catalog."""
    if stored.status == "success":
        return stored
    standing = {"series": registered.series, "built_at": registered.built_at}
    run = to_builtins(structs.replace(stored.manifest.run, **standing))
    return StoredManifest(stored.body | {"run": run})


def remove_run(lake: Lake, run: Run) -> None:
    """Take a run out of the catalog, and delete all of it but the archived source."""
    partitions = run.partitions(manifest_digest="")
    keys = {key for partition in partitions for key in partition.file_keys}
    for stored in _stored_manifests(lake, [run.manifest_key]):
        # From here on a crash leaves an uncommitted run, which the next writer sweeps.
        lake.storage.write(run.manifest_key, StoredManifest(stored.body).encode())
        # An earlier release may have had other models, and a manifest of another shape.
        keys |= {artifact["path"] for artifact in stored.body["artifacts"].values()}
    lake.catalog.unregister(partitions[::-1])
    lake.storage.delete(sorted(keys))
    lake.storage.delete([run.manifest_key])


def sweep_uncommitted(lake: Lake, publisher_id: str, registered: Collection[Run]) -> None:
    """Remove what a writer that died before its commit has left."""
    unregistered = manifest_keys(lake, publisher_id) - {run.manifest_key for run in registered}
    for stored in _stored_manifests(lake, unregistered):
        if stored.status == "prepared":
            remove_run(lake, convert(stored.body["run"], Run))


def manifest_keys(lake: Lake, publisher_id: str | None = None) -> set[str]:
    folder = f"{MANIFESTS}/{publisher_id}" if publisher_id else MANIFESTS
    return {file.key for file in lake.storage.list(folder)}


def committed_partitions(lake: Lake) -> Iterator[list[Partition]]:
    """Each complete run's partitions according to the manifests alone, to restore a catalog."""
    for stored in _stored_manifests(lake, manifest_keys(lake)):
        manifest = stored.manifest
        if stored.status == "success" or all(
            lake.storage.size(artifact.path) == artifact.size_bytes
            for artifact in manifest.artifacts.values()
        ):
            yield manifest.run.partitions(stored.digest)


def _stored_manifests(lake: Lake, keys: Iterable[str]) -> Iterator[StoredManifest]:
    for key in sorted(keys):
        # A damaged manifest vouches for nothing. `verify` and `catalog check` report its run.
        with suppress(ValueError, MissingFileError):
            yield StoredManifest.decode(lake.storage.read(key), lake.storage.uri(key))
