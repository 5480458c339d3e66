"""What goes into a download and what comes out. Light to import: no HTTP library."""

from pathlib import Path

import msgspec


class DownloadPolicy(msgspec.Struct, frozen=True):
    """How patient and how polite a downloader is."""

    attempts: int = 4
    first_backoff_seconds: float = 0.5
    longest_retry_after_seconds: float = 120
    connections_per_host: int = 4
    seconds_between_requests: float = 0  # to one host
    export_seconds: float = 300  # how long to go on asking while the server answers 202
    connect_seconds: float = 15
    # A server may fall this far behind `slowest_bytes_per_second` before it is given up.
    patience_seconds: float = 90
    slowest_bytes_per_second: float = 4_000
    spare_disk_bytes: int = 256 * 2**20
    language: str = "es-AR,es;q=0.9,en;q=0.8"
    extra_authorities: Path | None = None  # certificates to trust beside the usual ones
    how_to_trust: str = "SSL_CERT_FILE can name a file of the authorities to trust"


class Validators(msgspec.Struct, frozen=True):
    """What a server said of the bytes at `url`, after redirects. Store it, and pass it back."""

    url: str
    etag: str | None = None
    last_modified: str | None = None
    link_checksum: int = 0
    """Of the URL that was asked, before any redirect."""
    fetched_at: float = 0
    """When the bytes themselves last came, in seconds since 1970."""


class Download(msgspec.Struct, frozen=True):
    """A whole file on disk."""

    path: Path
    sha256: str
    size_bytes: int
    validators: Validators


class Page(msgspec.Struct, frozen=True):
    """A small reply in memory. `url` is where it came from, after redirects."""

    url: str
    body: bytes


def is_url(source: str) -> bool:
    """Whether a SOURCE that a user typed is a URL rather than a path."""
    return source.lower().startswith(("http://", "https://"))
