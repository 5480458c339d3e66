import gzip
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from openarg_assets.database import connect
from openarg_assets.errors import DatabaseUnavailableError
from openarg_assets.harvest import batch, visit
from openarg_assets.harvest.batch import land_due
from openarg_assets.harvest.crawl import crawl
from openarg_assets.harvest.lanes import HEAVY, LIGHT
from openarg_assets.harvest.options import SizeCaps
from openarg_assets.harvest.outcomes import Harvest
from openarg_assets.portals import ckan, dcat
from openarg_assets.portals.listing import PortalCatalogError
from openarg_assets.portals.portal import Portal
from source_files.errors import MemoryLimitError
from tests.archives import zipped
from tests.openarg_assets.ckan_portal import CSV, QUICK, CkanPortal
from tests.web_server import WebServer, redirect_to

LONG_CSV = CSV + b"Este,7\n" * 1000


@pytest.fixture
def site():
    with CkanPortal() as site:
        yield site


@pytest.fixture
def db(postgres_url):
    with connect(postgres_url) as db:
        yield db


@pytest.fixture
def city(site, postgres_url, tmp_path):
    return Harvest("city", Portal(url=site.url), postgres_url, tmp_path / "scratch", policy=QUICK)


def results(outcomes):
    return {each.identity.removeprefix("city::"): each.category or each.status for each in outcomes}


def harvested(harvest, retry=False):
    crawl(harvest, retry=retry)
    return results(land_due(harvest, LIGHT))


def recorded(db, columns):
    rows = db.execute(f"SELECT source_id, {columns} FROM cached_datasets")
    return {source_id: values[0] if len(values) == 1 else (*values,) for source_id, *values in rows}


def versions(db):
    rows = db.execute("SELECT resource_identity, version FROM raw_table_versions ORDER BY 1, 2")
    return [f"{identity.removeprefix('city::')} v{version}" for identity, version in rows]


def without_validators(content):
    return lambda request: request.reply(200, content)


def test_each_failure_has_its_category_and_stops_no_other(site, city, db, tmp_path):
    (secret := tmp_path / "secret.csv").write_bytes(CSV)
    with WebServer() as intranet:
        site.publish("good", format="XLS")
        site.publish("login", b"<!DOCTYPE html><html>Ingresar</html>")
        site.publish("report", b"%PDF-1.7 ...")
        site.publish("blank", b"")
        site.publish("broken", b'[{"a": 1}, {"a": ')
        site.publish("missing", lambda request: request.reply(404))
        site.publish("local", url=secret.as_uri())
        site.publish("inside", redirect_to(intranet.serve("/a.csv", CSV)))
        site.publish("map", format="WMS")
        assert harvested(city) == {
            "good": "landed",
            "login": "html_as_data",
            "report": "unsupported_format",
            "blank": "empty",
            "broken": "parse_error",
            "missing": "download_http_error",
            "local": "policy_forbidden_address",
            "inside": "policy_forbidden_address",
        }
        assert intranet.connections == 0
    state = recorded(db, "status, error_category, attempt_count")
    assert state["good"] == ("ready", None, 0)
    assert state["login"] == ("failed", "html_as_data", 1)
    assert state["missing"] == ("failed", "download_http_error", 1)
    assert state["map"] == ("skipped", None, 0)
    assert versions(db) == ["good v1"]
    assert not any(city.scratch.iterdir())


def test_only_what_changed_is_downloaded_or_written(site, city, db):
    site.publish("same")
    site.publish("changed")
    site.publish("refused", b"%PDF-1.7")
    site.publish("plain", without_validators(CSV))
    harvested(city)
    site.bodies_sent()
    site.publish("changed", LONG_CSV)
    assert harvested(city) == {
        "same": "unchanged",
        "changed": "landed",
        "refused": "unsupported_format",
        "plain": "unchanged",
    }
    assert site.bodies_sent() == ["changed", "plain"]
    assert versions(db) == ["changed v1", "changed v2", "plain v1", "same v1"]
    assert recorded(db, "attempt_count")["refused"] == 2
    harvested(city, retry=True)
    assert site.bodies_sent() == ["plain", "refused"]


def test_a_bad_day_leaves_the_live_version_and_heals(site, city, db):
    site.publish("a")
    harvested(city)
    for fault in (lambda request: request.reply(503), b"<html>Mantenimiento</html>"):
        site.publish("a", fault)
        harvested(city)
        assert recorded(db, "status, attempt_count") == {"a": ("failed", 1)}
        site.publish("a")
        assert harvested(city) == {"a": "unchanged"}
        assert recorded(db, "status, error_category, attempt_count") == {"a": ("ready", None, 0)}
    assert versions(db) == ["a v1"]


