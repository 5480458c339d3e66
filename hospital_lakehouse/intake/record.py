"""The publisher's record: the files it has supplied, what became of them, and its URLs.

It holds all that is stored about a publisher besides its runs, so the command line and Dagster
give the same answers. Writers hold the publisher's lock, and readers need none.
"""

import hashlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import datetime
from typing import Self

import msgspec

from catalog_layout.errors import CatalogError, MissingFileError
from catalog_layout.lake import Lake
from catalog_layout.storage.interface import StoredFile
from catalog_layout.storage.versioned import require_known_format
from hospital_lakehouse.errors import (
    BrokenInvariantError,
    ContractError,
    DamagedRecordError,
    HospitalError,
)
from hospital_lakehouse.intake.publishers import checked_publisher
from source_files.download.credentials import unsigned, without_credentials
from source_files.download.request import Validators

FOLDER = "hospital/publishers"
RECORD_FORMAT = 1
SHORTEST_DIGEST = 8


class ArchivedFile(msgspec.Struct, frozen=True):
    """A file in the archive: which publisher supplied it, and when it first did."""

    publisher_id: str
    source_file_id: str
    name: str
    size_bytes: int
    admitted_at: datetime

    @property
    def archive_key(self) -> str:
        return archive_key(self.source_file_id)


class Refusal(msgspec.Struct, frozen=True):
    """Why a file did not load."""

    message: str
    rows: list[dict[str, str]] = []
    """Some offending rows. Each names its `model` and `contract`."""
    terms: str = ""
    """The options that were tried, if the file is at fault and would fail under them again."""

    @classmethod
    def of(cls, error: Exception, terms: str = "") -> Self:
        rows = error.rows if isinstance(error, ContractError) else ()
        if isinstance(error, BrokenInvariantError):
            broken = {"model": error.model, "contract": error.contract}
            rows = [broken | {"row": row} for row in rows or [{}]]
        as_text = [{name: str(cell) for name, cell in row.items()} for row in rows]
        return cls(str(error), as_text, terms)


class SuppliedFile(msgspec.Struct, omit_defaults=True):
    archived: ArchivedFile
    refusal: Refusal | None = None
    """Kept after a later file has loaded, so that a URL's file is not tried again each night."""
    removed: str | None = None
    """Once the user has removed it, the digest of its unpacked content. No schedule loads it."""
    unfinished_loads: int = 0
    """Loads that began and never ended, as when the process ran out of memory."""


class Offer(msgspec.Struct, frozen=True, omit_defaults=True):
    """A load that was asked for, with the options that a retry must repeat."""

    source_file_id: str
    replaces: bool = False
    restores: bool = False


class Copy(msgspec.Struct, omit_defaults=True):
    """The file that a URL last gave, which is in the archive."""

    source_file_id: str
    validators: Validators
    has_returned: bool = False
    """The URL went back to this file, which has yet to be made current again."""


class UrlState(msgspec.Struct, omit_defaults=True):
    """With neither a `copy` nor a `failure`, the URL has never been asked."""

    url: str
    """Without its secrets. It differs from the recorded URL once the site's index lists another."""
    copy: Copy | None = None
    failure: str | None = None
    """Why the latest request gave no price file."""
    location: str | None = None
    """The name under which the site's index last listed the link."""
    index_failure: str | None = None
    """Why that index could not be read, which means that the link may be out of date."""


