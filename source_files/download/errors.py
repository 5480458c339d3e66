"""Why a download failed, in words for the user and as a category for reports."""

from enum import StrEnum

from source_files.download.credentials import without_credentials
from source_files.errors import SourceError


class Failure(StrEnum):
    BAD_URL = "bad_url"
    PRIVATE_ADDRESS = "private_address"
    ROBOTS = "robots"
    CONNECTION = "connection"
    TLS = "tls"
    TIMEOUT = "timeout"
    TRUNCATED = "truncated"
    NOT_FOUND = "not_found"
    FORBIDDEN = "forbidden"
    RATE_LIMITED = "rate_limited"
    SERVER_ERROR = "server_error"
    NOT_READY = "not_ready"
    HTTP_ERROR = "http_error"
    TOO_LARGE = "too_large"
    DISK_FULL = "disk_full"


TRANSIENT = frozenset(
    {
        Failure.CONNECTION,
        Failure.TIMEOUT,
        Failure.TRUNCATED,
        Failure.RATE_LIMITED,
        Failure.SERVER_ERROR,
    }
)


class DownloadError(SourceError):
    """A URL gave no file. `retry` says whether asking again in a moment may help."""

    def __init__(self, url: str, failure: Failure, cause: str, *, retry: bool = True) -> None:
        super().__init__(f"{without_credentials(url)}: {cause}")
        self.failure, self.cause = failure, cause
        self.retry = retry and failure in TRANSIENT


class TooLargeError(DownloadError):
    """The file is over the caller's limit. `size` is as much of it as is known."""

    def __init__(self, url: str, size: int, max_bytes: int) -> None:
        cause = f"the file has at least {size:,} bytes, over the limit of {max_bytes:,}"
        super().__init__(url, Failure.TOO_LARGE, cause)
        self.size = size
