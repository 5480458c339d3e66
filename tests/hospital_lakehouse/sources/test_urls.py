"""`hospital ingest URL` and `hospital fetch`, against a server on loopback."""

import base64
import itertools
import time
from functools import partial
from types import SimpleNamespace

import pytest

from hospital_lakehouse import ingest
from hospital_lakehouse.sources import fetching
from hospital_lakehouse.sources.links import Link
from tests.hospital_lakehouse.sources import children
from tests.hospital_lakehouse.sources.examples import (
    JANUARY,
    JUNE,
    assert_sound,
    dollars,
    poll,
    price_file,
    strays,
)

CUT_OFF = JUNE[:-20]


def answers(server, path="/elm"):
    return [exchange.status for exchange in server.log if exchange.path == path]


def everything_in(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_a_url_is_linked_into_the_archive_and_asked_conditionally(cli, folder, server, monkeypatch):
    downloaded = []
    real = fetching.admit_snapshot

    def note_inode(lake, record, path, *arguments, **options):
        downloaded.append(path.stat().st_ino)
        return real(lake, record, path, *arguments, **options)

    monkeypatch.setattr(fetching, "admit_snapshot", note_inode)
    command = ("hospital", "ingest", server.serve("/elm", JANUARY), "--publisher", "elm", "--json")
    assert [cli(*command).json["reused"] for _ in range(2)] == [False, True]
    [archived] = folder.glob("files/hospital/input-raw/sources/*/*")
    assert downloaded == [archived.stat().st_ino]

    archived.write_bytes(b"damaged")
    assert "--repair" in cli(*command, exit_code=1).stderr
    assert cli(*command, "--repair").json["reused"]
    archived.unlink()
    assert cli(*command).json["reused"]
    assert answers(server) == [200, 304, 304, 200, 200]


def test_a_password_is_sent_but_never_stored_or_printed(cli, folder, server):
    def guarded(request):
        expected = "Basic " + base64.b64encode(b"me:sesame").decode()
        request.file(JANUARY) if request.headers["Authorization"] == expected else request.reply(
            401
        )

    url = server.serve("/elm", guarded).replace("//", "//me:sesame@")
    server.serve("/cut", CUT_OFF)
    outcomes = [cli("hospital", "ingest", url, "--publisher", "elm")]
    for wrong in ("elm", "gone"), ("elm", "cut"), ("http", "ftp"), ("sesame", "sesame/x"):
        source = url.replace(*wrong)
        outcomes.append(cli("hospital", "ingest", source, "--publisher", "elm", exit_code=1))
    outcomes.append(cli("hospital", "add", "elm", url, exit_code=1))
    outcomes.append(cli("hospital", "add", url, exit_code=1))
    outcomes.append(cli("hospital", "discover", url, exit_code=1))
    assert dollars(folder) == [100]
    assert "sesame" not in repr(outcomes)
    assert b"sesame" not in everything_in(folder)


@pytest.mark.parametrize(("size", "cause"), [(15 << 30, "free disk"), (65 << 30, "over the limit")])
def test_room_is_checked_before_the_body_is_read(cli, server, monkeypatch, size, cause):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=10 << 30))
    url = server.serve("/elm", lambda request: request.reply(200, b"", {"Content-Length": size}))
    assert cause in cli("hospital", "ingest", url, "--publisher", "elm", exit_code=1).stderr


def test_bad_replies_spoil_neither_the_validators_nor_the_last_good_run(folder, server):
    link = Link("elm", server.serve("/elm", JANUARY))
    assert poll(folder, link) == ["loaded"]
    for reply in [
        b"<!DOCTYPE html><title>Back soon</title>",
        b"<?xml version='1.0'?><Error>AccessDenied</Error>",
        b'{"error": "try later"}',
        b"Service unavailable",
        b"",
        lambda request: request.reply(503),
        lambda request: request.reply(404),
    ]:
        server.serve("/elm", reply)
        assert poll(folder, link) == ["download_failed"]
    assert dollars(folder) == [100]
    assert len(list(folder.glob("files/hospital/input-raw/sources/*/*"))) == 1
    server.serve("/elm", JANUARY)
    assert (poll(folder, link), answers(server)[-1]) == (["unchanged"], 304)


