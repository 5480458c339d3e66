"""The main path: admit a file, reuse its run or build one, check it, and publish it."""

from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from catalog_layout.lake import Lake
from hospital_lakehouse.errors import REFUSALS, DamagedRunError, HospitalError, OutOfMemoryError
from hospital_lakehouse.intake.archive import admit
from hospital_lakehouse.intake.record import (
    ArchivedFile,
    SuppliedFile,
    changing_record,
    read_record,
)
from hospital_lakehouse.options import EngineSettings, LoadOptions
from hospital_lakehouse.runs.catalog import current, history
from hospital_lakehouse.runs.incoming import IncomingFile, first_copy
from hospital_lakehouse.runs.manifest import Manifest
from hospital_lakehouse.runs.offers import recorded_offer
from hospital_lakehouse.runs.publication import finalize, publish, settled_runs
from hospital_lakehouse.runs.verification import read_manifest, verified_source, verify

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
    archived = admit(lake, path, publisher_id, repair=options.repair)
    return load(lake, archived, options)


def load(lake: Lake, archived: ArchivedFile, options: LoadOptions = DEFAULTS) -> LoadResult:
    """Load a file that is in the archive, and record that it was offered and how that ended."""
    with changing_record(lake, archived.publisher_id) as record:
        runs = settled_runs(lake, archived.publisher_id)
        archived = first_copy(lake, record, runs, archived, to_load=True)
        incoming = IncomingFile(lake, runs, archived, options)
        with recorded_offer(record, incoming):
            return _load(incoming)


def _load(incoming: IncomingFile) -> LoadResult:
    with ExitStack() as until_published:
        reused = _reuse(incoming)
        manifest, files = (reused, {}) if reused else _build(incoming, until_published)
        incoming.check(manifest)
        if not reused:
            publish(incoming.lake, manifest, files)
    run = manifest.run
    newest = current([*incoming.runs, run])[run.publisher_id]
    return LoadResult(manifest, reused is not None, newest.source_file_id == run.source_file_id)


def _reuse(incoming: IncomingFile) -> Manifest | None:
    if not (run := incoming.reusable_run()):
        return None
    try:
        stored = verify(incoming.lake, run)
    except DamagedRunError:
        if incoming.options.repair:
            return None
        raise
    finalize(incoming.lake, run, stored)
    return stored.manifest


def _build(incoming: IncomingFile, keep: ExitStack) -> tuple[Manifest, dict[str, Path]]:
    """The manifest and the Parquet files, whose scratch folder lasts as long as `keep`."""
    # DuckDB and Arrow take longer to import than a reuse takes to verify.
    from hospital_lakehouse.build.run import build_run

    def attempt(engine: EngineSettings) -> tuple[Manifest, dict[str, Path]]:
        scratch = keep.enter_context(incoming.lake.scratch())
        try:
            with verified_source(incoming.lake, incoming.archived, scratch) as path:
                return build_run(path, incoming, engine, scratch)
        except OSError as error:
            raise HospitalError(
                f"{incoming.archived.name} could not be built in {scratch.parent}, so nothing "
                f"was published: {error.strerror or error}"
            ) from error

    *tighter, roomiest = incoming.options.engine.attempts()
    for engine in tighter:
        with suppress(OutOfMemoryError):
            return attempt(engine)
        keep.close()
    return attempt(roomiest)


def rebuild(lake: Lake, publisher_id: str, options: LoadOptions = DEFAULTS) -> list[LoadResult]:
    """Build again, from the archive, each of a publisher's files that is outdated or damaged."""
    results, refusals = [], []
    with changing_record(lake, publisher_id) as record:
        for run in history(settled_runs(lake, publisher_id)):
            encoding = options.encoding or run.stated_encoding
            as_loaded = replace(options, as_of=run.as_of, encoding=encoding, repair=True)
            try:
                if run.source_file_id not in record.files:  # The record was lost.
                    archived = read_manifest(lake, run).manifest.archived
                    record.files[run.source_file_id] = SuppliedFile(archived)
                archived = record.files[run.source_file_id].archived
                runs = settled_runs(lake, publisher_id)
                results.append(_load(IncomingFile(lake, runs, archived, as_loaded)))
            except REFUSALS as error:  # An old file that fails must not hold up the newer.
                refusals.append(error)
    if refusals:
        raise refusals[-1]
    return results


def refresh(lake: Lake, publisher_id: str, options: LoadOptions = DEFAULTS) -> list[LoadResult]:
    """Rebuild what needs it, then try the last file offered again, unless it has loaded."""
    results = rebuild(lake, publisher_id, options)
    record = read_record(lake, publisher_id)
    loaded = {result.manifest.run.source_file_id for result in results}
    if (offer := record.offer) and (offer.source_file_id not in loaded or record.refusal):
        as_offered = replace(options, replaces=offer.replaces, restores=offer.restores)
        results.append(load(lake, record.files[offer.source_file_id].archived, as_offered))
    return results
