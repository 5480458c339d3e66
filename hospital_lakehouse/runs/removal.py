"""Take a publisher, or one of its files, out of the lake. The archived sources stay.

Each step can be repeated, and what names the files goes last, so the same command finishes a
removal that was interrupted.
"""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from catalog_layout.lake import Lake
from hospital_lakehouse.errors import REFUSALS, HospitalError
from hospital_lakehouse.intake.record import (
    ArchivedFile,
    Offer,
    PublisherRecord,
    archive_key,
    changing_record,
    save_record,
)
from hospital_lakehouse.runs import outbox
from hospital_lakehouse.runs.catalog import Run, current, registered_runs
from hospital_lakehouse.runs.incoming import first_copy, unpacked_sha256
from hospital_lakehouse.runs.publication import remove_runs, settled_runs, unregistered_runs
from hospital_lakehouse.runs.retention import Removal, record_removal
from source_files.digests import read_sha256

SHORTEST_DIGEST = 8


def remove(lake: Lake, publisher_id: str, file: str | None = None, *, apply: bool) -> list[Removal]:
    """One entry for each run, and for each file that has none. Without `apply`, nothing changes.

    `file` is a file's name, the start of its digest or of a run's id, or the path of a copy.
    """
    with changing_record(lake, publisher_id) as record:
        registered = (
            settled_runs(lake, publisher_id)
            if apply
            else registered_runs(lake.catalog, [publisher_id])
        )
        runs = [*registered, *unregistered_runs(lake, publisher_id, registered)]
        files = [each.archived for each in record.files.values()]
        if file is not None:
            files = [_chosen(lake, record, runs, file)]
            runs = [run for run in runs if run.source_file_id == files[0].source_file_id]
        runs.sort(key=lambda run: (run.recency, run.built_at))
        plan = _plan(files, runs, "removed" if apply else "due")
        if not apply:
            return list(plan)
        for removal, made_at in plan.items():
            # A file that is marked and has no run is in the audit from an earlier try.
            if removal.run_id or not record.files[removal.source_file_id].removed:
                record_removal(lake, removal, made_at)
        _mark_removed(record, files, runs, [run for run in registered if run not in runs])
        save_record(lake, record)
        remove_runs(lake, publisher_id, runs)
        if file is None:
            record.files, record.urls = {}, {}
    outbox.notify(lake, publisher_id)
    return list(plan)


def _plan(
    files: list[ArchivedFile], runs: list[Run], status: Literal["due", "removed"]
) -> dict[Removal, datetime]:
    """Each removal, and when its run or file was made."""
    names = {each.source_file_id: each.name for each in files}

    def removal(subject: Run | ArchivedFile, run_id: str | None) -> Removal:
        return Removal(
            publisher_id=subject.publisher_id,
            run_id=run_id,
            source_file_id=subject.source_file_id,
            file=names.get(subject.source_file_id),
            archive_key=archive_key(subject.source_file_id),
            decided_at=datetime.now(UTC),
            status=status,
        )

    loaded = {run.source_file_id for run in runs}
    unloaded = [each for each in files if each.source_file_id not in loaded]
    plan = {removal(run, run.run_id): run.built_at for run in runs}
    return plan | {removal(each, None): each.admitted_at for each in unloaded}


def _mark_removed(
    record: PublisherRecord, files: list[ArchivedFile], runs: list[Run], remaining: list[Run]
) -> None:
    """From now on, no schedule or retry loads these files. The user still can."""
    contents = {run.source_file_id: run.content_sha256 for run in runs}
    for digest in (each.source_file_id for each in files):
        file = record.files[digest]
        file.removed, file.refusal = contents.get(digest) or file.removed or digest, None
    if not record.refusal:
        shown = current(remaining).get(record.publisher_id)
        record.offer, record.refused = Offer(shown.source_file_id) if shown else None, None
    elif record.refused:
        record.offer = record.offer if record.offered not in files else Offer(record.refused)


def _chosen(lake: Lake, record: PublisherRecord, runs: list[Run], file: str) -> ArchivedFile:
    """The one file that the user means. A digest or a copy counts before a name."""
    files = [each.archived for each in record.files.values()]
    # Each id by which a file may be given, and that file's digest.
    digests = {each.source_file_id: each.source_file_id for each in files}
    digests |= {run.run_id: run.source_file_id for run in runs}
    prefixes = [file] if len(file) >= SHORTEST_DIGEST else []
    if Path(file).is_file():
        digests |= {run.content_sha256: run.source_file_id for run in runs}
        prefixes = [read_sha256(Path(file))]
        with suppress(*REFUSALS):  # A file that cannot be read may still be in the archive.
            prefixes.append(unpacked_sha256(Path(file), file))
    meant = {digest for key, digest in digests.items() if key.startswith(tuple(prefixes))}
    named = [each for each in files if each.source_file_id in meant]
    named = named or [each for each in files if each.name == file]
    found = list(dict.fromkeys(first_copy(lake, record, runs, each) for each in named))
    if len(found) == 1:
        return found[0]
    listed = "".join(
        f"\n  {each.source_file_id[:12]}  {each.admitted_at:%Y-%m-%d %H:%M}  {each.name}"
        for each in found or files
    )
    raise HospitalError(
        f"{record.publisher_id} has {'several files called' if found else 'no file'} {file}."
        + (listed and f" Give --file one of these digests:{listed}")
    )
