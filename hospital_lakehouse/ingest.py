"""The main path: admit a file, then reuse its run or build, check and publish one."""

from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path

from catalog_layout.lake import Lake
from hospital_lakehouse.errors import REFUSALS, DamagedRunError, HospitalError, OutOfMemoryError
from hospital_lakehouse.intake.archive import (
    Admission,
    admit,
    find_admission,
    find_lookalike,
    redact_records,
)
from hospital_lakehouse.options import LoadOptions
from hospital_lakehouse.runs import identity
from hospital_lakehouse.runs.attempts import (
    NOTICES,
    announcing,
    last_attempt,
    recorded_attempt,
    standing_refusal,
)
from hospital_lakehouse.runs.catalog import Run, current, history, manifest_key, registered_runs
from hospital_lakehouse.runs.manifest import Artifact, Manifest
from hospital_lakehouse.runs.publication import finalize, publish, publisher_lock, sweep_uncommitted
from hospital_lakehouse.runs.series import IncomingFile, first_copy
from hospital_lakehouse.runs.verification import (
    read_manifest,
    sound_files,
    verified_source,
    verify,
)

DEFAULTS = LoadOptions()


@dataclass(frozen=True)
class LoadResult:
    manifest: Manifest
    reused: bool
    is_current: bool
    """False if the publisher has a newer file."""


def ingest(
    lake: Lake, path: Path, publisher_id: str, options: LoadOptions = DEFAULTS, name: str = ""
) -> LoadResult:
    """Load a price file of any layout. A refused file publishes nothing."""
    with _head_start(lake, path, publisher_id, options) as verified:
        admission = admit(lake, path, publisher_id, name, repair=options.repair)
    return load(lake, admission, options, verified)


def load(
    lake: Lake,
    admission: Admission,
    options: LoadOptions = DEFAULTS,
    verified: Collection[Artifact] = (),
) -> LoadResult:
    """Load a file that is in the archive, and record that it was offered and how that ended."""
    with publisher_lock(lake, admission.publisher_id):
        # It is looked up again, as its publisher may have been removed in the meantime.
        admission = find_admission(lake, admission.publisher_id, admission.source_file_id)
        admission = first_copy(lake, admission)
        with (
            announcing(lake, admission.publisher_id, options.announce),
            recorded_attempt(lake, admission, options),
        ):
            return _reuse_or_build(lake, admission, options, verified)


def rebuild(lake: Lake, publisher_id: str, options: LoadOptions = DEFAULTS) -> list[LoadResult]:
    """Build again, from the archive, each of a publisher's files that is outdated or damaged."""
    outcomes, refusals = [], []
    with publisher_lock(lake, publisher_id):
        redact_records(lake, publisher_id, f"{NOTICES}/{publisher_id}")
        for run in history(registered_runs(lake.catalog, [publisher_id])):
            try:
                admission = find_admission(lake, publisher_id, run.source_file_id)
                with announcing(lake, publisher_id, options.announce):
                    terms = _as_it_was_loaded(lake, run, options)
                    outcomes.append(_reuse_or_build(lake, admission, terms))
            except REFUSALS as error:  # An old file that fails must not hold up the newer.
                refusals.append(error)
    if refusals:
        raise refusals[-1]
    return outcomes


def refresh(lake: Lake, publisher_id: str, options: LoadOptions = DEFAULTS) -> list[LoadResult]:
    """Rebuild what needs it, then try the last file offered again, unless it has loaded."""
    outcomes = rebuild(lake, publisher_id, options)
    if attempt := last_attempt(lake, publisher_id):
        loaded = {outcome.manifest.run.source_file_id for outcome in outcomes}
        if attempt.admission.source_file_id not in loaded or standing_refusal(lake, publisher_id):
            as_attempted = replace(options, replaces=attempt.replaces, restores=attempt.restores)
            outcomes.append(load(lake, attempt.admission, as_attempted))
    return outcomes


def _reuse_or_build(
    lake: Lake, admission: Admission, options: LoadOptions, verified: Collection[Artifact] = ()
) -> LoadResult:
    runs = registered_runs(lake.catalog, [admission.publisher_id])
    sweep_uncommitted(lake, admission.publisher_id, runs)
    incoming = IncomingFile(lake, runs, admission, options)
    reused = _reuse(incoming, verified)
    manifest = reused or _build(incoming)
    newest = current([*runs, manifest.run])[admission.publisher_id]
    is_current = newest.source_file_id == admission.source_file_id
    return LoadResult(manifest, reused is not None, is_current)


def _reuse(incoming: IncomingFile, verified: Collection[Artifact]) -> Manifest | None:
    if not (run := incoming.reusable_run()):
        return None
    try:
        stored = verify(incoming.lake, run, verified)
    except DamagedRunError:
        if incoming.options.repair:
            return None
        raise
    finalize(incoming.lake, run, stored)
    stored.manifest.rejections.require_within(
        incoming.options.max_rejected, incoming.admission.name
    )
    return stored.manifest


def _build(incoming: IncomingFile) -> Manifest:
    *tighter, roomiest = incoming.options.engine.attempts()
    for engine in tighter:
        with suppress(OutOfMemoryError):
            return _build_and_publish(incoming, replace(incoming.options, engine=engine))
    return _build_and_publish(incoming, replace(incoming.options, engine=roomiest))


def _build_and_publish(incoming: IncomingFile, options: LoadOptions) -> Manifest:
    # DuckDB and Arrow take longer to import than a reuse takes to verify.
    from hospital_lakehouse.build.run import build_run

    with incoming.lake.scratch() as scratch:
        try:
            with verified_source(incoming.lake, incoming.admission, scratch) as source:
                manifest, files = build_run(source, incoming, options, scratch)
        except OSError as error:
            raise HospitalError(
                f"{incoming.admission.name} could not be built in {scratch.parent}, so nothing was "
                f"published: {error.strerror or error}"
            ) from error
        publish(incoming.lake, manifest, files)
    return manifest


def _as_it_was_loaded(lake: Lake, run: Run, options: LoadOptions) -> LoadOptions:
    """A share of rejected rows that the user has accepted once is accepted again."""
    accepted = options.max_rejected
    with suppress(DamagedRunError):
        accepted = max(accepted, read_manifest(lake, run).manifest.rejections.share)
    return replace(
        options, as_of=run.as_of, encoding=run.stated_encoding, max_rejected=accepted, repair=True
    )


@contextmanager
def _head_start(
    lake: Lake, path: Path, publisher_id: str, options: LoadOptions
) -> Iterator[set[Artifact]]:
    """While the block reads the source, do the slow part of what will probably follow it.

    A file of a size seen before will probably be reused, so its run's files are verified. For any
    other, the build's libraries are imported. The set is filled when the block ends.
    """
    verified: set[Artifact] = set()
    lookalike = find_lookalike(lake, path, publisher_id)
    with ThreadPoolExecutor(2) as pool:
        catalog = pool.submit(lambda: lake.catalog)
        if lookalike:
            key = manifest_key(publisher_id, identity.run_id(lookalike, options))
            pool.submit(lambda: verified.update(sound_files(lake, key)))
        else:
            pool.submit(import_module, "hospital_lakehouse.build.run")
        yield verified
        catalog.result()
