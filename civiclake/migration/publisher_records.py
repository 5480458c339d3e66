"""Gather the five kinds of file that earlier releases kept for a publisher into its one record.

Release 0.1.0 stored URLs whole, so their secrets are taken out on the way.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

import msgspec

from catalog_layout.errors import MissingFileError
from catalog_layout.lake import Lake
from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.intake.record import (
    ArchivedFile,
    Offer,
    PublisherRecord,
    Refusal,
    SuppliedFile,
    UrlState,
    read_record,
    save_record,
    url_key,
)
from source_files.download.credentials import with_public_links

ADMISSIONS = "hospital/input-raw/admissions"
REMOVED = "hospital/removed"
URLS = "hospital/urls"
OFFERS = "hospital/offers"
REFUSALS = "hospital/refusals"
NOTICES = "hospital/notices"

Keys = dict[str, list[str]]
"""A publisher's files in each of those folders, oldest first."""


def migrate(lake: Lake) -> None:
    publishers: dict[str, Keys] = defaultdict(lambda: defaultdict(list))
    for folder in (ADMISSIONS, REMOVED, URLS, OFFERS, REFUSALS, NOTICES):
        for file in sorted(lake.storage.list(folder), key=lambda file: (file.modified, file.key)):
            name, is_folder, _ = file.key.removeprefix(f"{folder}/").partition("/")
            publishers[name if is_folder else name.removesuffix(".json")][folder].append(file.key)
    for publisher_id, keys in publishers.items():
        # If there is a record, an earlier try wrote it and was killed while deleting.
        with suppress(HospitalError):  # A stray file that is named for no publisher stays.
            if read_record(lake, publisher_id) == PublisherRecord(publisher_id):
                save_record(lake, _record(lake, publisher_id, keys))
            lake.storage.delete(key for in_folder in keys.values() for key in in_folder)


def _record(lake: Lake, publisher_id: str, keys: Keys) -> PublisherRecord:
    admitted = [archived for _, _, archived in _read(lake, keys[ADMISSIONS], ArchivedFile)]
    admitted.sort(key=lambda archived: archived.admitted_at)
    files = {archived.source_file_id: SuppliedFile(archived) for archived in admitted}
    record = PublisherRecord(publisher_id, files)
    for key in keys[REMOVED]:
        if file := files.get(PurePosixPath(key).name):
            file.removed = lake.storage.read(key).decode()
    _add_urls(lake, record, keys[URLS])
    _add_last_load(lake, record, keys)
    return record


def _add_urls(lake: Lake, record: PublisherRecord, keys: list[str]) -> None:
    for key, fields, state in _read(lake, keys, UrlState):
        # Release 0.1.0 named the file after the whole URL, which the file holds too.
        name, whole = PurePosixPath(key).stem, msgspec.json.decode(lake.storage.read(key))["url"]
        is_whole = hashlib.sha256(whole.encode(errors="replace")).hexdigest().startswith(name)
        record.urls[url_key(whole) if is_whole else name] = state
        if state.copy and (file := record.files.get(state.copy.source_file_id)):
            file.refusal = msgspec.convert(fields["copy"].get("refusal"), Refusal | None)


def _add_last_load(lake: Lake, record: PublisherRecord, keys: Keys) -> None:
    kept = [digest for digest, file in record.files.items() if not file.removed]
    record.offer = Offer(kept[-1]) if kept else None
    record.refused = kept[-1] if kept and not keys[OFFERS] and record.refusal_of(kept[-1]) else None
    # Release 0.1.0 kept a refusal in a notice, until Dagster had shown it.
    for _, fields, _ in _read(lake, sorted(keys[NOTICES])[-1:] + keys[OFFERS], dict):
        if (digest := fields["admission"]["source_file_id"]) in record.files:
            record.offer = Offer(digest, *(bool(fields.get(k)) for k in ("replaces", "restores")))
            record.refused = digest if fields.get("refusal") else None
            if record.refused:
                record.files[digest].refusal = msgspec.convert(fields["refusal"], Refusal)
    for _, fields, refusal in _read(lake, keys[REFUSALS], Refusal):
        if file := record.files.get(fields["source_file_id"]):
            file.refusal, record.refused = refusal, fields["source_file_id"]


def _read(lake: Lake, keys: list[str], kind: type) -> Iterator[tuple[str, dict[str, Any], Any]]:
    """Each file's key, its fields, and those as a `kind`. A damaged file counted as absent."""
    for key in keys:
        with suppress(MissingFileError, ValueError):
            fields = msgspec.json.decode(with_public_links(lake.storage.read(key).decode()))
            yield key, fields, msgspec.convert(fields, kind)
