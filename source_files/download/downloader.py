"""The one downloader. It is safe to share between threads."""

import errno
import hashlib
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Self, TypeVar

import httpcore
import httpx
import tenacity
from protego import Protego

from source_files.download import addresses, replies
from source_files.download.errors import DownloadError, Failure
from source_files.download.hosts import Host
from source_files.download.request import Download, DownloadPolicy, Page, Validators
from source_files.download.transport import ALLOWED, GuardedTransport, port_of

MAX_REDIRECTS = 10
MAX_PAGE_BYTES = 16 * 2**20
MAX_ROBOTS_BYTES = 2**20
ROBOT_NAME = "civiclake"
# Several portals answer 403 to anything that does not look like a browser.
USER_AGENT = (
    "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) "
    f"Chrome/126.0.0.0 Safari/537.36 {ROBOT_NAME}"
)

Result = TypeVar("Result")
Progress = Callable[[int, int | None], None]


class Downloader:
    """Fetches over HTTP and HTTPS, with retries. Every failure is a `DownloadError`.

    Each method takes `site`: the URL that the user named, where `url` is a link found there.
    Of all private addresses only that site's own can be reached, redirects included. Without
    `site`, `url` itself is taken to be the user's.
    """

    def __init__(self, policy: DownloadPolicy | None = None) -> None:
        self._policy = policy = policy or DownloadPolicy()
        self._client = httpx.Client(
            transport=GuardedTransport(policy),
            headers={
                "User-Agent": USER_AGENT,
                "Accept-Language": policy.language,
                "Accept-Encoding": "gzip",
            },
        )
        self._retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda e: isinstance(e, DownloadError) and e.retry),
            stop=tenacity.stop_after_attempt(policy.attempts),
            wait=tenacity.wait_exponential(policy.first_backoff_seconds)
            + tenacity.wait_random(0, policy.first_backoff_seconds),
            reraise=True,
        )
        self._hosts: dict[bytes, Host] = {}
        self._robots: dict[str, Protego] = {}
        self._site_endpoints: dict[str, frozenset[addresses.Endpoint]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def download(
        self,
        url: str,
        destination: Path,
        *,
        max_bytes: int,
        known: Validators | None = None,
        site: str | None = None,
        progress: Progress | None = None,
    ) -> Download | None:
        """Stream a file to `destination`, or return None if it has not changed since `known`.

        `progress` is told the bytes so far and the total. A failure leaves no file.
        """

        def save(reply: httpx.Response) -> Download | None:
            if reply.status_code == httpx.codes.NOT_MODIFIED:
                return None
            total = replies.stated_size(reply)
            replies.check_size(url, total, max_bytes)
            self._check_disk(url, destination.parent, total or 0)
            digest, size = hashlib.sha256(), 0
            with _removed_on_failure(url, destination), destination.open("wb") as file:
                for chunk in replies.body_chunks(url, reply, max_bytes):
                    digest.update(chunk)
                    size += file.write(chunk)
                    if progress:
                        progress(reply.num_bytes_downloaded, total)
            return Download(destination, digest.hexdigest(), size, replies.validators_of(reply))

        return self._retrying(self._request, "GET", url, site, save, known)

    def fetch(self, url: str, *, max_bytes: int = MAX_PAGE_BYTES, site: str | None = None) -> Page:
        """Read a small reply into memory."""

        def read(reply: httpx.Response) -> Page:
            return Page(str(reply.url), b"".join(replies.body_chunks(url, reply, max_bytes)))

        return self._retrying(self._request, "GET", url, site, read)

    def probe(self, url: str, *, site: str | None = None) -> int | None:
        """The size that HEAD states. None is no verdict: many hosts refuse HEAD and serve GET."""

        def size(reply: httpx.Response) -> int | None:
            reply.read()  # Only a finished reply gives its connection back for the GET.
            return replies.stated_size(reply)

        with suppress(DownloadError):
            return self._request("HEAD", url, site, size)
        return None

    def _request(
        self,
        method: str,
        url: str,
        site: str | None,
        read: Callable[[httpx.Response], Result],
        known: Validators | None = None,
    ) -> Result:
        """One attempt: follow redirects, each under its own host's rules, and read the reply."""
        site = site or url
        with replies.explained(url):
            target = _web_url(httpx.URL(url.strip()))
            allowed = self._private_endpoints_of(site)
            for _ in range(MAX_REDIRECTS + 1):
                host = self._hosts.setdefault(target.netloc, Host(self._policy))
                if self._policy.honour_robots:
                    self._obey_robots(url, target, host, site)
                conditions = replies.conditions(target, known)
                request = self._client.build_request(
                    method, target, headers=conditions, extensions={ALLOWED: allowed}
                )
                with host.turn(url), closing(self._send(request, host)) as reply:
                    if reply.next_request:
                        target = _web_url(reply.next_request.url)
                    elif reply.status_code == httpx.codes.NOT_MODIFIED and conditions:
                        reply.read()
                        return read(reply)
                    elif reply.status_code in (httpx.codes.OK, 203):
                        return read(reply)
                    else:
                        raise self._refusal(url, reply, host)
        raise DownloadError(url, Failure.HTTP_ERROR, f"more than {MAX_REDIRECTS} redirects")

    def _send(self, request: httpx.Request, host: Host) -> httpx.Response:
        try:
            reply = self._client.send(request, stream=True)
        except (httpcore.ConnectError, httpcore.TimeoutException):
            if request.method == "GET":
                host.did_not_answer()
            raise
        if "retry-after" not in reply.headers:
            host.answered()
        return reply

    def _refusal(self, url: str, reply: httpx.Response, host: Host) -> DownloadError:
        """A short Retry-After pauses the whole host. A long one ends the attempts at this URL."""
        error, seconds = replies.status_error(url, reply), replies.retry_after_seconds(reply)
        if seconds > self._policy.longest_retry_after_seconds:
            error.retry = False
            host.did_not_answer()
        elif error.retry:
            host.pause(seconds)
        return error

    def _private_endpoints_of(self, site: str) -> frozenset[addresses.Endpoint]:
        """Looked up once, so that a public site cannot turn private half-way through."""
        if site not in self._site_endpoints:
            url = httpx.URL(site.strip())
            try:
                found = addresses.resolve(url.raw_host.decode(), port_of(url))
            except OSError:
                return frozenset()
            self._site_endpoints[site] = addresses.private_endpoints(found, port_of(url))
        return self._site_endpoints[site]

    def _obey_robots(self, url: str, target: httpx.URL, host: Host, site: str) -> None:
        if url.endswith("/robots.txt"):
            return
        location = str(target.join("/robots.txt"))
        if location not in self._robots:
            self._robots[location] = self._read_robots(location, site)
            host.slow_to(self._robots[location].crawl_delay(ROBOT_NAME) or 0)
        if not self._robots[location].can_fetch(str(target), ROBOT_NAME):
            raise DownloadError(url, Failure.ROBOTS, "the host's robots.txt forbids fetching it")

    def _read_robots(self, location: str, site: str) -> Protego:
        try:
            page = self.fetch(location, max_bytes=MAX_ROBOTS_BYTES, site=site)
        except DownloadError as error:
            # A missing robots.txt allows everything; one that cannot be reached allows nothing.
            if not error.retry:
                return Protego.parse("")
            error.retry = False
            raise
        return Protego.parse(page.body.decode("utf-8-sig", errors="replace"))

    def _check_disk(self, url: str, folder: Path, size: int) -> None:
        needed, free = size + self._policy.spare_disk_bytes, shutil.disk_usage(folder).free
        if needed > free:
            cause = f"it needs {needed:,} bytes of free disk in {folder}, which has {free:,}"
            raise DownloadError(url, Failure.DISK_FULL, cause)


def _web_url(url: httpx.URL) -> httpx.URL:
    if url.scheme not in ("http", "https") or not url.host:
        raise httpx.InvalidURL("only http:// and https:// links are followed")
    if not 0 < port_of(url) < 2**16:
        raise httpx.InvalidURL("the port is out of range")
    return url


@contextmanager
def _removed_on_failure(url: str, path: Path) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        path.unlink(missing_ok=True)
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise DownloadError(url, Failure.DISK_FULL, f"{path.parent} is full") from error
        raise
