"""The content-addressed archive of source files. Runs read it, and never the original."""

import hashlib
import re
import shutil
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from catalog_layout.errors import MissingFileError
from catalog_layout.lake import Lake
from hospital_lakehouse.errors import HospitalError, UnreadableFileError
from hospital_lakehouse.limits import MAX_FILE_BYTES

FOLDER = "hospital/input-raw"

_PUBLISHER = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")


class Admission(msgspec.Struct, frozen=True):
    """The first time that a publisher supplied some bytes."""

    publisher_id: str
    source_file_id: str
    name: str
    size_bytes: int
    admitted_at: datetime

    @property
    def archive_key(self) -> str:
        return _archive_key(self.source_file_id)


def admit(
    lake: Lake, path: Path, publisher_id: str, name: str = "", *, repair: bool = False
) -> Admission:
    """Archive the file, unless it is there already. `name` is what messages will call it."""
    checked_publisher(publisher_id)
    name = (name or path.name).encode(errors="replace").decode()
    size = _checked_size(path)
    digest = sha256_of(path)
    if repair or lake.storage.size(_archive_key(digest)) is None:
        with lake.scratch() as scratch:
            snapshot = Path(shutil.copyfile(path, scratch / "snapshot"))
            if sha256_of(snapshot) != digest or snapshot.stat().st_size != size:
                raise UnreadableFileError(
                    f"{name} changed while it was being read. Load it again once it is complete."
                )
            lake.storage.publish([(snapshot, _archive_key(digest))])
    key = _admission_key(publisher_id, digest)
    if lake.storage.size(key) is None:
        admission = Admission(publisher_id, digest, name, size, datetime.now(UTC))
        lake.storage.create(key, msgspec.json.encode(admission))
    return find_admission(lake, publisher_id, digest)


def find_admission(lake: Lake, publisher_id: str, source_file_id: str) -> Admission:
    key = _admission_key(checked_publisher(publisher_id), source_file_id)
    try:
        return msgspec.json.decode(lake.storage.read(key), type=Admission)
    except MissingFileError:
        raise HospitalError(f"{publisher_id} has supplied no file {source_file_id}.") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise HospitalError(
            f"{lake.storage.uri(key)} is damaged ({error}). Delete it and load the file again."
        ) from error


def admissions(lake: Lake, publisher_id: str) -> list[Admission]:
    """Every file that the publisher has supplied, refused ones too, oldest first."""
    stored = lake.storage.list(f"{FOLDER}/admissions/{checked_publisher(publisher_id)}")
    found = (find_admission(lake, publisher_id, Path(file.key).stem) for file in stored)
    return sorted(found, key=lambda admission: admission.admitted_at)


def checked_publisher(publisher_id: str) -> str:
    if not _PUBLISHER.fullmatch(publisher_id):
        raise HospitalError(
            f"{publisher_id!r} cannot be a publisher's id. Use up to 100 letters, digits, "
            "hyphens, underscores and dots, starting with a letter or a digit."
        )
    return publisher_id


def sha256_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _checked_size(path: Path) -> int:
    if not path.is_file():
        problem = "is not a regular file" if path.exists() else "does not exist"
        raise UnreadableFileError(f"{path} {problem}.")
    size = path.stat().st_size
    if size > MAX_FILE_BYTES:
        raise UnreadableFileError(f"{path} is over the limit of {MAX_FILE_BYTES >> 30} GB.")
    return size


def _archive_key(digest: str) -> str:
    return f"{FOLDER}/sources/{digest[:2]}/{digest}"


def _admission_key(publisher_id: str, digest: str) -> str:
    return f"{FOLDER}/admissions/{publisher_id}/{digest}.json"
