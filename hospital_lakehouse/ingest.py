"""The main path: admit a file, then reuse its run or build, check and publish one."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from catalog_layout.lake import Lake
from hospital_lakehouse.errors import REFUSALS, DamagedRunError, HospitalError, OutOfMemoryError
from hospital_lakehouse.intake.archive import ArchivedFile, admit, find_archived, redact_records
from hospital_lakehouse.options import EngineSettings, LoadOptions
from hospital_lakehouse.runs import attempts, outbox
from hospital_lakehouse.runs.catalog import Run, current, history, registered_runs
from hospital_lakehouse.runs.incoming import IncomingFile, first_copy
from hospital_lakehouse.runs.manifest import Manifest
from hospital_lakehouse.runs.publication import finalize, publish, publisher_lock, sweep_uncommitted
from hospital_lakehouse.runs.verification import (
    Verified,
    read_manifest,
    verified_source,
    verify,
    verifying_likely_run,
)

DEFAULTS = LoadOptions()


class LoadResult(msgspec.Struct, frozen=True):
    manifest: Manifest
    reused: bool
    is_current: bool
    """False if the publisher has a newer file."""


def ingest(
    lake: Lake, path: Path, publisher_id: str, options: LoadOptions = DEFAULTS
) -> LoadResult:
    """Load a price file of any layout. A refused file publishes nothing."""
    with verifying_likely_run(lake, path, publisher_id, options) as verified:
        archived = admit(lake, path, publisher_id, repair=options.repair)
        return load(lake, archived, options, verified)


def load(
    lake: Lake,
    archived: ArchivedFile,
    options: LoadOptions = DEFAULTS,
    verified: Verified = frozenset,
) -> LoadResult:
    """Load a file that is in the archive, and record that it was offered and how that ended."""
    with publisher_lock(lake, archived.publisher_id):
        # It is looked up again, as its publisher may have been removed in the meantime.
        archived = find_archived(lake, archived.publisher_id, archived.source_file_id)
        archived = first_copy(lake, archived)
        with (
            _notifying(lake, archived.publisher_id, options),
            attempts.recorded_attempt(lake, archived, options),
        ):
            return _reuse_or_build(lake, archived, options, verified)


@contextmanager
def _notifying(lake: Lake, publisher_id: str, options: LoadOptions) -> Iterator[None]:
    """Dagster shows a refusal too, so it is told however the block ends."""
    try:
        yield
    finally:
        if options.notify_dagster:
            outbox.notify(lake, publisher_id)


def _reuse_or_build(
    lake: Lake, archived: ArchivedFile, options: LoadOptions, verified: Verified = frozenset
) -> LoadResult:
    runs = registered_runs(lake.catalog, [archived.publisher_id])
    sweep_uncommitted(lake, archived.publisher_id, runs)
    incoming = IncomingFile(lake, runs, archived, options)
    reused = _reuse(incoming, verified)
    manifest = reused or _build_within_memory(incoming)
    newest = current([*runs, manifest.run])[archived.publisher_id]
    is_current = newest.source_file_id == archived.source_file_id
    return LoadResult(manifest, reused is not None, is_current)


def _reuse(incoming: IncomingFile, verified: Verified) -> Manifest | None:
    if not (run := incoming.reusable_run()):
        return None
    try:
        stored = verify(incoming.lake, run, verified())
    except DamagedRunError:
        if incoming.options.repair:
            return None
        raise
    finalize(incoming.lake, run, stored)
    manifest = stored.manifest  # The threshold may have changed since it was built.
    manifest.rejections.require_within(incoming.options.max_rejected, incoming.archived.name)
    return manifest


def _build_within_memory(incoming: IncomingFile) -> Manifest:
    *tighter, roomiest = incoming.options.engine.attempts()
    for engine in tighter:
        with suppress(OutOfMemoryError):
            return _build_and_publish(incoming, engine)
    return _build_and_publish(incoming, roomiest)


def _build_and_publish(incoming: IncomingFile, engine: EngineSettings) -> Manifest:
    # DuckDB and Arrow take longer to import than a reuse takes to verify.
    from hospital_lakehouse.build.run import build_run

    with incoming.lake.scratch() as scratch:
        try:
            with verified_source(incoming.lake, incoming.archived, scratch) as path:
                manifest, files = build_run(path, incoming, engine, scratch)
        except OSError as error:
            raise HospitalError(
                f"{incoming.archived.name} could not be built in {scratch.parent}, so nothing "
                f"was published: {error.strerror or error}"
            ) from error
        manifest.rejections.require_within(incoming.options.max_rejected, incoming.archived.name)
        publish(incoming.lake, manifest, files)
    return manifest


def rebuild(lake: Lake, publisher_id: str, options: LoadOptions = DEFAULTS) -> list[LoadResult]:
    """Build again, from the archive, each of a publisher's files that is outdated or damaged."""
    outcomes, refusals = [], []
    with publisher_lock(lake, publisher_id):
        redact_records(lake, publisher_id, f"{outbox.FOLDER}/{publisher_id}")
        for run in history(registered_runs(lake.catalog, [publisher_id])):
            try:
                archived = find_archived(lake, publisher_id, run.source_file_id)
                with _notifying(lake, publisher_id, options):
                    terms = _as_it_was_loaded(lake, run, options)
                    outcomes.append(_reuse_or_build(lake, archived, terms))
            except REFUSALS as error:  # An old file that fails must not hold up the newer.
                refusals.append(error)
    if refusals:
        raise refusals[-1]
    return outcomes


def refresh(lake: Lake, publisher_id: str, options: LoadOptions = DEFAULTS) -> list[LoadResult]:
    """Rebuild what needs it, then try the last file offered again, unless it has loaded."""
    outcomes = rebuild(lake, publisher_id, options)
    if attempt := attempts.last_attempt(lake, publisher_id):
        loaded = {outcome.manifest.run.source_file_id for outcome in outcomes}
        refusal = attempts.standing_refusal(lake, publisher_id)
        if attempt.archived.source_file_id not in loaded or refusal:
            as_attempted = replace(options, replaces=attempt.replaces, restores=attempt.restores)
            outcomes.append(load(lake, attempt.archived, as_attempted))
    return outcomes


def _as_it_was_loaded(lake: Lake, run: Run, options: LoadOptions) -> LoadOptions:
    """A share of rejected rows that the user has accepted once is accepted again."""
    accepted = options.max_rejected
    with suppress(DamagedRunError):
        accepted = max(accepted, read_manifest(lake, run).manifest.rejections.share)
    return replace(
        options, as_of=run.as_of, encoding=run.stated_encoding, max_rejected=accepted, repair=True
    )
