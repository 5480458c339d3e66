"""The one downloader. It is safe to share between threads."""

import errno
import io
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Self

import httpcore
import httpx
import tenacity
from protego import Protego

from source_files.download import replies, transport
from source_files.download.credentials import without_credentials
from source_files.download.errors import DownloadError, Failure
from source_files.download.hosts import Host
from source_files.download.paging import PagedApi, join_pages, paged_api
from source_files.download.request import Download, DownloadPolicy, Page, Validators
from source_files.download.transfer import ByteProgress, Transfer
from source_files.download.transport import ALLOWED, GuardedTransport, port_of

MAX_REDIRECTS = 10
MAX_PAGE_BYTES = 16 * 2**20
MAX_ROBOTS_BYTES = 2**20
LONGEST_EXPORT_POLL_SECONDS = 15
ROBOT_NAME = "civiclake"
# Several portals answer 403 to anything that does not look like a browser.
USER_AGENT = (
    "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) "
    f"Chrome/126.0.0.0 Safari/537.36 {ROBOT_NAME}"
)
# RFC 9309: a robots.txt that is not there allows everything. One that is down allows nothing.
_NO_ROBOTS_TXT = (
    Failure.NOT_FOUND,
    Failure.FORBIDDEN,
    Failure.HTTP_ERROR,
    Failure.BAD_URL,
    Failure.PRIVATE_ADDRESS,
    Failure.TOO_LARGE,
)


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
        backoff = policy.first_backoff_seconds
        self._retrying = tenacity.Retrying(
            retry=_on_error(lambda error: error.retry),
            stop=tenacity.stop_after_attempt(policy.attempts),
            wait=tenacity.wait_exponential(backoff) + tenacity.wait_random(0, backoff),
            reraise=True,
        )
        self._awaiting_export = tenacity.Retrying(
            retry=_on_error(lambda error: error.failure is Failure.NOT_READY),
            stop=tenacity.stop_after_delay(policy.export_seconds),
            wait=tenacity.wait_exponential(backoff, max=LONGEST_EXPORT_POLL_SECONDS),
            reraise=True,
        )
        self._hosts: dict[bytes, Host] = {}
        self._robots: dict[str, Protego | DownloadError] = {}
        self._site_endpoints: dict[str, frozenset[transport.Endpoint]] = {}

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
        honor_robots: bool = False,
        progress: ByteProgress | None = None,
    ) -> Download | None:
        """Stream a whole file to `destination`, or return None if it is unchanged since `known`.

        `progress` is told the bytes so far and the total. A failure leaves no file.
        """
        if api := paged_api(url):
            return self._download_pages(api, url, destination, max_bytes, site or url, progress)
        check_room = partial(self._check_disk, url, destination.parent)
        with _removed_on_failure(url, destination), destination.open("w+b") as file:
            transfer = Transfer(url, file, max_bytes, known, progress, check_room)
            self._complete(transfer, site or url, honor_robots)
        if transfer.source is None:
            destination.unlink()
            return None
        validators = replies.validators_of(url, transfer.source)
        return Download(destination, transfer.digest.hexdigest(), transfer.size, validators)

    def fetch(
        self,
        url: str,
        *,
        max_bytes: int = MAX_PAGE_BYTES,
        site: str | None = None,
        honor_robots: bool = False,
    ) -> Page:
        """Read a small file into memory."""
        transfer = Transfer(url, body := io.BytesIO(), max_bytes)
        self._complete(transfer, site or url, honor_robots)
        assert transfer.source, "only a conditional request is answered with no file"
        return Page(str(transfer.source.url), body.getvalue())

    def probe(self, url: str, *, site: str | None = None) -> int | None:
        """The size that HEAD states. None is no verdict: many hosts refuse HEAD and serve GET."""
        with suppress(DownloadError), self._reply("HEAD", url, site or url) as reply:
            reply.read()  # Only a finished reply gives its connection back for the GET.
            if reply.status_code not in replies.WHOLE:
                raise self._refusal(url, reply)
            return replies.stated_size(reply)
        return None

    def _download_pages(
        self,
        api: PagedApi,
        url: str,
        destination: Path,
        max_bytes: int,
        site: str,
        progress: ByteProgress | None,
    ) -> Download:
        """One page's validators say nothing of the others, so none are kept."""

        def fetch(page_url: str) -> bytes:
            self._check_disk(url, destination.parent, 0)
            if progress:
                progress(destination.stat().st_size, None)
            return self.fetch(page_url, max_bytes=max_bytes, site=site).body

        with _removed_on_failure(url, destination):
            sha256 = join_pages(api, url, fetch, destination, max_bytes)
        validators = Validators(without_credentials(url))
        return Download(destination, sha256, destination.stat().st_size, validators)

    def _complete(self, transfer: Transfer, site: str, honor_robots: bool) -> None:
        self._awaiting_export(self._retrying, self._attempt, transfer, site, honor_robots)

    def _attempt(self, transfer: Transfer, site: str, honor_robots: bool) -> None:
        """Ask for what is missing until the file is whole, or a request gets no further."""
        while not transfer.is_done:
            url, size_before = transfer.url, transfer.size
            try:
                with self._reply("GET", url, site, transfer.headers, honor_robots) as reply:
                    if not transfer.expects(reply):
                        raise self._refusal(url, reply)
                    transfer.receive(reply)
            except DownloadError as error:
                if not (error.retry and transfer.gained_ground(size_before)):
                    raise

    @contextmanager
    def _reply(
        self,
        method: str,
        url: str,
        site: str,
        headers_for: Callable[[httpx.URL], dict[str, str]] = lambda target: {},
        honor_robots: bool = False,
    ) -> Iterator[httpx.Response]:
        """The open reply at the end of the redirects, each made under its own host's rules."""
        with replies.explained(url, self._policy.how_to_trust):
            target = _web_url(httpx.URL(url.strip()))
            allowed = self._private_endpoints_of(site)
            for _ in range(MAX_REDIRECTS + 1):
                if honor_robots:
                    self._obey_robots(url, target, site)
                request = self._client.build_request(
                    method, target, headers=headers_for(target), extensions={ALLOWED: allowed}
                )
                with self._host(target).turn(url), closing(self._send(request)) as reply:
                    if not reply.next_request:
                        yield reply
                        return
                    target = _redirected(target, _web_url(reply.next_request.url))
        raise DownloadError(url, Failure.HTTP_ERROR, f"more than {MAX_REDIRECTS} redirects")

    def _host(self, url: httpx.URL) -> Host:
        return self._hosts.setdefault(url.netloc, Host(self._policy))

    def _send(self, request: httpx.Request) -> httpx.Response:
        try:
            reply = self._client.send(request, stream=True)
        except (httpcore.ConnectError, httpcore.TimeoutException):
            if request.method == "GET":
                self._host(request.url).did_not_answer()
            raise
        if reply.is_success or "retry-after" not in reply.headers:
            self._host(request.url).answered()
        return reply

    def _refusal(self, url: str, reply: httpx.Response) -> DownloadError:
        """A short Retry-After pauses the whole host. A long one ends the attempts at this URL."""
        error, seconds = replies.status_error(url, reply), replies.retry_after_seconds(reply)
        if seconds > self._policy.longest_retry_after_seconds:
            error.retry = False
            self._host(reply.url).did_not_answer()
        elif error.retry:
            self._host(reply.url).pause(seconds)
        return error

    def _private_endpoints_of(self, site: str) -> frozenset[transport.Endpoint]:
        """Looked up once, so that a public site cannot turn private halfway through."""
        if site not in self._site_endpoints:
            url = httpx.URL(site.strip())
            try:
                found = transport.resolve(url.raw_host.decode(), port_of(url))
            except OSError:
                return frozenset()
            self._site_endpoints[site] = transport.private_endpoints(found, port_of(url))
        return self._site_endpoints[site]

    def _obey_robots(self, url: str, target: httpx.URL, site: str) -> None:
        location = str(target.join("/robots.txt"))
        if location not in self._robots:
            self._robots[location] = self._read_robots(location, site)
        rules = self._robots[location]
        if isinstance(rules, DownloadError):
            if rules.failure in (Failure.CONNECTION, Failure.TLS):  # The whole host is affected.
                raise DownloadError(url, rules.failure, rules.cause, retry=False)
            cause = f"the host's robots.txt cannot be read, which forbids fetching ({rules.cause})"
            raise DownloadError(url, Failure.ROBOTS, cause)
        self._host(target).slow_to(rules.crawl_delay(ROBOT_NAME) or 0)
        if not rules.can_fetch(str(target), ROBOT_NAME):
            raise DownloadError(url, Failure.ROBOTS, "the host's robots.txt forbids fetching it")

    def _read_robots(self, location: str, site: str) -> Protego | DownloadError:
        try:
            page = self.fetch(location, site=site)
        except DownloadError as error:
            return Protego.parse("") if error.failure in _NO_ROBOTS_TXT else error
        return Protego.parse(page.body[:MAX_ROBOTS_BYTES].decode("utf-8-sig", errors="replace"))

    def _check_disk(self, url: str, folder: Path, size: int) -> None:
        needed, free = size + self._policy.spare_disk_bytes, shutil.disk_usage(folder).free
        if needed > free:
            cause = f"it needs {needed:,} bytes of free disk in {folder}, which has {free:,}"
            raise DownloadError(url, Failure.DISK_FULL, cause)


def _on_error(test: Callable[[DownloadError], bool]) -> tenacity.retry_base:
    return tenacity.retry_if_exception(lambda e: isinstance(e, DownloadError) and test(e))


def _web_url(url: httpx.URL) -> httpx.URL:
    if url.scheme not in ("http", "https") or not url.host:
        raise httpx.InvalidURL("only http:// and https:// links are followed")
    if not 0 < port_of(url) < 2**16:
        raise httpx.InvalidURL("the port is out of range")
    return url


def _redirected(source: httpx.URL, target: httpx.URL) -> httpx.URL:
    """A password follows a redirect within its origin, or from HTTP to HTTPS on its host."""
    before, after = ((url.scheme, port_of(url)) for url in (source, target))
    is_same_origin = before == after or (before, after) == (("http", 80), ("https", 443))
    if source.userinfo and not target.userinfo and source.host == target.host and is_same_origin:
        return target.copy_with(userinfo=source.userinfo)
    return target


@contextmanager
def _removed_on_failure(url: str, path: Path) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        path.unlink(missing_ok=True)
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise DownloadError(url, Failure.DISK_FULL, f"{path.parent} is full") from error
        raise
