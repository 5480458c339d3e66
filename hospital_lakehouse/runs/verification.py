"""Prove that a registered run is, to the byte, what was published."""

from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from catalog_layout.errors import MissingFileError
from catalog_layout.lake import Lake
from catalog_layout.storage.local import LocalStorage
from hospital_lakehouse.errors import DamagedRunError
from hospital_lakehouse.intake.archive import ArchivedFile, find_lookalike
from hospital_lakehouse.options import LoadOptions
from hospital_lakehouse.runs import identity
from hospital_lakehouse.runs.catalog import Run, manifest_key, registered_digests
from hospital_lakehouse.runs.manifest import Artifact, Manifest, StoredManifest
from source_files.digests import sha256_of, stream_sha256

HASHING_THREADS = 2
MISSING = "is missing"
CHANGED = "does not match its SHA-256"

Verified = Callable[[], Collection[Artifact]]
"""Waits for a verification that is under way, and gives the files that passed."""


def verify(lake: Lake, run: Run, verified: Collection[Artifact] = ()) -> StoredManifest:
    """Check the manifest, the archived source and every Parquet file not yet `verified`."""
    stored = read_manifest(lake, run)
    manifest = stored.manifest
    for artifact, problem in _problems(lake, manifest, verified).items():
        if problem and artifact == manifest.source:
            raise _damaged_source(lake, manifest.archived, problem)
        if problem:
            raise _damaged(lake, run, artifact.path, problem)
    return stored


@contextmanager
def verifying_likely_run(
    lake: Lake, path: Path, publisher_id: str, options: LoadOptions
) -> Iterator[Verified]:
    """A file of a size seen before is likely a repeat: verify that run while the file is hashed.

    This takes no lock, so it reports no damage. It only spares `verify` the files that are sound.
    """
    lookalike = find_lookalike(lake, path, publisher_id)

    def sound_files() -> set[Artifact]:
        if lookalike:
            key = manifest_key(publisher_id, identity.run_id(lookalike, options))
            with suppress(MissingFileError, ValueError):
                problems = _problems(lake, StoredManifest.read(lake.storage, key).manifest)
                return {artifact for artifact, problem in problems.items() if not problem}
        return set()

    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(sound_files).result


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


def _problems(
    lake: Lake, manifest: Manifest, skipped: Collection[Artifact] = ()
) -> dict[Artifact, str | None]:
    files = [manifest.source, *manifest.artifacts.values()]
    files = [file for file in files if file not in skipped]
    with ThreadPoolExecutor(HASHING_THREADS) as pool:
        return dict(zip(files, pool.map(partial(_problem_with, lake), files), strict=True))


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
