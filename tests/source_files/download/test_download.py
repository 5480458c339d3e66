import gzip
import hashlib
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from source_files.download.downloader import Downloader
from source_files.download.errors import DownloadError, Failure
from source_files.download.hosts import FAILURES_UNTIL_DOWN
from source_files.download.request import DownloadPolicy
from tests.web_server import WebServer, redirect_to

QUICK = DownloadPolicy(first_backoff_seconds=0.001)
BODY = b"a,b\n1,2\n" * 1000
MONDAY = "Mon, 04 May 2026 10:00:00 GMT"


@pytest.fixture
def server():
    with WebServer() as server:
        yield server


@pytest.fixture
def download(tmp_path):
    def download(url, policy=QUICK, max_bytes=2**20, **options):
        with Downloader(policy) as downloader:
            return downloader.download(url, tmp_path / "file", max_bytes=max_bytes, **options)

    return download


@pytest.fixture
def refusal(download, tmp_path):
    def refusal(url, *args, **options):
        with pytest.raises(DownloadError) as caught:
            download(url, *args, **options)
        assert not (tmp_path / "file").exists()
        return caught.value

    return refusal


def in_turn(*routes):
    remaining = iter(routes)
    return lambda request: next(remaining)(request)


def whole(request):
    request.file(BODY)


def cut_short(request):
    request.reply(200, BODY[:100], {"Content-Length": len(BODY), "Connection": "close"})


def test_a_file_is_saved_with_its_digest_and_progress(server, download):
    seen = []
    got = download(server.serve("/a.csv", BODY), progress=lambda *step: seen.append(step))
    assert got.path.read_bytes() == BODY
    assert (got.sha256, got.size_bytes) == (hashlib.sha256(BODY).hexdigest(), len(BODY))
    assert seen[-1] == (len(BODY), len(BODY))


def test_requests_look_like_an_argentine_browser(server):
    def echo(request):
        request.reply(200, "{User-Agent}|{Accept-Language}".format_map(request.headers).encode())

    with Downloader() as downloader:
        agent, language = downloader.fetch(server.serve("/", echo)).body.split(b"|")
    assert agent.startswith(b"Mozilla/5.0")
    assert language.startswith(b"es-AR")


def test_links_with_spaces_and_accents_are_followed(server, download):
    server.serve("/a%C3%B1o%202020.csv", BODY)
    assert download(f" {server.url}/año 2020.csv\n").size_bytes == len(BODY)


def test_an_unchanged_file_sends_no_body(server, download):
    url = server.serve("/a.csv", BODY)
    known = download(url).validators
    assert download(url, known=known) is None
    server.serve("/a.csv", b"new")
    assert download(url, known=known).size_bytes == 3


def test_a_link_moved_to_an_older_file_is_not_taken_for_unchanged(server, download):
    def dated(request):
        status = 304 if request.headers["If-Modified-Since"] else 200
        request.reply(status, b"" if status == 304 else BODY, {"Last-Modified": MONDAY})

    url = server.serve("/latest", redirect_to(server.serve("/2026.csv", dated)))
    known = download(url).validators
    assert download(url, known=known) is None
    server.serve("/latest", redirect_to(server.serve("/2025.csv", dated)))
    assert download(url, known=known) is not None


def test_server_errors_and_short_bodies_are_retried(server, download):
    url = server.serve("/a", in_turn(lambda request: request.reply(503), cut_short, whole))
    assert download(url).path.read_bytes() == BODY


def test_a_body_that_stays_short_is_refused(server, refusal):
    assert refusal(server.serve("/a", cut_short)).failure == Failure.TRUNCATED
    assert len(server.log) == QUICK.attempts


def test_a_missing_file_is_not_retried_and_no_password_is_shown(server, refusal):
    error = refusal(server.url.replace("//", "//ana:secret@") + "/gone")
    assert str(error) == f"{server.url}/gone: the server answered 404 Not Found"
    assert (error.failure, len(server.log)) == (Failure.NOT_FOUND, 1)


def test_retry_after_is_waited_out(server, download):
    url = server.serve("/a", in_turn(lambda r: r.reply(429, headers={"Retry-After": 1}), whole))
    started = time.monotonic()
    assert download(url)
    assert time.monotonic() - started >= 1


