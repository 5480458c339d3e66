"""The main path: admit a file, then reuse its run or build, check and publish one."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path

from catalog_layout.lake import Lake
from hospital_lakehouse.errors import REFUSALS, DamagedRunError, HospitalError, OutOfMemoryError
from hospital_lakehouse.intake.archive import Admission, admit, find_admission, find_lookalike
from hospital_lakehouse.intake.series import Series
from hospital_lakehouse.options import LoadOptions
from hospital_lakehouse.runs import identity
from hospital_lakehouse.runs.catalog import Run, current, history, manifest_key, registered_runs
from hospital_lakehouse.runs.manifest import Manifest
from hospital_lakehouse.runs.notices import announcing
from hospital_lakehouse.runs.publication import (
    finalize,
    promote,
    publish,
    publisher_lock,
    sweep_uncommitted,
)
from hospital_lakehouse.runs.verification import (
    Hashing,
    hashing_ahead,
    read_manifest,
    verified_source,
    verify,
)

DEFAULTS = LoadOptions()


@dataclass(frozen=True)
class Outcome:
    manifest: Manifest
    reused: bool
    is_current: bool
    """False if the publisher has a newer file."""


def ingest(
    lake: Lake, path: Path, publisher_id: str, options: LoadOptions = DEFAULTS, name: str = ""
) -> Outcome:
    """Load a price file of any layout. A refused file publishes nothing."""
    lookalike = find_lookalike(lake, path, publisher_id)
    run_id = identity.run_id(lookalike, options) if lookalike else None
    probable = manifest_key(publisher_id, run_id) if run_id else None
    with hashing_ahead(lake, probable) as hashing, ThreadPoolExecutor(1) as importer:
        # The slow imports happen while the source is read.
        catalog = importer.submit(lambda: lake.catalog)
        if not probable:
            importer.submit(import_module, "hospital_lakehouse.build.run")
        admission = admit(lake, path, publisher_id, name, repair=options.repair)
        catalog.result()
        return load(lake, admission, options, hashing)


def load(
    lake: Lake,
    admission: Admission,
    options: LoadOptions = DEFAULTS,
    hashing: Hashing | None = None,
) -> Outcome:
    """Load a file that is in the archive."""
    publisher_id = admission.publisher_id
    with announcing(lake, admission, options.announce), publisher_lock(lake, publisher_id):
        runs = registered_runs(lake.catalog, [publisher_id])
        sweep_uncommitted(lake, publisher_id, runs)
        series = Series(admission, runs, options.replaces)
        reused = _reuse(lake, series, options, hashing)
        manifest = reused or _build(lake, series, options)
    others = (run for run in runs if run.run_id != manifest.run.run_id)
    newest = current([*others, manifest.run])[publisher_id]
    return Outcome(manifest, reused is not None, newest.source_file_id == admission.source_file_id)


def rebuild(lake: Lake, publisher_id: str, options: LoadOptions = DEFAULTS) -> list[Outcome]:
    """Build again, from the archive, each of a publisher's files that is outdated or damaged."""
    outcomes, refusals = [], []
    for run in history(registered_runs(lake.catalog, [publisher_id])):
        try:
            admission = find_admission(lake, publisher_id, run.source_file_id)
            outcomes.append(load(lake, admission, _as_it_was_loaded(lake, run, options)))
        except REFUSALS as error:  # An old file that no longer loads must not hold up the newer.
            refusals.append(error)
    if refusals:
        raise refusals[-1]
    return outcomes


def _as_it_was_loaded(lake: Lake, run: Run, options: LoadOptions) -> LoadOptions:
    """A share of rejected rows that the user has accepted once is accepted again."""
    accepted = options.max_rejected
    with suppress(DamagedRunError):
        accepted = max(accepted, read_manifest(lake, run).manifest.rejections.share)
    return replace(
        options, as_of=run.as_of, encoding=run.stated_encoding, max_rejected=accepted, repair=True
    )


def _reuse(
    lake: Lake, series: Series, options: LoadOptions, hashing: Hashing | None
) -> Manifest | None:
    run_id = identity.run_id(series.admission, options)
    run = next((run for run in series.runs if run.run_id == run_id), None)
    if run is None:
        return None
    try:
        stored = verify(lake, run, hashing)
    except DamagedRunError:
        if options.repair:
            return None
        raise
    finalize(lake, run, stored)
    manifest = stored.manifest
    manifest.rejections.require_within(options.max_rejected, series.admission.name)
    return manifest if series.shows(run) else promote(lake, manifest, series.number)


def _build(lake: Lake, series: Series, options: LoadOptions) -> Manifest:
    *tighter, roomiest = options.engine.attempts()
    for engine in tighter:
        with suppress(OutOfMemoryError):
            return _build_once(lake, series, replace(options, engine=engine))
    return _build_once(lake, series, replace(options, engine=roomiest))


def _build_once(lake: Lake, series: Series, options: LoadOptions) -> Manifest:
    # DuckDB and Arrow take longer to import than a reuse takes to verify.
    from hospital_lakehouse.build.run import build_run

    with lake.scratch() as scratch:
        try:
            with verified_source(lake, series.admission, scratch) as source:
                manifest, files = build_run(source, series, options, scratch)
        except OSError as error:
            raise HospitalError(
                f"{series.admission.name} could not be built in {scratch.parent}, so nothing was "
                f"published: {error.strerror or error}"
            ) from error
        publish(lake, manifest, files)
    return manifest
