"""The main path: admit a file, then reuse its run or build, check and publish one."""

from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from catalog_layout.lake import Lake
from hospital_lakehouse import identity
from hospital_lakehouse.archive import Admission, admit, find_admission
from hospital_lakehouse.errors import DamagedRunError
from hospital_lakehouse.manifest import Manifest
from hospital_lakehouse.options import LoadOptions
from hospital_lakehouse.publication import finalize, publish, publisher_lock, sweep_uncommitted
from hospital_lakehouse.runs import Run, current, history, registered_runs
from hospital_lakehouse.series import Series
from hospital_lakehouse.verification import verify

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
    return load(lake, admit(lake, path, publisher_id, name, repair=options.repair), options)


def load(lake: Lake, admission: Admission, options: LoadOptions = DEFAULTS) -> Outcome:
    """Load a file that is in the archive."""
    publisher_id = admission.publisher_id
    with publisher_lock(lake, publisher_id):
        runs = registered_runs(lake.catalog, [publisher_id])
        sweep_uncommitted(lake, publisher_id, runs)
        series = Series(admission, runs, options.replaces)
        reused = _reuse(lake, series, options)
        manifest = reused or _build(lake, series, options)
    others = (run for run in runs if run.run_id != manifest.run.run_id)
    newest = current([*others, manifest.run])[publisher_id]
    return Outcome(manifest, reused is not None, newest.source_file_id == admission.source_file_id)


def rebuild(lake: Lake, publisher_id: str, options: LoadOptions = DEFAULTS) -> list[Outcome]:
    """Build again, from the archive, each of a publisher's files that is outdated or damaged."""
    outcomes = []
    for run in history(registered_runs(lake.catalog, [publisher_id])):
        admission = find_admission(lake, publisher_id, run.source_file_id)
        same = replace(options, as_of=run.as_of, encoding=run.stated_encoding, repair=True)
        outcomes.append(load(lake, admission, same))
    return outcomes


def is_outdated(run: Run) -> bool:
    return run.transformation_fingerprint != identity.transformation_fingerprint()


def _reuse(lake: Lake, series: Series, options: LoadOptions) -> Manifest | None:
    run_id = identity.run_id(series.admission, options)
    run = next((run for run in series.runs if run.run_id == run_id), None)
    if run is None:
        return None
    try:
        stored = verify(lake, run)
    except DamagedRunError:
        if options.repair:
            return None
        raise
    finalize(lake, run, stored)
    manifest = stored.manifest
    manifest.rejections.require_within(options.max_rejected, series.admission.name)
    if run.series != series.number:
        manifest = structs.replace(manifest, run=structs.replace(run, series=series.number))
        publish(lake, manifest, files={})
    return manifest


def _build(lake: Lake, series: Series, options: LoadOptions) -> Manifest:
    # DuckDB and Arrow take longer to import than a reuse takes to verify.
    from hospital_lakehouse.build.run import build_run

    with lake.scratch() as scratch:
        manifest, files = build_run(lake, series, options, scratch)
        publish(lake, manifest, files)
    return manifest
