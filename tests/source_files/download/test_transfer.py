"""Careless servers: replies that break off, validators that lie, and exports that take a while."""

import hashlib
import logging
import random

import msgspec
import pytest
from msgspec.structs import replace

from source_files.download.downloader import Downloader
from source_files.download.errors import DownloadError, Failure
from source_files.download.request import DownloadPolicy, Validators
from tests.archives import zipped
from tests.web_server import CarelessFile, WebServer, redirect_to

QUICK = DownloadPolicy(first_backoff_seconds=0.001)
BODY, OTHER = (random.Random(seed).randbytes(100_000) for seed in (1, 2))
MONDAY = "Mon, 04 May 2026 10:00:00 GMT"
DAY = 24 * 3600


@pytest.fixture
def server():
    with WebServer() as server:
        yield server


@pytest.fixture
def download(tmp_path):
    def download(url, policy=QUICK, **options):
        with Downloader(policy) as downloader:
            got = downloader.download(url, tmp_path / "file", max_bytes=2**20, **options)
        assert not got or got.sha256 == hashlib.sha256(got.path.read_bytes()).hexdigest()
        return got

    return download


@pytest.fixture
def content(server, download):
    return lambda route: download(server.serve("/a", route)).path.read_bytes()


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize("validators", [{"ETag": '"1"'}, {"ETag": 'W/"1"'}, {}])
@pytest.mark.parametrize("cuts", [[], [30_000], [0], [None, 30_000], [30_000, 20_000]])
def test_a_reply_without_a_length_is_confirmed(content, ranges, validators, cuts):
    file = CarelessFile(BODY, cuts, validators, ranges=ranges, states_length=False)
    assert content(file) == BODY


def test_confirming_by_range_sends_no_byte_twice(server, content):
    file = CarelessFile(BODY, states_length=False)
    assert content(file) == BODY
    assert [exchange.status for exchange in server.log] == [200, 416]


def test_a_reply_whose_end_is_marked_is_asked_for_once(server, content):
    def chunked(request):
        headers = {"Content-Length": None, "Transfer-Encoding": "chunked"}
        request.reply(200, b"3\r\na,b\r\n0\r\n\r\n", headers)

    archive = zipped({"a.csv": "a,b"})
    assert content(chunked) == b"a,b"
    assert content(CarelessFile(archive, states_length=False)) == archive
    assert len(server.log) == 2


@pytest.mark.parametrize(
    "file",
    [
        CarelessFile(BODY, range(9000, 0, -1000), ranges=False, states_length=False),
        CarelessFile(BODY, [9000] * 9, validators={}, states_length=False),
    ],
    ids=["each download ends elsewhere", "a range shows that there is more"],
)
def test_an_end_that_cannot_be_confirmed_is_refused(content, tmp_path, file):
    with pytest.raises(DownloadError, match="may be cut short"):
        content(file)
    assert not (tmp_path / "file").exists()


def test_a_page_is_confirmed_too(server):
    url = server.serve("/a", CarelessFile(BODY, [10], ranges=False, states_length=False))
    with Downloader(QUICK) as downloader:
        assert downloader.fetch(url).body == BODY


@pytest.mark.parametrize(
    "validators", [{"ETag": '"1"'}, {"ETag": 'W/"1"', "Last-Modified": MONDAY}]
)
def test_replies_that_keep_breaking_off_are_resumed(content, validators):
    file = CarelessFile(BODY, [90_000, 9000, 900, 90, 9], validators)
    assert content(file) == BODY
    assert file.bytes_sent == len(BODY)


@pytest.mark.parametrize("heeds_if_range", [True, False])
def test_a_file_that_changes_between_replies_is_not_spliced(content, heeds_if_range):
    old, new = CarelessFile(BODY, [50_000]), CarelessFile(OTHER, validators={"ETag": '"new"'})

    def changing(request):
        if not heeds_if_range:
            del request.headers["If-Range"]
        (new if old.bytes_sent else old)(request)

    assert content(changing) == OTHER


def test_a_range_that_comes_without_a_validator_is_not_joined(content):
    old, new = CarelessFile(BODY, [50_000]), CarelessFile(OTHER, validators={})

    def changing(request):
        del request.headers["If-Range"]
        (new if old.bytes_sent else old)(request)

    assert content(changing) == OTHER


