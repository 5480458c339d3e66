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
from hospital_lakehouse.intake import archive
from hospital_lakehouse.intake.archive import ArchivedFile
from hospital_lakehouse.runs import attempts, outbox
from hospital_lakehouse.runs.catalog import Run, current, registered_runs
from hospital_lakehouse.runs.incoming import content_sha256, first_copy, unpacked_sha256
from hospital_lakehouse.runs.publication import publisher_lock, remove_run, unregistered_runs
from hospital_lakehouse.runs.retention import Removal, record_removal
from source_files.digests import read_sha256

SHORTEST_DIGEST = 8


def remove(lake: Lake, publisher_id: str, file: str | None = None, *, apply: bool) -> list[Removal]:
    """One entry for each run, and for each file that has none. Without `apply`, nothing changes.

    `file` is a file's name, the start of its digest or of a run's id, or the path of a copy.
    """
    with publisher_lock(lake, publisher_id):
        files = archive.archived_files(lake, publisher_id)
        runs = registered_runs(lake.catalog, [publisher_id])
        runs += [run for run, _ in unregistered_runs(lake, publisher_id, runs)]
        if file is not None:
            files = [_chosen(lake, publisher_id, file, files, runs)]
            runs = [run for run in runs if run.source_file_id == files[0].source_file_id]
        # What readers see goes last, so that no older file shows in the meantime.
        runs.sort(key=lambda run: (run.recency, run.built_at))
        plan = _plan(files, runs, "removed" if apply else "due")
        if not apply:
            return list(plan)
        for removal, made_at in plan.items():
            record_removal(lake, removal, made_at)
        if file is None:
            _remove_publisher(lake, publisher_id, runs)
        else:
            _remove_file(lake, files[0], runs)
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
            archive_key=archive.archive_key(subject.source_file_id),
            decided_at=datetime.now(UTC),
            status=status,
        )

    loaded = {run.source_file_id for run in runs}
    unloaded = [each for each in files if each.source_file_id not in loaded]
    plan = {removal(run, run.run_id): run.built_at for run in runs}
    return plan | {removal(each, None): each.admitted_at for each in unloaded}


def _remove_publisher(lake: Lake, publisher_id: str, runs: list[Run]) -> None:
    for run in runs:
        remove_run(lake, run)
    attempts.forget_attempts(lake, publisher_id)
    archive.forget_publisher(lake, publisher_id)


def _remove_file(lake: Lake, archived: ArchivedFile, runs: list[Run]) -> None:
    publisher_id = archived.publisher_id
    attempts.withdraw(lake, archived, content_sha256(lake, runs[-1]) if runs else None)
    for run in runs:
        remove_run(lake, run)
    remaining = current(registered_runs(lake.catalog, [publisher_id])).get(publisher_id)
    if remaining and not attempts.standing_refusal(lake, publisher_id):
        # Or a retry would go back to some earlier file that was refused.
        shown = archive.find_archived(lake, publisher_id, remaining.source_file_id)
        attempts.record_attempt(lake, attempts.Attempt(shown))


def _chosen(
    lake: Lake, publisher_id: str, file: str, files: list[ArchivedFile], runs: list[Run]
) -> ArchivedFile:
    """The one file that the user means. A digest or a copy counts before a name."""
    # Each id by which a file may be given, and that file's digest.
    digests = {each.source_file_id: each.source_file_id for each in files}
    digests |= {run.run_id: run.source_file_id for run in runs}
    prefixes = [file] if len(file) >= SHORTEST_DIGEST else []
    if Path(file).is_file():
        digests |= {content_sha256(lake, run): run.source_file_id for run in runs}
        prefixes = [read_sha256(Path(file))]
        with suppress(*REFUSALS):  # A file that cannot be read may still be in the archive.
            prefixes.append(unpacked_sha256(Path(file), file))
    meant = {digest for key, digest in digests.items() if key.startswith(tuple(prefixes))}
    named = [each for each in files if each.source_file_id in meant]
    named = named or [each for each in files if each.name == file]
    found = list(dict.fromkeys(first_copy(lake, each) for each in named))
    if len(found) == 1:
        return found[0]
    listed = "".join(
        f"\n  {each.source_file_id[:12]}  {each.admitted_at:%Y-%m-%d %H:%M}  {each.name}"
        for each in found or files
    )
    raise HospitalError(
        f"{publisher_id} has {'several files called' if found else 'no file'} {file}."
        + (listed and f" Give --file one of these digests:{listed}")
    )
