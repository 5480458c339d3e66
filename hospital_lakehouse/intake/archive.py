"""The content-addressed archive of source files. Runs read it, and never the original."""

import os
import shutil
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from catalog_layout.errors import MissingFileError
from catalog_layout.lake import Lake
from catalog_layout.storage.versioned import read_record
from hospital_lakehouse.errors import HospitalError, UnreadableFileError
from hospital_lakehouse.intake.publishers import checked_publisher
from hospital_lakehouse.readers.limits import MAX_FILE_BYTES
from source_files.digests import read_sha256, stream_sha256
from source_files.download.credentials import with_public_links, without_credentials

FOLDER = "hospital/input-raw"
URL_STATES = "hospital/urls"
RECORD_FORMAT = 1
_RECORDS = f"{FOLDER}/admissions"


class ArchivedFile(msgspec.Struct, frozen=True):
    """The record of a file in the archive: which publisher supplied it, and when it first did."""

    publisher_id: str
    source_file_id: str
    name: str
    size_bytes: int
    admitted_at: datetime
    format: int = RECORD_FORMAT

    def __post_init__(self) -> None:
        # Release 0.1.0 stored a URL whole. Its secret must not be shown, or copied to a new run.
        msgspec.structs.force_setattr(self, "name", with_public_links(self.name))

    @property
    def archive_key(self) -> str:
        return archive_key(self.source_file_id)


def admit(lake: Lake, path: Path, publisher_id: str, *, repair: bool = False) -> ArchivedFile:
    """Archive the file, unless it is there already."""
    if not repair and find_lookalike(lake, path, publisher_id):
        digest = read_sha256(path)
        if is_archived(lake, publisher_id, digest):
            return find_archived(lake, publisher_id, digest)
    with lake.scratch() as scratch:
        snapshot = scratch / "snapshot"
        digest = _take_snapshot(path, snapshot)
        return admit_snapshot(lake, snapshot, digest, publisher_id, path.name, repair=repair)


def admit_snapshot(
    lake: Lake, snapshot: Path, digest: str, publisher_id: str, name: str, *, repair: bool = False
) -> ArchivedFile:
    """Archive a scratch file that was hashed as it was written. It is linked, and not copied.

    `name` is what messages will call it.
    """
    if not has_files(lake, publisher_id):
        require_distinct_ids([publisher_id], similar_ids(lake, [publisher_id]))
    if repair or not is_archived(lake, publisher_id, digest):
        lake.storage.publish([(snapshot, archive_key(digest))])
        name = name.encode(errors="replace").decode()
        first = ArchivedFile(publisher_id, digest, name, snapshot.stat().st_size, datetime.now(UTC))
        lake.storage.create(_record_key(publisher_id, digest), msgspec.json.encode(first))
    return find_archived(lake, publisher_id, digest)


def is_archived(lake: Lake, publisher_id: str, source_file_id: str) -> bool:
    keys = (_record_key(publisher_id, source_file_id), archive_key(source_file_id))
    return all(lake.storage.size(key) is not None for key in keys)


def find_archived(lake: Lake, publisher_id: str, source_file_id: str) -> ArchivedFile:
    key = _record_key(publisher_id, source_file_id)
    try:
        return read_record(lake.storage, key, ArchivedFile, RECORD_FORMAT)
    except MissingFileError:
        raise HospitalError(f"{publisher_id} has supplied no file {source_file_id}.") from None
    except ValueError as error:
        raise HospitalError(
            f"{lake.storage.uri(key)} is damaged ({error}). Delete it and load the file again."
        ) from error


def find_lookalike(lake: Lake, path: Path, publisher_id: str) -> ArchivedFile | None:
    """The publisher's latest file of the same size: a guess at `path`, without reading it."""
    size = _checked_status(path).st_size
    stored = lake.storage.list(_records_folder(publisher_id))
    for file in sorted(stored, key=lambda file: -file.modified):
        digest = Path(file.key).stem
        if lake.storage.size(archive_key(digest)) == size:
            return find_archived(lake, publisher_id, digest)
    return None


def archived_files(lake: Lake, publisher_id: str) -> list[ArchivedFile]:
    """Every file that the publisher has supplied, refused ones too, oldest first."""
    stored = lake.storage.list(_records_folder(publisher_id))
    found = (find_archived(lake, publisher_id, Path(file.key).stem) for file in stored)
    return sorted(found, key=lambda archived: archived.admitted_at)


def has_files(lake: Lake, publisher_id: str) -> bool:
    return any(lake.storage.list(_records_folder(publisher_id)))


def similar_ids(lake: Lake, wanted: Iterable[str]) -> set[str]:
    """The publishers that have supplied a file, and have one of these ids in any case."""
    folded, names = set(map(str.lower, wanted)), lake.storage.folders(_RECORDS)
    return {name for name in names if name.lower() in folded and has_files(lake, name)}


def require_distinct_ids(wanted: Iterable[str], known: Collection[str]) -> None:
    """Ids that differ only in case would be one folder on some disks, and one name to a reader."""
    spellings = {publisher_id.lower(): publisher_id for publisher_id in known}
    for publisher_id in wanted:
        taken = spellings.setdefault(publisher_id.lower(), publisher_id)
        if taken != publisher_id and publisher_id not in known:
            raise HospitalError(
                f"{publisher_id} differs from the publisher {taken} only in case. Use {taken}, or "
                "another id."
            )


def redact_records(lake: Lake, publisher_id: str, *other_folders: str) -> None:
    """Take the secrets out of the URLs that release 0.1.0 recorded for the publisher."""
    folders = (_records_folder(publisher_id), f"{URL_STATES}/{publisher_id}", *other_folders)
    for key in [file.key for folder in folders for file in lake.storage.list(folder) if file.size]:
        with suppress(MissingFileError, UnicodeDecodeError):
            record = lake.storage.read(key).decode()
            if (public := with_public_links(record)) != record:
                lake.storage.write(key, public.encode())


def forget_publisher(lake: Lake, publisher_id: str) -> None:
    """Delete the records of what it has supplied, and from where. The sources themselves stay."""
    for folder in (f"{URL_STATES}/{publisher_id}", _records_folder(publisher_id)):
        lake.storage.delete([file.key for file in lake.storage.list(folder)])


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
    status = path.stat()
    if status.st_size > MAX_FILE_BYTES:
        raise UnreadableFileError(f"{path} is over the limit of {MAX_FILE_BYTES >> 30} GB.")
    return status


def archive_key(digest: str) -> str:
    return f"{FOLDER}/sources/{digest[:2]}/{digest}"


def _records_folder(publisher_id: str) -> str:
    return f"{_RECORDS}/{checked_publisher(publisher_id)}"


def _record_key(publisher_id: str, digest: str) -> str:
    return f"{_records_folder(publisher_id)}/{digest}.json"