def test_unchanged_bytes_land_again_when_their_table_would_differ_or_is_gone(site, city, db):
    site.publish("a")
    harvested(city)
    city = replace(city, portal=Portal(url=site.url, date_order="dmy"))
    assert harvested(city) == {"a": "landed"}
    db.execute(f"DROP TABLE raw.{recorded(db, 'table_name')['a']} CASCADE")
    assert harvested(city) == {"a": "landed"}
    [view] = db.execute("SELECT 'live.' || view_name FROM catalog_resources").fetchone()
    db.execute(f"DROP VIEW {view}")
    assert harvested(city) == {"a": "unchanged"}
    assert len(db.execute(f"TABLE {view}").fetchall()) == 2
    city = replace(city, use_raw_layer=False)
    assert [harvested(city), harvested(city)] == [{"a": "landed"}, {"a": "unchanged"}]


def test_caps_hold_on_the_probe_the_stream_the_real_format_and_the_unpacked_size(site, city):
    unstated = {"Content-Length": None, "Connection": "close"}
    site.publish("probed", LONG_CSV)
    site.publish("streamed", lambda request: request.reply(200, LONG_CSV, unstated))
    site.publish("mislabelled", LONG_CSV, format="JSON")
    site.publish("gzipped", gzip.compress(LONG_CSV))
    site.publish("zipped", zipped({"a.csv": LONG_CSV}), format="ZIP")
    site.publish("many", zipped({f"m{n}.csv": LONG_CSV[:3000] for n in range(4)}), format="ZIP")
    found = harvested(replace(city, caps=SizeCaps(csv=5000, unpacked=10_000)))
    assert found == dict.fromkeys(site.resources, "policy_too_large")
    assert "probed" not in site.bodies_sent()
    assert harvested(city) == dict.fromkeys(site.resources, "landed")


def test_a_host_that_refuses_head_is_still_harvested(site, city):
    site.publish("a", lambda r: r.reply(403) if r.command == "HEAD" else r.file(CSV))
    assert harvested(city) == {"a": "landed"}


def test_large_and_hungry_files_wait_for_the_heavy_lane(site, city, monkeypatch):
    def land_if_fed(db, arrival, options, land=visit.land, **mode):
        if arrival.source_id == "hungry" and options.memory_bytes < HEAVY.memory_bytes:
            raise MemoryLimitError("needs more memory")
        return land(db, arrival, options, **mode)

    monkeypatch.setattr(visit, "land", land_if_fed)
    city = replace(city, caps=SizeCaps(heavy=5000))
    site.publish("small")
    site.publish("hungry", gzip.compress(CSV))
    site.publish("large", LONG_CSV)
    assert harvested(city) == {"small": "landed", "hungry": "deferred", "large": "deferred"}
    assert results(land_due(city, HEAVY)) == {"hungry": "landed", "large": "landed"}
    assert harvested(city) == dict.fromkeys(site.resources, "unchanged")


def test_small_files_share_transactions_and_a_bad_one_fails_alone(site, city, db, monkeypatch):
    monkeypatch.setattr(batch, "GROUP_SECONDS", 60)
    good = [f"r{number:02}" for number in range(30)]
    for name in good:
        site.publish(name)
    site.publish("r10_notes", b"The service is down for maintenance until Monday.\n")
    assert harvested(city) == dict.fromkeys(good, "landed") | {"r10_notes": "unsupported_format"}
    [(transactions,)] = db.execute("SELECT count(DISTINCT xmin::text) FROM raw_table_versions")
    assert transactions <= LIGHT.workers
    assert recorded(db, "attempt_count") == dict.fromkeys(good, 0) | {"r10_notes": 1}


def test_an_interrupted_harvest_resumes(site, city):
    for name in "abc":
        site.publish(name, without_validators(CSV))
    crawl(city)
    land_due(city, LIGHT, limit=2)
    assert harvested(city) == {"c": "landed"}
    assert site.bodies_sent() == ["a", "b", "c"]
    assert harvested(city) == dict.fromkeys("abc", "unchanged")


KILLED_BY_THE_MONSTER = """
import os, signal
from source_files.tables import read

def read_tables(file, *rest, read_tables=read.read_tables):
    if file.name.endswith("/monster"):
        os.kill(os.getpid(), signal.SIGKILL)
    return read_tables(file, *rest)

read.read_tables = read_tables
from civiclake.cli.main import run
run()
"""


def test_a_file_that_kills_every_harvest_is_set_aside_until_it_changes(site, city, db, home):
    for name in ("a", "monster", "z"):
        site.publish(name)
    command = [sys.executable, "-c", KILLED_BY_THE_MONSTER, "raw", "harvest", site.url, "--id=city"]
    for _ in range(visit.MAX_UNFINISHED_READS):
        assert subprocess.run(command).returncode == -signal.SIGKILL
    assert recorded(db, "status") == {"a": "ready", "monster": "landing", "z": "ready"}
    assert recorded(db, "attempt_count")["monster"] == visit.MAX_UNFINISHED_READS
    assert harvested(city)["monster"] == harvested(city)["monster"] == "interrupted"
    site.publish("monster", LONG_CSV)
    assert harvested(city)["monster"] == "landed"
    assert versions(db) == ["a v1", "monster v1", "z v1"]