def test_a_firewalls_challenge_fails_at_once(server, content):
    with pytest.raises(DownloadError, match="admits only browsers"):
        content(lambda request: request.reply(202, headers={"x-amzn-waf-action": "challenge"}))
    assert len(server.log) == 1


def test_a_password_follows_a_redirect_only_within_its_origin(server, download):
    def password(request):
        request.reply(200, request.headers.get("Authorization", "none").encode())

    for host, expected in ("127.0.0.1", b"Basic bWU6cHc="), ("localhost", b"none"):
        target = server.serve("/b", password).replace("127.0.0.1", host)
        url = server.serve("/a", redirect_to(target))
        assert download(url.replace("//", "//me:pw@")).path.read_bytes() == expected


def test_without_a_validator_a_broken_download_starts_again(server, content):
    assert content(CarelessFile(BODY, [50_000], validators={})) == BODY
    assert [exchange.status for exchange in server.log] == [200, 200]


def test_a_server_that_refuses_ranges_is_asked_for_the_whole_file(content):
    file = CarelessFile(BODY, [50_000])
    assert content(lambda r: r.reply(403) if r.headers["Range"] else file(r)) == BODY


def test_the_cap_holds_across_replies(content):
    with pytest.raises(DownloadError, match="over the limit"):
        content(CarelessFile(BODY * 11, [50_000], states_length=False))


@pytest.mark.parametrize("parameter", ["year", "key"])
def test_validators_go_only_to_the_link_that_gave_them(server, download, parameter):
    url = server.serve("/a", CarelessFile(BODY))
    known = download(f"{url}?{parameter}=2025").validators
    assert download(f"{url}?{parameter}=2025", known=known) is None
    assert download(f"{url}?{parameter}=2026", known=known)


def test_a_redirect_may_change_its_signature_but_not_its_file(server, download):
    url = server.serve("/a", CarelessFile(BODY))

    def latest(year, time):
        signed = f"{url}?year={year}&X-Amz-Date={time}&X-Amz-Signature=s3cret{time}"
        return server.serve("/latest", redirect_to(signed))

    known = download(latest(2025, 1)).validators
    assert "s3cret" not in repr(known)
    assert download(latest(2025, 2), known=known) is None
    assert download(latest(2026, 3), known=known)


def test_after_a_month_a_file_is_fetched_whatever_its_etag(server, download):
    url = server.serve("/a", CarelessFile(BODY))
    known = download(url).validators

    def aged(days):
        return msgspec.structs.replace(known, fetched_at=known.fetched_at - days * DAY)

    assert download(url, known=aged(23)) is None
    assert download(url, known=aged(31))
    assert download(url, known=Validators(known.url, known.etag)), "as stored by release 0.1.0"


def test_an_export_is_waited_for_within_a_bound(server, content, download):
    statuses = iter([202] * 6 + [200])
    assert content(lambda request: request.reply(next(statuses), b"a,b")) == b"a,b"
    url = server.serve("/b", lambda request: request.reply(202, b'{"status": "Pending"}'))
    with pytest.raises(DownloadError, match="still preparing") as caught:
        download(url, replace(QUICK, export_seconds=0.05))
    assert caught.value.failure is Failure.NOT_READY


@pytest.mark.parametrize(
    ("status", "headers"), [(503, {}), (503, {"Retry-After": 86400}), (500, {}), (429, {})]
)
def test_a_robots_txt_that_is_down_allows_nothing(server, download, status, headers):
    server.serve("/robots.txt", lambda request: request.reply(status, headers=headers))
    with pytest.raises(DownloadError, match=f"/a: the host's robots.txt .*{status}"):
        download(server.serve("/a", BODY), honor_robots=True)
    assert {exchange.path for exchange in server.log} == {"/robots.txt"}


def test_the_http_librarys_log_holds_no_secret(server, download, caplog):
    with caplog.at_level(logging.INFO):
        download(server.serve("/a", BODY) + "?sig=s3cret")
    assert "/a?sig=REDACTED" in caplog.text
    assert "s3cret" not in caplog.text
