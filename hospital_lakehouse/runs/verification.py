"""Prove that a registered run is, to the byte, what was published."""

from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from catalog_layout.errors import MissingFileError
from catalog_layout.lake import Lake
from catalog_layout.storage.local import LocalStorage
from hospital_lakehouse.errors import DamagedRunError
from hospital_lakehouse.intake.record import ArchivedFile
from hospital_lakehouse.runs.catalog import Run, registered_digests
from hospital_lakehouse.runs.manifest import Artifact, StoredManifest
from source_files.digests import sha256_of, stream_sha256

HASHING_THREADS = 2
MISSING = "is missing"
CHANGED = "does not match its SHA-256"


def verify(lake: Lake, run: Run) -> StoredManifest:
    """Check the manifest, the archived source and every Parquet file."""
    stored = read_manifest(lake, run)
    manifest = stored.manifest
    files = [manifest.source, *manifest.artifacts.values()]
    with ThreadPoolExecutor(HASHING_THREADS) as pool:
        problems = list(pool.map(partial(_problem_with, lake), files))
    for file, problem in zip(files, problems, strict=True):
        if problem and file == manifest.source:
            raise _damaged_source(lake, manifest.archived, problem)
        if problem:
            raise _damaged(lake, run, file.path, problem)
    return stored


def read_manifest(lake: Lake, run: Run) -> StoredManifest:
    [stored] = read_manifests(lake, [run])
    return stored


def read_manifests(lake: Lake, runs: Collection[Run]) -> Iterator[StoredManifest]:
    """Each run's manifest, checked against its own digest and against the catalog."""
    digests = registered_digests(lake.catalog, runs)
    return (_checked_manifest(lake, run, digests.get(run.values)) for run in runs)


def _checked_manifest(lake: Lake, run: Run, registered_digest: str | None) -> StoredManifest:
    key = run.manifest_key
    try:
        stored = StoredManifest.read(lake.storage, key)
        is_registered = stored.manifest.run == run
    except MissingFileError:
        raise _damaged(lake, run, key, MISSING) from None
    except ValueError as error:
        raise _damaged(lake, run, key, f"is damaged: {error}") from error
    if not is_registered or stored.digest != registered_digest:
        raise _damaged(lake, run, key, "is not the manifest that the catalog recorded")
    return stored


@contextmanager
def verified_source(lake: Lake, archived: ArchivedFile, scratch: Path) -> Iterator[Path]:
    """A path at which to read the archived bytes, which are hashed again in the meantime.

    If they have changed, the block fails for that reason, however else it would have ended.
    """
    try:
        path = lake.storage.local_path(archived.archive_key, scratch)
    except MissingFileError:
        raise _damaged_source(lake, archived, MISSING) from None
    with ThreadPoolExecutor(1) as pool:
        digest = pool.submit(sha256_of, path)
        try:
            yield path
        finally:
            if digest.result() != archived.source_file_id:
                raise _damaged_source(lake, archived, CHANGED)


def _problem_with(lake: Lake, artifact: Artifact) -> str | None:
    storage = lake.storage
    try:
        with storage.open(artifact.path) as stream:
            is_local = isinstance(storage, LocalStorage)
            digest = sha256_of(Path(stream.name)) if is_local else stream_sha256(stream)
    except (MissingFileError, FileNotFoundError):
        return MISSING
    return None if digest == artifact.sha256 else CHANGED


def _damaged(lake: Lake, run: Run, key: str, problem: str) -> DamagedRunError:
    return DamagedRunError(
        f"Run {run.run_id[:12]} of {run.publisher_id} cannot be trusted: {lake.storage.uri(key)} "
        f"{problem}. To rebuild it from the archive: civiclake hospital rebuild {run.publisher_id}"
    )


def _damaged_source(lake: Lake, archived: ArchivedFile, problem: str) -> DamagedRunError:
    return DamagedRunError(
        f"The archived source {lake.storage.uri(archived.archive_key)} {problem}, so no run can "
        f"be rebuilt from the archive. Restore it from the original {archived.name}: "
        f"civiclake hospital ingest FILE --publisher {archived.publisher_id} --repair"
    )
