"""Hospitals that move, restore, re-zip and sign their files, on a server on loopback."""

import gzip

import pytest
from msgspec.structs import replace

from hospital_lakehouse.sources import fetching, polling
from hospital_lakehouse.sources.discovery import Location, relisted
from hospital_lakehouse.sources.links import Link, links_of
from tests.archives import zipped
from tests.hospital_lakehouse.sources.examples import (
    JANUARY,
    JUNE,
    dollars,
    load,
    poll,
    price_file,
    runs,
)
from tests.web_server import CarelessFile


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    policy = replace(polling.UNATTENDED, seconds_between_requests=0, attempts=1)
    monkeypatch.setattr(polling.poll, "__defaults__", (policy,))


def listed(cli):
    [row] = cli("hospital", "list", "--json").json
    return row


def serve_index(server, **urls):
    index = "".join(f"location-name: {name}\nmrf-url: {url}\n" for name, url in urls.items())
    server.serve("/cms-hpt.txt", index.encode())


@pytest.mark.parametrize("states_length", [True, False])
def test_a_reply_that_breaks_off_loads_whole(folder, server, states_length):
    file = CarelessFile(JUNE, [len(JUNE) * 9 // 10, 10], states_length=states_length)
    assert poll(folder, Link("elm", server.serve("/elm", file))) == ["loaded"]
    assert (dollars(folder), file.bytes_sent) == ([200, 300], len(JUNE))


def test_an_etag_that_never_changes_hides_a_file_for_a_month_at_most(folder, server, monkeypatch):
    link = Link("elm", server.serve("/elm", CarelessFile(JANUARY)))
    poll(folder, link)
    server.serve("/elm", CarelessFile(JUNE))
    assert poll(folder, link) == ["unchanged"]
    monkeypatch.setattr("source_files.download.replies.TRUSTED_DAYS", [0])
    assert (poll(folder, link), dollars(folder)) == (["loaded"], [200, 300])


def test_a_return_to_earlier_bytes_makes_them_current(folder, server, monkeypatch):
    link = Link("elm", f"{server.url}/elm")
    for content in JANUARY, JUNE:
        server.serve("/elm", content)
        poll(folder, link)
    server.serve("/elm", JANUARY)
    with monkeypatch.context() as patch:
        patch.setattr(fetching, "load", lambda *_: 1 / 0)
        assert poll(folder, link) == ["load_failed"]
    assert (poll(folder, link), dollars(folder)) == (["loaded"], [100])
    load(folder, price_file(400, updated="2026-09-01"))
    assert (poll(folder, link), dollars(folder)) == (["unchanged"], [400])


def test_ingest_of_a_url_follows_its_return_too(cli, folder, server):
    for content in JANUARY, JUNE, JANUARY:
        cli("hospital", "ingest", server.serve("/elm", content), "--publisher", "elm")
    assert dollars(folder) == [100]


def test_the_same_file_packed_again_is_unchanged(folder, server):
    link = Link("elm", server.serve("/elm", zipped({"a.json": JANUARY})))
    poll(folder, link)
    for content in zipped({"b.json": JANUARY}), gzip.compress(JANUARY), JANUARY:
        server.serve("/elm", content)
        assert [*poll(folder, link), *poll(folder, link)] == ["unchanged"] * 2
        assert server.log[-1].status == 304
    assert len(runs(folder)) == 1


def test_fetch_follows_the_index_to_a_new_link(cli, folder, server):
    old, new = server.serve("/2025", JANUARY), server.serve("/2026", JUNE)
    serve_index(server, Elm=old, Oak=f"{server.url}/oak")
    cli("hospital", "discover", server.url, "--only", "elm")
    cli("hospital", "fetch")
    serve_index(server, Renamed=old, Oak=f"{server.url}/oak")
    assert "unchanged" in cli("hospital", "fetch").stdout
    serve_index(server, Oak=f"{server.url}/oak", Renamed=new)
    assert "loaded" in cli("hospital", "fetch").stdout
    assert (dollars(folder), listed(cli)["url"]) == ([200, 300], new)

    server.serve("/cms-hpt.txt", lambda request: request.reply(500))
    outcome = cli("hospital", "fetch")
    assert "unchanged" in outcome.stdout and "may be out of date" in outcome.stderr
    assert dollars(folder) == [200, 300] and "500" in listed(cli)["problem"]

    serve_index(server, Ash=f"{server.url}/ash", Oak=f"{server.url}/oak")
    assert f"no longer lists {new}" in cli("hospital", "fetch", exit_code=1).stderr
    serve_index(server, Renamed=new)
    cli("hospital", "fetch")
    assert "download_succeeded" not in listed(cli)["failing_checks"]


def test_a_sites_index_is_read_once_for_all_its_publishers(cli, home, server):
    serve_index(server, Elm=f"{server.url}/elm", Oak=f"{server.url}/oak")
    cli("hospital", "discover", server.url, "--add")
    server.log.clear()
    poll(home.path, *links_of(home.reopened().settings.hospitals))
    assert [each.path for each in server.log] == ["/robots.txt", "/cms-hpt.txt", "/elm", "/oak"]


def test_a_link_is_followed_only_where_there_is_no_doubt():
    one, two = Location("Elm", "https://a.example/1"), Location("Elm", "https://a.example/2?sig=x")
    assert relisted([one, two], "Elm", "https://a.example/2?sig=REDACTED") == two
    assert relisted([one, two], "Elm", "https://a.example/0") is None
    assert relisted([one, Location("Elm", "")], "Oak", "https://a.example/0") == one


def test_robots_txt_can_be_overridden_for_one_publisher(cli, server):
    server.serve("/robots.txt", lambda request: request.reply(503, headers={"Retry-After": 9999}))
    for name in "elm", "oak":
        cli("hospital", "add", name, server.serve(f"/{name}", JANUARY))
    assert "hospital add elm --ignore-robots" in cli("hospital", "fetch", exit_code=1).stderr
    cli("hospital", "add", "elm", "--ignore-robots")
    elm, oak = cli("hospital", "fetch", "--json", exit_code=1).json
    assert (elm["status"], oak["status"]) == ("loaded", "download_failed")
    cli("hospital", "add", "elm", "--honour-robots")
    cli("hospital", "fetch", "elm", exit_code=1)


def test_a_refusal_stands_in_the_list_until_a_later_file_loads(cli, folder, server):
    cli("hospital", "add", "elm", server.serve("/elm", price_file(5, -1)))
    for _ in range(2):
        cli("hospital", "fetch", exit_code=1)
        assert "over the limit" in listed(cli)["problem"]
    load(folder, JUNE)
    cli("hospital", "fetch", exit_code=1)
    assert {"file_accepted", "download_succeeded"} & {*listed(cli)["failing_checks"]} == {
        "download_succeeded"
    }


def test_a_stray_byte_is_refused_until_the_encoding_that_it_names_is_set(cli, server):
    stray = price_file(5, name="Children’s Hospital").replace(b"Payer 0", b"Pe\xf1a")
    cli("hospital", "add", "elm", server.serve("/elm", stray))
    assert "byte 0xF1" in cli("hospital", "fetch", exit_code=1).stderr
    cli("hospital", "add", "elm", "--encoding", "utf-8+cp1252")
    cli("hospital", "fetch")
    assert listed(cli)["hospital_name"] == "Children’s Hospital"


def test_a_file_that_was_removed_is_not_fetched_back(cli, folder, server):
    cli("hospital", "add", "elm", url := server.serve("/elm", JANUARY))
    cli("hospital", "fetch")
    cli("hospital", "remove", "elm", "--file", url, "--apply")
    assert "unchanged" in cli("hospital", "fetch").stdout
    assert runs(folder) == []


def test_an_id_that_differs_only_in_case_is_not_recorded(cli, folder):
    load(folder, JANUARY)
    assert "elm" in cli("hospital", "add", "Elm", "https://a.example/", exit_code=1).stderr


def test_a_signature_is_sent_but_kept_only_in_the_settings(cli, folder, server):
    server.serve("/elm", lambda r: r.file(JANUARY) if "sig=s3cret" in r.path else r.reply(403))
    url, gone, bad = (f"{server.url}/{name}?sig=s3cret" for name in ("elm", "gone", "bad"))
    server.serve("/bad", price_file(5, -1))
    serve_index(server, Ash=url)
    outcomes = [
        cli("hospital", "ingest", url, "--publisher", "oak", "--json"),
        cli("hospital", "ingest", bad, "--publisher", "oak", exit_code=1),
        cli("hospital", "add", "gone", gone, "--json"),
        cli("hospital", "discover", f"{server.url}/cms-hpt.txt?token=s3cret", "--add", "--json"),
        cli("hospital", "fetch", "--json", exit_code=1),
        cli("hospital", "list", "--json"),
    ]
    assert dollars(folder) == [100, 100]
    assert "s3cret" not in repr(outcomes)
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert [path.name for path in files if b"s3cret" in path.read_bytes()] == ["civiclake.toml"]
