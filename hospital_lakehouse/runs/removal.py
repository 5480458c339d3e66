"""Take a publisher, or one of its files, out of the lake.

Each step can be repeated, and the audit names all that is removed before anything goes, so the same
command finishes a removal that was interrupted.
"""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from catalog_layout.lake import Lake
from hospital_lakehouse.errors import REFUSALS, HospitalError
from hospital_lakehouse.intake.record import (
    ArchivedFile,
    Offer,
    PublisherRecord,
    archive_key,
    changing_record,
    digests_starting,
    read_record,
    record_stamps,
    save_record,
)
from hospital_lakehouse.runs.catalog import Run, current, registered_runs
from hospital_lakehouse.runs.incoming import first_copy, unpacked_sha256
from hospital_lakehouse.runs.publication import remove_runs, settled_runs, unregistered_runs
from hospital_lakehouse.runs.retention import Removal, audit_records, record_removal
from source_files.digests import read_sha256


class Source(msgspec.Struct):
    """The archived copy of a file that is removed."""

    source_file_id: str
    shared_with: list[str] = []
    """Other publishers that supplied the same bytes, for whom it must stay."""


def remove(lake: Lake, publisher_id: str, file: str | None = None, *, apply: bool) -> list[Removal]:
    """One entry for each run, and for each file that has none. Without `apply`, nothing changes.

    `file` is a file's name, the start of its digest or of a run's id, or the path of a copy.
    """
    if not apply:
        registered = registered_runs(lake.catalog, [publisher_id])
        return list(_plan(*_find(lake, read_record(lake, publisher_id), registered, file), "due"))
    with changing_record(lake, publisher_id) as record:
        registered = settled_runs(lake, publisher_id)
        files, runs = _find(lake, record, registered, file)
        plan = _plan(files, runs, "removed")
        for removal, made_at in plan.items():
            # A file that is marked and has no run is in the audit from an earlier try.
            if removal.run_id or not record.files[removal.source_file_id].removed:
                record_removal(lake, removal, made_at)
        _mark_removed(record, files, runs, [run for run in registered if run not in runs])
        save_record(lake, record)
        remove_runs(lake, publisher_id, runs)
        if file is None:
            record.files, record.urls = {}, {}
    return list(plan)


def archived_sources(lake: Lake, publisher_id: str, file: str | None = None) -> list[Source]:
    """What the archive holds of the file in any packing, or of all the publisher's files.

    It includes those of a publisher that has been removed.
    """
    record, runs = read_record(lake, publisher_id), registered_runs(lake.catalog, [publisher_id])
    if file is None:
        audited = (each.source_file_id for each in audit_records(lake, publisher_id))
        digests = {*record.files, *audited}
    else:
        chosen = _chosen(lake, record, runs, file)
        files = record.files.items()
        digests = {key for key, f in files if first_copy(lake, record, runs, f.archived) == chosen}
    present = (digest for digest in sorted(digests) if lake.storage.size(archive_key(digest)))
    sources = {digest: Source(digest) for digest in present}
    for other in sorted(record_stamps(lake).keys() - {publisher_id}) if sources else ():
        for digest, supplied in read_record(lake, other).files.items():
            if digest in sources and not supplied.removed:
                sources[digest].shared_with.append(other)
    return list(sources.values())


def delete_sources(lake: Lake, sources: list[Source]) -> None:
    unshared = (each for each in sources if not each.shared_with)
    lake.storage.delete(archive_key(each.source_file_id) for each in unshared)


def _find(
    lake: Lake, record: PublisherRecord, registered: list[Run], file: str | None
) -> tuple[list[ArchivedFile], list[Run]]:
    """The files that are to go, and their runs."""
    runs = [*registered, *unregistered_runs(lake, record.publisher_id, registered)]
    runs.sort(key=lambda run: (run.recency, run.built_at))
    if file is None:
        return [each.archived for each in record.files.values()], runs
    chosen = _chosen(lake, record, runs, file)
    return [chosen], [run for run in runs if run.source_file_id == chosen.source_file_id]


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
    # With another file current, one that was held or taken for another hospital's may now load.
    for file in record.files.values():
        file.refusal = file.refusal and replace(file.refusal, terms="")
    shown = current(remaining).get(record.publisher_id)
    record.refused = record.refused if record.refusal else None
    to_retry = record.refused or (shown and shown.source_file_id)
    if not to_retry or to_retry not in record.files:
        record.offer = None
    elif not record.offer or record.offer.source_file_id != to_retry:
        record.offer = Offer(to_retry)


def _chosen(lake: Lake, record: PublisherRecord, runs: list[Run], file: str) -> ArchivedFile:
    """The one file that the user means. A digest or a copy counts before a name."""
    files = [each.archived for each in record.files.values()]
    # Each id by which a file may be given, and that file's digest.
    digests = {each.source_file_id: each.source_file_id for each in files}
    audited = audit_records(lake, record.publisher_id)
    digests |= {each.run_id: each.source_file_id for each in audited if each.run_id}
    digests |= {run.run_id: run.source_file_id for run in runs}
    prefixes = [file]
    if Path(file).is_file():
        digests |= {run.content_sha256: run.source_file_id for run in runs}
        prefixes = [read_sha256(Path(file))]
        with suppress(*REFUSALS):  # A file that cannot be read may still be in the archive.
            prefixes.append(unpacked_sha256(Path(file), file))
    meant = {digests[key] for prefix in prefixes for key in digests_starting(prefix, digests)}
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
