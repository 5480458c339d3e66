"""What is known of a publisher's URL. It is kept in the lake, so that any machine can ask next."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

import msgspec

from catalog_layout.errors import MissingFileError
from catalog_layout.lake import Lake
from catalog_layout.storage.versioned import read_record
from hospital_lakehouse.intake.sources.publishers import checked_publisher
from source_files.download.credentials import without_credentials
from source_files.download.request import Validators

FOLDER = "hospital/urls"
STATE_FORMAT = 1


class Refusal(msgspec.Struct, frozen=True):
    terms: str
    """The run that was tried and its threshold. Under the same terms it would fail again."""
    message: str


class Copy(msgspec.Struct):
    """The file that the URL last gave, which is in the archive."""

    source_file_id: str
    validators: Validators
    downloaded_at: datetime
    loads_begun: int = 0
    refusal: Refusal | None = None


class UrlState(msgspec.Struct):
    url: str
    copy: Copy | None = None
    failure: str | None = None
    """Why the latest request gave no price file."""
    format: int = STATE_FORMAT

    @property
    def problem(self) -> str | None:
        refusal = self.copy.refusal if self.copy else None
        return self.failure or (refusal.message if refusal else None)


def read_state(lake: Lake, publisher_id: str, url: str) -> UrlState:
    """A record that is missing or damaged costs one download, and nothing else."""
    key = _key(publisher_id, url)
    try:
        return read_record(lake.storage, key, UrlState, STATE_FORMAT)
    except (MissingFileError, ValueError):
        return UrlState(without_credentials(url))


@contextmanager
def changing_state(lake: Lake, publisher_id: str, url: str) -> Iterator[UrlState]:
    """Hold the state under its lock, and store what was changed, even after an error."""
    key = _key(publisher_id, url)
    with lake.lock(key):
        state = read_state(lake, publisher_id, url)
        before = msgspec.json.encode(state)
        try:
            yield state
        finally:
            if (after := msgspec.json.encode(state)) != before:
                lake.storage.write(key, after)


def _key(publisher_id: str, url: str) -> str:
    digest = hashlib.sha256(without_credentials(url).encode(errors="replace")).hexdigest()
    return f"{FOLDER}/{checked_publisher(publisher_id)}/{digest[:32]}.json"