class PublisherRecord(msgspec.Struct):
    publisher_id: str
    files: dict[str, SuppliedFile] = {}
    """By `source_file_id`, in order of arrival. Refused and removed files are among them."""
    offer: Offer | None = None
    """The load that was last asked for."""
    refused: str | None = None
    """The file whose refusal stands: no newer file has loaded since, and it was not removed."""
    urls: dict[str, UrlState] = {}
    format: int = RECORD_FORMAT

    @property
    def offered(self) -> ArchivedFile | None:
        return self.files[self.offer.source_file_id].archived if self.offer else None

    @property
    def refusal(self) -> Refusal | None:
        return self.refusal_of(self.refused) if self.refused else None

    def refusal_of(self, source_file_id: str) -> Refusal | None:
        return self.files[source_file_id].refusal if source_file_id in self.files else None

    def supplied(self, source_file_id: str) -> SuppliedFile:
        if source_file_id not in self.files:
            raise HospitalError(f"{self.publisher_id} has supplied no file {source_file_id}.")
        return self.files[source_file_id]

    def url_state(self, url: str) -> UrlState:
        return self.urls.get(url_key(url)) or UrlState(without_credentials(url))


def publisher_lock(
    lake: Lake, publisher_id: str, *, writing: bool = True
) -> AbstractContextManager[None]:
    """Writers of one publisher take turns. Those of different publishers run side by side."""
    return (lake.write_lock if writing else lake.lock)(f"hospital/{publisher_id}")


def read_record(lake: Lake, publisher_id: str) -> PublisherRecord:
    """An empty record if the publisher has none."""
    key = record_key(publisher_id)
    try:
        content = lake.storage.read(key)
        require_known_format(content, RECORD_FORMAT, lake.storage.uri(key))
        record = msgspec.json.decode(content, type=PublisherRecord)
    except MissingFileError:
        return PublisherRecord(publisher_id)
    except ValueError as error:
        raise DamagedRecordError(
            f"{lake.storage.uri(key)} is damaged ({error}). Delete it, and restore it from the "
            f"publisher's runs: civiclake hospital rebuild {publisher_id}"
        ) from error
    require_distinct_ids([publisher_id], [record.publisher_id])  # Some disks ignore case.
    return record


@contextmanager
def changing_record(lake: Lake, publisher_id: str) -> Iterator[PublisherRecord]:
    """Hold the publisher's lock, and store what was changed, even after an error."""
    with publisher_lock(lake, publisher_id):
        record = read_record(lake, publisher_id)
        try:
            yield record
        except Exception:
            with suppress(CatalogError):  # A full disk must not hide why a file was refused.
                save_record(lake, record)
            raise
        save_record(lake, record)


def save_record(lake: Lake, record: PublisherRecord) -> None:
    """Write it, unless it is unchanged. An empty record is deleted."""
    if record == read_record(lake, record.publisher_id):
        return
    if record.files or record.urls:
        lake.storage.write(record_key(record.publisher_id), msgspec.json.encode(record))
    else:
        lake.storage.delete([record_key(record.publisher_id)])


def record_stamps(lake: Lake) -> dict[str, StoredFile]:
    """The size and time of each publisher's record, from one listing."""
    stored = {file.key.removeprefix(f"{FOLDER}/"): file for file in lake.storage.list(FOLDER)}
    return {name[:-5]: file for name, file in stored.items() if name.endswith(".json")}


def similar_ids(lake: Lake, wanted: Iterable[str]) -> set[str]:
    """The publishers that have supplied a file, and have one of these ids in any case."""
    folded = set(map(str.lower, wanted))
    names = (name for name in record_stamps(lake) if name.lower() in folded)
    return {name for name in names if read_record(lake, name).files}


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


def digests_starting(text: str, digests: Iterable[str]) -> list[str]:
    """Users may shorten a digest, though not so far that a file's name could pass for one."""
    return [each for each in digests if len(text) >= SHORTEST_DIGEST and each.startswith(text)]


def record_key(publisher_id: str) -> str:
    return f"{FOLDER}/{checked_publisher(publisher_id)}.json"


def archive_key(digest: str) -> str:
    return f"hospital/input-raw/sources/{digest[:2]}/{digest}"


def url_key(url: str) -> str:
    """The same for a link that is signed anew."""
    return hashlib.sha256(unsigned(url).encode(errors="replace")).hexdigest()[:32]
