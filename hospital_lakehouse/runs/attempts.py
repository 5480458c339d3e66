"""Each publisher's last attempt at a load, the refusal that still stands, and its removed files.

Every load records its attempt, wherever it was started, and a rebuild does not. So the command
line and Dagster's checks give the same answer. Writers hold the publisher's lock. A damaged record
counts as absent, and the next load writes it again.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import PurePosixPath
from typing import Self

import msgspec

from catalog_layout.errors import CatalogError
from catalog_layout.lake import Lake
from catalog_layout.storage.versioned import find_record
from hospital_lakehouse.errors import FILE_FAULTS, REFUSALS, BrokenInvariantError, ContractError
from hospital_lakehouse.intake.archive import ArchivedFile, archived_files
from hospital_lakehouse.options import LoadOptions
from hospital_lakehouse.runs import identity

ATTEMPTS = "hospital/offers"
REFUSED = "hospital/refusals"
REMOVED = "hospital/removed"
RECORD_FORMAT = 1


class Attempt(msgspec.Struct, frozen=True):
    archived: ArchivedFile = msgspec.field(name="admission")
    replaces: bool = False
    restores: bool = False
    format: int = RECORD_FORMAT


class Refusal(msgspec.Struct, frozen=True):
    message: str
    rows: list[dict[str, str]] = []
    """Some offending rows. Each names its `model` and `contract`."""
    source_file_id: str = ""
    terms: str = ""
    """The run's id and `max_rejected`, if the file is at fault and would fail on them again."""
    format: int = RECORD_FORMAT

    @classmethod
    def of(cls, error: Exception, source_file_id: str = "", terms: str = "") -> Self:
        rows = error.rows if isinstance(error, ContractError) else ()
        if isinstance(error, BrokenInvariantError):
            broken = {"model": error.model, "contract": error.contract}
            rows = [broken | {"row": row} for row in rows or [{}]]
        as_text = [{name: str(cell) for name, cell in row.items()} for row in rows]
        return cls(str(error), as_text, source_file_id, terms)

    def would_repeat(self, archived: ArchivedFile, options: LoadOptions) -> bool:
        return self.terms == _terms(archived, options)


@contextmanager
def recorded_attempt(lake: Lake, archived: ArchivedFile, options: LoadOptions) -> Iterator[None]:
    """Record the attempt, so that a retry finds it after a crash, and then how the block ends."""
    publisher_id, digest = archived.publisher_id, archived.source_file_id
    record_attempt(lake, Attempt(archived, options.replaces, options.restores))
    try:
        yield
    except REFUSALS as error:
        terms = _terms(archived, options) if isinstance(error, FILE_FAULTS) else ""
        refusal = Refusal.of(error, digest, terms)
        with suppress(CatalogError):  # A full disk must not hide why the file was refused.
            lake.storage.write(_key(REFUSED, publisher_id), msgspec.json.encode(refusal))
        raise
    outdated = (_key(REFUSED, publisher_id), _removed_key(publisher_id, digest))
    lake.storage.delete(key for key in outdated if lake.storage.size(key) is not None)


def record_attempt(lake: Lake, attempt: Attempt) -> None:
    key = _key(ATTEMPTS, attempt.archived.publisher_id)
    if find_record(lake.storage, key, Attempt, RECORD_FORMAT) != attempt:
        lake.storage.write(key, msgspec.json.encode(attempt))


def last_attempt(lake: Lake, publisher_id: str) -> Attempt | None:
    """Without a record, it is the file that was admitted last."""
    if attempt := find_record(lake.storage, _key(ATTEMPTS, publisher_id), Attempt, RECORD_FORMAT):
        return attempt
    removed = removed_files(lake, publisher_id)
    kept = [
        each for each in archived_files(lake, publisher_id) if each.source_file_id not in removed
    ]
    return Attempt(kept[-1]) if kept else None


def standing_refusal(lake: Lake, publisher_id: str) -> Refusal | None:
    """A refusal stands until a later file loads, or the refused file is removed."""
    return find_record(lake.storage, _key(REFUSED, publisher_id), Refusal, RECORD_FORMAT)


def attempted_publishers(lake: Lake) -> set[str]:
    return _publishers_in(lake, ATTEMPTS)


def standing_refusals(lake: Lake) -> dict[str, Refusal | None]:
    return {name: standing_refusal(lake, name) for name in _publishers_in(lake, REFUSED)}


def withdraw(lake: Lake, archived: ArchivedFile, content_sha256: str | None) -> None:
    """Mark a file as removed, so that no schedule or retry loads it again. The user still can."""
    publisher_id, digest = archived.publisher_id, archived.source_file_id
    lake.storage.create(_removed_key(publisher_id, digest), (content_sha256 or digest).encode())
    attempt, refusal = last_attempt(lake, publisher_id), standing_refusal(lake, publisher_id)
    if refusal and refusal.source_file_id == digest:
        lake.storage.delete([_key(REFUSED, publisher_id)])
    if attempt and attempt.archived.source_file_id == digest:
        lake.storage.delete([_key(ATTEMPTS, publisher_id)])


def was_removed(lake: Lake, publisher_id: str, source_file_id: str) -> bool:
    return lake.storage.size(_removed_key(publisher_id, source_file_id)) is not None


def removed_files(lake: Lake, publisher_id: str) -> dict[str, str]:
    """The digest of each removed file's unpacked content, by the file's own."""
    keys = (file.key for file in lake.storage.list(f"{REMOVED}/{publisher_id}"))
    return {PurePosixPath(key).name: lake.storage.read(key).decode() for key in keys}


def forget_attempts(lake: Lake, publisher_id: str) -> None:
    removed = (_removed_key(publisher_id, digest) for digest in removed_files(lake, publisher_id))
    lake.storage.delete([*removed, _key(REFUSED, publisher_id), _key(ATTEMPTS, publisher_id)])


def _terms(archived: ArchivedFile, options: LoadOptions) -> str:
    return f"{identity.run_id(archived, options)} {options.max_rejected}"


def _publishers_in(lake: Lake, folder: str) -> set[str]:
    return {file.key.rpartition("/")[2].removesuffix(".json") for file in lake.storage.list(folder)}


def _key(folder: str, publisher_id: str) -> str:
    return f"{folder}/{publisher_id}.json"


def _removed_key(publisher_id: str, digest: str) -> str:
    return f"{REMOVED}/{publisher_id}/{digest}"
