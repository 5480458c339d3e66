"""What is known of a publisher's URL. It is kept in the lake, so that any machine can ask next."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from catalog_layout.lake import Lake
from catalog_layout.storage.versioned import find_record
from hospital_lakehouse.intake.archive import URL_STATES
from hospital_lakehouse.intake.publishers import checked_publisher
from hospital_lakehouse.runs import outbox
from hospital_lakehouse.runs.attempts import Refusal
from source_files.download.credentials import without_credentials
from source_files.download.request import Validators

STATE_FORMAT = 1


class Copy(msgspec.Struct):
    """The file that the URL last gave, which is in the archive."""

    source_file_id: str
    validators: Validators
    has_returned: bool = False
    """The URL went back to this file, which has yet to be made current again."""
    loads_begun: int = 0
    refusal: Refusal | None = None
    """Kept even when a later file has loaded, so that this one is not tried again each night."""


class UrlState(msgspec.Struct):
    """With neither a `copy` nor a `failure`, the URL has never been asked."""

    url: str
    """Without its secrets. It is not the recorded URL, once the site's index lists another."""
    copy: Copy | None = None
    failure: str | None = None
    """Why the latest request gave no price file."""
    location: str | None = None
    """The name under which the site's index last listed the link."""
    index_failure: str | None = None
    """Why that index could not be read, so that the link may be out of date."""
    format: int = STATE_FORMAT


def read_state(lake: Lake, publisher_id: str, url: str) -> UrlState:
    """A record that is missing or damaged costs one download, and nothing else."""
    public_url = without_credentials(url)
    stored = find_record(lake.storage, _key(publisher_id, public_url), UrlState, STATE_FORMAT)
    return stored or UrlState(public_url)


@contextmanager
def changing_state(lake: Lake, publisher_id: str, url: str) -> Iterator[UrlState]:
    """Hold the state under its lock, and store what was changed, even after an error."""
    key = _key(publisher_id, without_credentials(url))
    with lake.lock(key):
        state = read_state(lake, publisher_id, url)
        before, reported = msgspec.json.encode(state), _reported(state)
        try:
            yield state
        finally:
            if msgspec.json.encode(state) != before:
                lake.storage.write(key, msgspec.json.encode(state))
            if _reported(state) != reported:
                outbox.notify(lake, publisher_id)


def _reported(state: UrlState) -> tuple[str | None, ...]:
    """What Dagster shows of a URL."""
    return state.failure, state.index_failure, state.copy.source_file_id if state.copy else None


def _key(publisher_id: str, public_url: str) -> str:
    digest = hashlib.sha256(public_url.encode(errors="replace")).hexdigest()
    return f"{URL_STATES}/{checked_publisher(publisher_id)}/{digest[:32]}.json"
