"""The content-addressed archive of source files. Runs read it, and never the original."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

from catalog_layout.lake import Lake
from hospital_lakehouse.errors import HospitalError, UnreadableFileError
from hospital_lakehouse.intake.record import (
    ArchivedFile,
    Offer,
    PublisherRecord,
    SuppliedFile,
    archive_key,
    changing_record,
    read_record,
    require_distinct_ids,
    similar_ids,
)
from hospital_lakehouse.readers.limits import MAX_FILE_BYTES
from source_files.digests import read_sha256, stream_sha256
from source_files.download.credentials import without_credentials


def admit(lake: Lake, path: Path, publisher_id: str, *, repair: bool = False) -> ArchivedFile:
    """Archive the file, unless it is there already."""
    size, known = _checked_status(path).st_size, read_record(lake, publisher_id)
    # A file of a size that was seen before is probably a repeat, which need not be copied.
    if not repair and any(file.archived.size_bytes == size for file in known.files.values()):
        digest = read_sha256(path)
        if is_archived(lake, known, digest):
            return known.files[digest].archived
    with lake.scratch() as scratch:
        snapshot = scratch / "snapshot"
        digest = _take_snapshot(path, snapshot)
        with changing_record(lake, publisher_id) as record:
            return admit_snapshot(lake, record, snapshot, digest, path.name, repair=repair)


def admit_snapshot(
    lake: Lake, record: PublisherRecord, snapshot: Path, digest: str, name: str, *, repair: bool
) -> ArchivedFile:
    """Archive a scratch file that was hashed as it was written. It is linked, and not copied.

    `name` is what messages will call it.
    """
    publisher_id, is_first = record.publisher_id, not record.files
    if is_first:
        require_distinct_ids([publisher_id], similar_ids(lake, [publisher_id]))
    if repair or not is_archived(lake, record, digest):
        lake.storage.publish([(snapshot, archive_key(digest))])
    if is_first:  # A retry then finds the file, even if its load never began.
        record.offer = Offer(digest)
    name = name.encode(errors="replace").decode()
    new = ArchivedFile(publisher_id, digest, name, snapshot.stat().st_size, datetime.now(UTC))
    return record.files.setdefault(digest, SuppliedFile(new)).archived


def is_archived(lake: Lake, record: PublisherRecord, digest: str) -> bool:
    return digest in record.files and lake.storage.size(archive_key(digest)) is not None


def find_archived(lake: Lake, publisher_id: str, source_file_id: str) -> ArchivedFile:
    return read_record(lake, publisher_id).supplied(source_file_id).archived


def _take_snapshot(path: Path, snapshot: Path) -> str:
    """Copy the file and return the copy's digest, which a second reading must confirm."""
    before = _checked_status(path)
    if before.st_size > (free := shutil.disk_usage(snapshot.parent).free):
        raise HospitalError(
            f"{path.name} needs {before.st_size:,} bytes of free disk in {snapshot.parent.parent}, "
            f"which has {free:,}."
        )
    with ThreadPoolExecutor(1) as pool, path.open("rb") as source, snapshot.open("wb") as copy:
        second_reading = pool.submit(read_sha256, path)
        digest = stream_sha256(source, copy.write)
    after = _checked_status(path)
    was_written = (after.st_size, after.st_ctime_ns) != (before.st_size, before.st_ctime_ns)
    if was_written or second_reading.result() != digest:
        raise UnreadableFileError(
            f"{path.name} changed while it was being read. Load it again once it is complete."
        )
    return digest


def _checked_status(path: Path) -> os.stat_result:
    if not path.is_file():
        problem = "is not a regular file" if path.exists() else "does not exist"
        raise UnreadableFileError(f"{without_credentials(str(path))} {problem}.")
    if not os.access(path, os.R_OK):
        raise UnreadableFileError(f"{path} cannot be read by the user who runs civiclake.")
    status = path.stat()
    if status.st_size > MAX_FILE_BYTES:
        raise UnreadableFileError(f"{path} is over the limit of {MAX_FILE_BYTES >> 30} GB.")
    return status