@pytest.mark.parametrize("until", ["86400", "Fri, 01 Jan 2100 00:00:00 GMT"])
def test_a_long_retry_after_ends_the_attempts_at_that_url(server, until):
    url = server.serve("/a", lambda request: request.reply(429, headers={"Retry-After": until}))
    with Downloader(QUICK) as downloader:
        with pytest.raises(DownloadError, match="429"):
            downloader.fetch(url)
        assert len(server.log) == 1
        assert downloader.fetch(server.serve("/b", BODY)).body == BODY


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (BODY, {}),
        (BODY, {"Content-Length": None, "Connection": "close"}),
        (gzip.compress(BODY), {"Content-Encoding": "gzip"}),
    ],
    ids=["stated", "unstated", "compressed"],
)
def test_the_cap_holds_on_the_stream(server, download, refusal, body, headers):
    url = server.serve("/a", lambda request: request.reply(200, body, headers))
    assert refusal(url, max_bytes=len(BODY) - 1).failure == Failure.TOO_LARGE
    assert download(url, max_bytes=len(BODY)).path.read_bytes() == BODY


def test_transfer_compression_without_its_end_is_refused(server, refusal):
    half = gzip.compress(BODY)[:40]
    url = server.serve("/a", lambda r: r.reply(200, half, {"Content-Encoding": "gzip"}))
    assert refusal(url).failure == Failure.TRUNCATED


def test_a_file_larger_than_the_free_disk_is_refused_before_its_body(server, refusal, tmp_path):
    size = shutil.disk_usage(tmp_path).total
    url = server.serve("/a", lambda request: request.reply(200, b"", {"Content-Length": size}))
    assert refusal(url, max_bytes=size).failure == Failure.DISK_FULL


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\nX: ", b"HTTP/1.1 200 OK\r\n\r\n"])
def test_a_server_that_drips_headers_or_body_is_given_up(server, refusal, start):
    def drip(request):
        request.close_connection = True
        request.wfile.write(start)
        for _ in range(200):
            request.wfile.write(b"x")
            time.sleep(0.02)

    policy = replace(QUICK, attempts=1, patience_seconds=0.2)
    assert refusal(server.serve("/a", drip), policy).failure == Failure.TIMEOUT


def test_a_redirect_loop_ends(server, refusal):
    assert "redirects" in str(refusal(server.serve("/a", redirect_to("/a"))))


def test_the_probe_gives_a_size_or_no_verdict(server):
    with Downloader() as downloader:
        assert downloader.probe(server.serve("/a", BODY)) == len(BODY)
        assert downloader.probe(server.serve("/b", lambda request: request.reply(405))) is None
    assert [exchange.method for exchange in server.log] == ["HEAD", "HEAD"]


def test_a_host_gets_no_more_than_its_share_of_connections(server):
    two_at_once, crowded = threading.Semaphore(2), []

    def slow(request):
        crowded.append(not two_at_once.acquire(blocking=False))
        time.sleep(0.03)
        two_at_once.release()
        request.reply(200)

    urls = [server.serve("/a", slow)] * 8
    with Downloader(replace(QUICK, connections_per_host=2)) as it, ThreadPoolExecutor(8) as pool:
        list(pool.map(it.fetch, urls))
    assert crowded == [False] * 8


def test_requests_to_a_host_are_paced(server):
    url, started = server.serve("/a", BODY), time.monotonic()
    with Downloader(replace(QUICK, seconds_between_requests=0.1)) as downloader:
        for _ in range(3):
            downloader.fetch(url)
    assert time.monotonic() - started >= 0.2


def test_a_host_that_keeps_silent_is_left_alone(server):
    url = server.serve("/a", lambda request: time.sleep(0.2))
    with Downloader(replace(QUICK, attempts=1, patience_seconds=0.01)) as downloader:
        for _ in range(FAILURES_UNTIL_DOWN):
            with pytest.raises(DownloadError, match="in time"):
                downloader.fetch(url)
        with pytest.raises(DownloadError, match="put off the last"):
            downloader.fetch(url)


def test_robots_txt_is_honored_when_asked(server, download, refusal):
    polite = {"honor_robots": True}
    private = server.serve("/private/a", BODY)
    server.serve("/robots.txt", b"User-agent: *\nDisallow: /private/\n")
    assert refusal(private, **polite).failure == Failure.ROBOTS
    assert refusal(server.serve("/via", redirect_to(private)), **polite).failure == Failure.ROBOTS
    assert download(server.serve("/public", BODY), **polite)
    assert download(private)
    del server.routes["/robots.txt"]
    assert download(private, **polite)
