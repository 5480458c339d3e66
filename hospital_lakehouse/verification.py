"""Prove that a registered run is, to the byte, what was published."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from catalog_layout.errors import MissingFileError
from catalog_layout.lake import Lake
from hospital_lakehouse.archive import Admission, sha256_of
from hospital_lakehouse.errors import DamagedRunError
from hospital_lakehouse.manifest import Artifact, StoredManifest
from hospital_lakehouse.runs import Run, registered_digest

HASHING_THREADS = 2
MISSING = "is missing"
CHANGED = "does not match its SHA-256"


def verify(lake: Lake, run: Run) -> StoredManifest:
    """Check the manifest, the archived source and every Parquet file."""
    stored = read_manifest(lake, run)
    manifest = stored.manifest
    artifacts = [manifest.source, *manifest.artifacts.values()]
    with ThreadPoolExecutor(HASHING_THREADS) as pool:
        problems = list(pool.map(lambda artifact: _problem_with(lake, artifact), artifacts))
    if problems[0]:
        raise _damaged_source(lake, manifest.admission, problems[0])
    for artifact, problem in zip(artifacts, problems, strict=True):
        if problem:
            raise _damaged(lake, run, artifact.path, problem)
    return stored


def read_manifest(lake: Lake, run: Run) -> StoredManifest:
    """The run's manifest, checked against its own digest and against the catalog."""
    key = run.manifest_key
    try:
        stored = StoredManifest.decode(lake.storage.read(key), lake.storage.uri(key))
        is_registered = stored.manifest.run == run
    except MissingFileError:
        raise _damaged(lake, run, key, MISSING) from None
    except ValueError as error:
        raise _damaged(lake, run, key, f"is damaged: {error}") from error
    if not is_registered or stored.digest != registered_digest(lake.catalog, run):
        raise _damaged(lake, run, key, "is not the manifest that the catalog recorded")
    return stored


def verified_source(lake: Lake, admission: Admission, scratch: Path) -> Path:
    """A path at which to read the archived bytes, once they have been hashed again."""
    try:
        path = lake.storage.local_path(admission.archive_key, scratch)
    except MissingFileError:
        raise _damaged_source(lake, admission, MISSING) from None
    if sha256_of(path) != admission.source_file_id:
        raise _damaged_source(lake, admission, CHANGED)
    return path


def _problem_with(lake: Lake, artifact: Artifact) -> str | None:
    digest = hashlib.sha256()
    try:
        with lake.storage.open(artifact.path) as stream:
            while block := stream.read(1 << 18):
                digest.update(block)
    except MissingFileError:
        return MISSING
    return None if digest.hexdigest() == artifact.sha256 else CHANGED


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
