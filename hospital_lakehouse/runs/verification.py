"""Prove that a registered run is, to the byte, what was published."""

from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from catalog_layout.errors import MissingFileError
from catalog_layout.lake import Lake
from catalog_layout.storage.local import LocalStorage
from hospital_lakehouse.errors import DamagedRunError
from hospital_lakehouse.intake.archive import Admission, sha256_of, stream_sha256
from hospital_lakehouse.runs.catalog import Run, registered_digest
from hospital_lakehouse.runs.manifest import Artifact, Manifest, StoredManifest
from hospital_lakehouse.runs.publication import as_committed

HASHING_THREADS = 2
MISSING = "is missing"
CHANGED = "does not match its SHA-256"

Hashing = Mapping[Artifact, Future[str | None]]
"""Files that are being hashed, each with what will turn out to be wrong with it."""


def verify(lake: Lake, run: Run, begun: Hashing | None = None) -> StoredManifest:
    """Check the manifest, the archived source and every Parquet file."""
    stored = read_manifest(lake, run)
    manifest = stored.manifest
    # A problem that was seen ahead of time may have been repaired since.
    sound = {artifact for artifact, problem in (begun or {}).items() if not problem.result()}
    with _hashing(lake, [file for file in _files_of(manifest) if file not in sound]) as hashing:
        for artifact, found in hashing.items():
            if (problem := found.result()) and artifact == manifest.source:
                raise _damaged_source(lake, manifest.admission, problem)
            if problem:
                raise _damaged(lake, run, artifact.path, problem)
    return stored


@contextmanager
def hashing_ahead(lake: Lake, manifest_key: str | None) -> Iterator[Hashing]:
    """Start on the files of a run that may soon be verified. That takes no catalog and no lock."""
    files = []
    with suppress(MissingFileError, ValueError):
        files = (
            _files_of(StoredManifest.read(lake.storage, manifest_key).manifest)
            if manifest_key
            else []
        )
    with _hashing(lake, files) as hashing:
        yield hashing


def read_manifest(lake: Lake, run: Run) -> StoredManifest:
    """The run's manifest, checked against its own digest and against the catalog."""
    key = run.manifest_key
    try:
        stored = as_committed(StoredManifest.read(lake.storage, key), run)
        is_registered = stored.manifest.run == run
    except MissingFileError:
        raise _damaged(lake, run, key, MISSING) from None
    except ValueError as error:
        raise _damaged(lake, run, key, f"is damaged: {error}") from error
    if not is_registered or stored.digest != registered_digest(lake.catalog, run):
        raise _damaged(lake, run, key, "is not the manifest that the catalog recorded")
    return stored


@contextmanager
def verified_source(lake: Lake, admission: Admission, scratch: Path) -> Iterator[Path]:
    """A path at which to read the archived bytes, which are hashed again in the meantime.

    If they have changed, the block fails for that reason, however else it would have ended.
    """
    try:
        path = lake.storage.local_path(admission.archive_key, scratch)
    except MissingFileError:
        raise _damaged_source(lake, admission, MISSING) from None
    with ThreadPoolExecutor(1) as pool:
        digest = pool.submit(sha256_of, path)
        try:
            yield path
        finally:
            if digest.result() != admission.source_file_id:
                raise _damaged_source(lake, admission, CHANGED)


def _files_of(manifest: Manifest) -> list[Artifact]:
    return [manifest.source, *manifest.artifacts.values()]


@contextmanager
def _hashing(lake: Lake, files: list[Artifact]) -> Iterator[Hashing]:
    with ThreadPoolExecutor(HASHING_THREADS) as pool:
        yield {file: pool.submit(_problem_with, lake, file) for file in files}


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


def _damaged_source(lake: Lake, admission: Admission, problem: str) -> DamagedRunError:
    return DamagedRunError(
        f"The archived source {lake.storage.uri(admission.archive_key)} {problem}, so no run can "
        f"be rebuilt from the archive. Restore it from the original {admission.name}: "
        f"civiclake hospital ingest FILE --publisher {admission.publisher_id} --repair"
    )
