"""Reading an HTTP reply: its status, its validators and its body, or what went wrong instead."""

import gzip
import ssl
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from email.utils import mktime_tz, parsedate_tz

import httpcore
import httpx

from source_files.download.credentials import without_credentials
from source_files.download.errors import DownloadError, Failure, TooLargeError
from source_files.download.request import Validators
from source_files.download.transport import PrivateAddress
from source_files.streams import blocks_of, stream_of

CHUNK_BYTES = 2**18

STATUS_FAILURES = {
    401: Failure.FORBIDDEN,
    403: Failure.FORBIDDEN,
    404: Failure.NOT_FOUND,
    408: Failure.TIMEOUT,
    410: Failure.NOT_FOUND,
    429: Failure.RATE_LIMITED,
}


def status_error(url: str, reply: httpx.Response) -> DownloadError:
    status = reply.status_code
    other = Failure.SERVER_ERROR if reply.is_server_error else Failure.HTTP_ERROR
    cause = f"the server answered {status} {reply.reason_phrase}".rstrip()
    return DownloadError(url, STATUS_FAILURES.get(status, other), cause)


def retry_after_seconds(reply: httpx.Response) -> float:
    stated = reply.headers.get("retry-after", "")
    if stated.isdecimal():
        return float(stated)
    date = parsedate_tz(stated)
    return max(mktime_tz(date) - time.time(), 0) if date else 0


def stated_size(reply: httpx.Response) -> int | None:
    stated = reply.headers.get("content-length", "")
    return int(stated) if stated.isdecimal() else None


def validators_of(reply: httpx.Response) -> Validators:
    modified = reply.headers.get("last-modified")
    # A file changed in the second that it was served may change again under the same date.
    if modified == reply.headers.get("date"):
        modified = None
    return Validators(without_credentials(str(reply.url)), reply.headers.get("etag"), modified)


def conditions(url: httpx.URL, known: Validators | None) -> dict[str, str]:
    """Validators speak only for the URL that gave them: a link may now lead to an older file."""
    if known is None:
        return {}
    headers, target = {}, without_credentials(str(url))
    # A signed link's query differs every time, while its ETag still names the content.
    if known.etag and known.url.partition("?")[0] == target.partition("?")[0]:
        headers["If-None-Match"] = known.etag
    if known.last_modified and known.url == target:
        headers["If-Modified-Since"] = known.last_modified
    return {name: value for name, value in headers.items() if value.isascii()}


def check_size(url: str, size: int | None, max_bytes: int) -> None:
    if size is not None and size > max_bytes:
        raise TooLargeError(url, size, max_bytes)


def body_chunks(url: str, reply: httpx.Response, max_bytes: int) -> Iterator[bytes]:
    """The body without its transfer compression, cut off as soon as it passes `max_bytes`."""
    check_size(url, stated_size(reply), max_bytes)
    chunks = reply.iter_raw()
    if "gzip" in reply.headers.get("content-encoding", "").lower():
        # httpx's own decoder inflates without bound, and does not notice a missing end.
        inflated = gzip.GzipFile(fileobj=stream_of(reply.iter_raw))
        chunks = blocks_of(inflated, CHUNK_BYTES)
    size = 0
    for chunk in chunks:
        size += len(chunk)
        check_size(url, size, max_bytes)
        yield chunk


@contextmanager
def explained(url: str) -> Iterator[None]:
    """Turn the HTTP libraries' exceptions into a `DownloadError`."""
    try:
        yield
    except PrivateAddress as error:
        cause = f"it leads to a private address ({error}), which a link may not reach"
        raise DownloadError(url, Failure.PRIVATE_ADDRESS, cause) from error
    except httpcore.TimeoutException as error:
        cause = "the server did not answer in time, or sent too slowly"
        raise DownloadError(url, Failure.TIMEOUT, cause) from error
    except (httpcore.NetworkError, httpcore.ProxyError) as error:
        if error.args and isinstance(error.args[0], ssl.SSLCertVerificationError):
            cause = f"its TLS certificate is not trusted: {error.args[0].verify_message}"
            raise DownloadError(url, Failure.TLS, cause) from error
        raise DownloadError(url, Failure.CONNECTION, f"the connection failed: {error}") from error
    except (httpcore.RemoteProtocolError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        cause = f"the reply was cut short or damaged: {error}"
        raise DownloadError(url, Failure.TRUNCATED, cause) from error
    except (
        httpx.InvalidURL,
        httpx.RemoteProtocolError,
        httpcore.ProtocolError,
        ValueError,
    ) as error:
        raise DownloadError(url, Failure.BAD_URL, f"not a usable URL: {error}") from error