def test_ctrl_c_does_not_wait_for_a_silent_server(site, db, cli):
    asked, released = threading.Event(), threading.Event()
    site.publish("a", lambda request: (asked.set(), released.wait(60)))
    process = cli.start(
        *("raw", "harvest", site.url),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert asked.wait(60)
    process.send_signal(signal.SIGINT)
    _, stderr = process.communicate(timeout=30)
    released.set()
    assert process.returncode and "Traceback" not in stderr
    assert recorded(db, "status, due") == {"a": ("pending", True)}


def test_losing_postgres_ends_the_harvest_and_blames_no_resource(site, city, db):
    def cut_the_harvest_off(request):
        db.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
            " WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )
        request.file(CSV)

    site.publish("a", cut_the_harvest_off)
    with pytest.raises(DatabaseUnavailableError):
        harvested(city)
    assert recorded(db, "status, due") == {"a": ("pending", True)}


def test_two_harvests_at_once_download_each_file_once(site, city):
    for name in "abcdef":
        site.publish(name)
    with ThreadPoolExecutor() as pool:
        list(pool.map(harvested, [city, city]))
    assert site.bodies_sent() == list("abcdef")


def test_a_regenerated_id_keeps_its_identity(site, city, db):
    site.publish("old", name="Pozos")
    harvested(city)
    site.resources["old"] |= {"id": "new", "url": site.serve("/files/new", LONG_CSV)}
    assert [harvested(city), harvested(city)] == [{"old": "landed"}, {"old": "unchanged"}]
    assert (recorded(db, "listed_id"), versions(db)) == ({"old": "new"}, ["old v1", "old v2"])


def test_only_a_whole_unfiltered_crawl_counts_as_a_miss(site, city, db):
    for name in "abc":
        site.publish(name)
    harvested(city)
    del site.resources["c"]
    assert harvested(replace(city, portal=Portal(url=site.url, datasets=("b",)))).keys() == {"b"}
    missed = recorded(db, "last_seen_at < (SELECT max(started_at) FROM crawls)")
    assert missed == {"a": False, "b": False, "c": True}
    assert harvested(replace(city, portal=Portal(url=site.url, limit=1))).keys() == {"a"}
    site.max_rows = 1
    site.serve(ckan.SEARCH_PATH, lambda r: site.search(r) if "start=0" in r.path else r.reply(500))
    assert "500" in crawl(city).problem
    crawls = db.execute("SELECT complete, filtered FROM crawls ORDER BY crawl_id").fetchall()
    assert crawls == [(True, False), (True, True), (False, True), (False, False)]
    assert versions(db) == ["a v1", "b v1", "c v1"]


def test_an_outage_of_one_catalog_does_not_switch_to_another(site, city):
    site.publish("a")
    crawl(city)
    site.serve(dcat.DATA_JSON_PATH, b'{"dataset": []}')
    site.serve(ckan.SEARCH_PATH, b"<html>Mantenimiento</html>")
    with pytest.raises(PortalCatalogError, match="a web page"):
        crawl(city)


def test_the_command_records_a_portal_with_its_filters(site, db, cli, home):
    site.publish("pozos", name="Pozos de agua")
    site.publish("plazas")
    first = cli("raw", "harvest", site.url, "--id", "city", "--search", "agua", "--json").json
    assert (first["listed"], first["landed"]) == (2, 1)
    [table] = first["resources"][0]["tables"]
    assert db.execute(f"SELECT sum(pozos) FROM {table['view']}").fetchone()[0] == 8
    assert home.reopened().settings.portals == {"city": Portal(url=site.url, search="agua")}
    assert "city: 1 unchanged" in cli("raw", "harvest", site.url).stdout
    assert cli("raw", "portals", "--json").json[0]["filters"] == "search agua"
    assert "city: 1 landed, 1 unchanged" in cli("raw", "harvest", "city", "--all").stdout
    assert home.reopened().settings.portals == {"city": Portal(url=site.url)}


def test_the_command_takes_caps_from_the_environment(site, db, cli, monkeypatch):
    site.publish("a", LONG_CSV)
    monkeypatch.setenv("OPENARG_MAX_DOWNLOAD_CSV_BYTES", "5000")
    assert "policy_too_large" in cli("raw", "harvest", site.url, exit_code=1).stdout
    monkeypatch.setenv("OPENARG_MAX_DOWNLOAD_CSV_BYTES", "50000")
    monkeypatch.setenv("OPENARG_HEAVY_ROUTE_BYTES", "5000")
    assert ": 1 landed (" in cli("raw", "harvest", site.url).stdout


def test_the_command_records_no_site_without_a_catalog(site, db, cli, home):
    site.routes.clear()
    assert "found no catalog" in cli("raw", "harvest", site.url, exit_code=1).stderr
    assert (
        "not a known encoding"
        in cli("raw", "harvest", site.url, "--encoding=x", exit_code=1).stderr
    )
    assert not home.reopened().settings.portals
