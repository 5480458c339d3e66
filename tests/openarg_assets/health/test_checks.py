"""Each check passes on a sound portal, and fails alone on the damage that it is there to find."""

import time

import pytest

from openarg_assets.database import connect
from openarg_assets.health import checks
from openarg_assets.health.checks import check_portal_tables
from tests.openarg_assets.ckan_portal import CSV, CkanPortal


@pytest.fixture
def db(postgres_url):
    with connect(postgres_url) as db:
        yield db


@pytest.fixture
def site(db, cli):
    with CkanPortal() as site:
        for content in (CSV, CSV + b"Este,7\n" * 20 + b"Oeste,1,too,long\n"):
            site.publish("a", content)
            cli("raw", "harvest", site.url, "--id", "city")
        yield site


def failing(db, portal="city"):
    found = check_portal_tables(db, portal)
    return {check.name: offences[0].problem for check, offences in found.items() if offences}


def test_each_kind_of_damage_fails_its_own_check(site, db):
    [stem] = db.execute("SELECT view_name FROM catalog_resources").fetchone()
    old, live = f"raw.{stem}__v1", f"raw.{stem}__v2"
    damages = {
        f"DROP TABLE {old}": "registry_matches_tables",
        f"CREATE TABLE raw.{stem}__v9 ()": "registry_matches_tables",
        "UPDATE raw_table_versions SET superseded_at = NULL": "registry_matches_tables",
        "UPDATE raw_table_versions SET superseded_at = now()": "registry_matches_tables",
        f"ALTER TABLE {live} RENAME _ingested_at TO x": "has_lineage",
        f"ALTER TABLE {live} DROP _ingest_row_id CASCADE": "has_lineage",
        f"UPDATE {live} SET _source_file_hash = 'x' WHERE pozos = 3": "has_lineage",
        f"DELETE FROM {live} WHERE pozos = 3": "rows_reconcile",
        "DELETE FROM rows_set_aside": "rows_reconcile",
        "UPDATE cached_datasets SET checked_at = now() - interval '3 days'": "is_fresh",
        "INSERT INTO crawls (portal, problem) VALUES ('city', 'HTTP 500')": "catalogue_was_read",
        "UPDATE crawls SET started_at = now() - interval '3 days'": "is_fresh",
    }
    assert failing(db) == {}
    for damage, check in damages.items():
        with db.transaction(force_rollback=True):
            db.execute(damage)
            assert list(failing(db)) == [check], damage
            assert failing(db, "town").keys() == {"catalogue_was_read", "is_fresh"}


def test_drift_blocked_views_and_failures_are_named(site, db, cli):
    [stem] = db.execute("SELECT view_name FROM catalog_resources").fetchone()
    db.execute(f"CREATE VIEW mine AS SELECT barrio FROM live.{stem}")
    site.publish("a", b"zona,pozos\n" + b"Norte,3.5\n" * 20)
    site.publish("b", lambda request: request.reply(404))
    cli("raw", "harvest", "city")
    found = failing(db)
    assert found.keys() == {"no_schema_drift", "live_views_follow", "no_failed_resources"}
    assert found["no_schema_drift"] == (
        "v3: barrio was dropped, pozos went from bigint to numeric, zona was added"
    )
    assert "mine" in found["live_views_follow"]
    assert "404" in found["no_failed_resources"]

    db.execute("DROP VIEW mine")
    del site.resources["b"]
    cli("raw", "harvest", "city")
    assert failing(db).keys() == {"no_schema_drift"}


def test_a_drift_warning_outlasts_the_versions(site, db, cli):
    for rows in (22, 23):
        site.publish("a", b"barrio,pozos,nuevo\n" + b"Este,7,1\n" * rows)
        cli("raw", "harvest", "city")
    cli("raw", "cleanup", "--keep-last", 1, "--soak-days", 0, "--apply")
    assert failing(db) == {"no_schema_drift": "v3: nuevo was added"}


def test_a_portal_that_was_never_read_is_not_fresh(db):
    assert failing(db).keys() == {"catalogue_was_read", "is_fresh"}


@pytest.mark.parametrize("damage", ["DELETE FROM {} WHERE pozos = 3", "TRUNCATE {}"])
def test_among_many_tables_only_those_written_to_are_read(site, db, monkeypatch, damage):
    monkeypatch.setitem(checks.ALWAYS_SCANNED, "newest", 0)
    read, faults_of = [], checks._faults_of
    monkeypatch.setattr(checks, "_faults_of", lambda *table: read.append(1) or faults_of(*table))
    [table] = db.execute("SELECT 'raw.' || table_name FROM catalog_resources").fetchone()
    others = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND usename > ''"
    while db.execute(others).rowcount > 1:  # A session reports its writes as it ends.
        time.sleep(0.01)
    assert (failing(db), read) == ({}, [])
    db.execute(damage.format(table))
    db.execute("SELECT pg_stat_force_next_flush()")
    assert failing(db).keys() == {"rows_reconcile"}
    db.execute("SELECT pg_stat_reset()")
    assert failing(db).keys() == {"rows_reconcile"}
