"""Reading an HTTP reply: its status, its validators and its body, or what went wrong instead."""

import gzip
import ssl
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from email.utils import mktime_tz, parsedate_tz

import httpcore
import httpx
import socksio

from source_files.download.credentials import without_credentials
from source_files.download.errors import DownloadError, Failure, TooLargeError
from source_files.download.request import Validators
from source_files.download.transport import PrivateAddress
from source_files.streams import blocks_of, stream_of

CHUNK_BYTES = 2**18
TRUSTED_DAYS = range(24, 31)

WHOLE = (200, 203)
STATUS_FAILURES = {
    202: Failure.NOT_READY,
    401: Failure.FORBIDDEN,
    403: Failure.FORBIDDEN,
    404: Failure.NOT_FOUND,
    408: Failure.TIMEOUT,
    410: Failure.NOT_FOUND,
    429: Failure.RATE_LIMITED,
}
# OpenSSL's codes for a chain that ends at no known authority.
_UNKNOWN_AUTHORITY = (2, 18, 19, 20, 21)


def status_error(url: str, reply: httpx.Response) -> DownloadError:
    status = reply.status_code
    other = Failure.SERVER_ERROR if reply.is_server_error else Failure.HTTP_ERROR
    cause = f"the server answered {status} {reply.reason_phrase}".rstrip()
    if "x-amzn-waf-action" in reply.headers:
        cause = "the site's firewall admits only browsers. Download the file in one, and load that"
        return DownloadError(url, Failure.FORBIDDEN, cause)
    if status == httpx.codes.ACCEPTED:
        cause += ": it is still preparing the file. Ask again later"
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


def is_compressed(reply: httpx.Response) -> bool:
    return "gzip" in reply.headers.get("content-encoding", "").lower()


def marks_its_end(reply: httpx.Response) -> bool:
    """Otherwise the body ends when the connection does, whether or not it is whole."""
    is_chunked = "chunked" in reply.headers.get("transfer-encoding", "").lower()
    return is_chunked or is_compressed(reply) or stated_size(reply) is not None


def validators_of(url: str, reply: httpx.Response) -> Validators:
    """What to ask `url` with next time. `reply` is from the end of its redirects."""
    etag, modified = reply.headers.get("etag"), _last_modified(reply)
    return Validators(_file_address(reply.url), etag, modified, _checksum(url), time.time())


def conditions(url: str, target: httpx.URL, known: Validators | None) -> dict[str, str]:
    """Validators go only to the link that gave them, if it leads where it did, for about a month.

    Some servers give all files one ETag, or keep it when the file changes.
    """
    if not known or known.link_checksum != _checksum(url):
        return {}
    if without_credentials(known.url) != _file_address(target):
        return {}
    # The spread keeps a portal's files from all falling due on one day.
    days = TRUSTED_DAYS[known.link_checksum % len(TRUSTED_DAYS)]
    if not 0 <= time.time() - known.fetched_at < timedelta(days).total_seconds():
        return {}
    headers = {"If-None-Match": known.etag, "If-Modified-Since": known.last_modified}
    return {name: value for name, value in headers.items() if value and value.isascii()}


def range_validator(reply: httpx.Response) -> str | None:
    """What `If-Range` can name these very bytes by. A weak ETag will not do."""
    etag = reply.headers.get("etag")
    validator = etag if etag and not etag.startswith("W/") else _last_modified(reply)
    return validator if validator and validator.isascii() else None


def is_same_version(first: httpx.Response, later: httpx.Response) -> bool:
    """A reply that does not repeat the validator may be of any version."""
    repeated = [name for name in ("etag", "last-modified") if name in later.headers]
    return (
        range_validator(first) in [later.headers[name] for name in repeated]
        and _file_address(first.url) == _file_address(later.url)
        and all(first.headers.get(name) in (None, later.headers[name]) for name in repeated)
    )


def _last_modified(reply: httpx.Response) -> str | None:
    """A file changed in the second that it was served may change again under the same date."""
    modified = reply.headers.get("last-modified")
    return None if modified == reply.headers.get("date") else modified


def _file_address(url: httpx.URL) -> str:
    return without_credentials(str(url))


def _checksum(url: str) -> int:
    """Tells links apart even by their secret parameters, and is too short to give those away."""
    return zlib.crc32(url.rpartition("@")[2].strip().encode(errors="replace"))


def check_size(url: str, size: int | None, max_bytes: int) -> None:
    if size is not None and size > max_bytes:
        raise TooLargeError(url, size, max_bytes)


def body_chunks(reply: httpx.Response) -> Iterator[bytes]:
    """The body without its transfer compression."""
    if not is_compressed(reply):
        return reply.iter_raw()
    # httpx's own decoder inflates without bound, and does not notice a missing end.
    return blocks_of(gzip.GzipFile(fileobj=stream_of(reply.iter_raw)), CHUNK_BYTES)


@contextmanager
def explained(url: str, how_to_trust: str) -> Iterator[None]:
    """Turn the HTTP libraries' exceptions into a `DownloadError`."""
    try:
        yield
    except PrivateAddress as error:
        cause = f"it leads to a private address ({error}), which a link may not reach"
        raise DownloadError(url, Failure.PRIVATE_ADDRESS, cause) from error
    except httpcore.TimeoutException as error:
        cause = "the server did not answer in time, or sent too slowly"
        raise DownloadError(url, Failure.TIMEOUT, cause) from error
    except (httpcore.NetworkError, httpcore.ProxyError, socksio.SOCKSError) as error:
        if error.args and isinstance(error.args[0], ssl.SSLCertVerificationError):
            cause = f"its TLS certificate is not trusted: {error.args[0].verify_message}"
            if error.args[0].verify_code in _UNKNOWN_AUTHORITY:
                cause += f". {how_to_trust}"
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
        # After the colon comes the offending part, which may be a piece of a password.
        cause = f"not a usable URL: {str(error).partition(': ')[0]}"
        raise DownloadError(url, Failure.BAD_URL, cause) from None