def test_only_new_bytes_are_built_and_an_older_file_does_not_become_current(folder, server):
    link = Link("elm", server.serve("/elm", lambda request: request.reply(200, JUNE)))
    assert [*poll(folder, link), *poll(folder, link)] == ["loaded", "unchanged"]
    assert answers(server) == [200, 200]
    server.serve("/elm", JANUARY)
    assert poll(folder, link) == ["loaded"]
    assert dollars(folder) == [200, 300]


def test_a_refused_file_is_tried_again_only_on_other_terms(folder, server, monkeypatch):
    loads = []
    monkeypatch.setattr(fetching, "load", lambda *given: loads.append(1) or ingest.load(*given))
    link = Link("elm", server.serve("/elm", price_file(5, -1)))
    assert [*poll(folder, link), *poll(folder, link)] == ["load_failed"] * 2
    assert (len(loads), answers(server)) == (1, [200, 304])
    assert poll(folder, link, max_rejected=0.5) == ["loaded"]


@pytest.mark.parametrize(
    "steps", [[30], pytest.param(itertools.count(), marks=pytest.mark.exhaustive)]
)
def test_a_load_that_was_killed_is_not_forgotten(nursery, tmp_path, server, steps, record_property):
    link = Link("elm", server.serve("/elm", JANUARY))
    recoveries = []
    for step in steps:
        folder = tmp_path / str(step)
        if not nursery.killed_at(step, children.watch_persistence, partial(poll, folder, link)):
            break
        assert dollars(folder) in ([], [100])
        recoveries.append((*poll(folder, link), answers(server)[-1]))
        assert dollars(folder) == [100]
        assert strays(folder) == []
    record_property("kill_points", len(recoveries))
    assert ("loaded", 304) in recoveries


def test_a_file_whose_load_broke_goes_last_and_stops_no_other(folder, server, monkeypatch):
    order = []

    def broken(incoming):
        order.append(incoming.archived.publisher_id)
        raise RuntimeError

    monkeypatch.setattr(ingest, "_load", broken)
    links = [Link(name, server.serve(f"/{name}", JANUARY)) for name in ("ash", "elm", "oak")]
    poll(folder, links[0])
    assert poll(folder, *links) == ["load_failed"] * 3
    assert order[-1] == "ash"


def test_fetch_honors_robots_and_the_hosts_pace_and_goes_on_past_failures(cli, folder, server):
    times = []
    server.serve("/robots.txt", b"User-agent: *\nDisallow: /private\n")
    server.serve("/private", JUNE)
    server.serve("/gone", lambda request: times.append(time.monotonic()) or request.reply(404))
    server.serve("/elm", lambda request: times.append(time.monotonic()) or request.file(JANUARY))
    for name in ("private", "gone", "elm"):
        cli("hospital", "add", name, f"{server.url}/{name}")
    outcome = cli("hospital", "fetch", "--json", exit_code=1)
    assert {visit["publisher_id"]: visit["status"] for visit in outcome.json} == {
        "elm": "loaded",
        "gone": "download_failed",
        "private": "download_failed",
    }
    assert "robots.txt forbids" in outcome.stderr
    assert (answers(server, "/private"), answers(server, "/robots.txt")) == ([], [200])
    assert times[1] - times[0] > 0.5
    assert_sound(folder)
    elm, gone, _ = cli("hospital", "list", "--json").json
    assert (elm["period"], gone["period"]) == ("2026-01", None)
    assert elm["severity"] != "error"
    assert "404" in gone["problem"]
    assert "No URL is recorded for oak" in cli("hospital", "fetch", "oak", exit_code=1).stderr


def test_a_publishers_own_settings_apply_to_ingest(cli, tmp_path):
    source = tmp_path / "prices.json"
    source.write_bytes(price_file(5, -1, name="Łódź").decode().encode("cp1250"))
    cli("hospital", "add", "elm", "--encoding", "cp1250", "--max-rejected", 0.5)
    command = ("hospital", "ingest", source, "--publisher", "elm", "--json")
    assert cli(*command).json["hospital_name"] == "Łódź"
    assert "over the limit of 0." in cli(*command, "--max-rejected", 0, exit_code=1).stderr
