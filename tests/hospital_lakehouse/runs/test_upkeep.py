"""`hospital rebuild` and `hospital cleanup`."""

from datetime import timedelta

import duckdb
import pytest

from catalog_layout.lake import Lake
from catalog_layout.reader import open_reader
from civiclake.home import Home
from hospital_lakehouse.intake.record import similar_ids
from hospital_lakehouse.runs import identity
from hospital_lakehouse.runs.views import view_schemas
from tests.hospital_lakehouse.sources.examples import (
    JANUARY,
    JUNE,
    OTHER_DAY,
    assert_sound,
    clean_up,
    damage,
    dollars,
    load,
    price_file,
    query,
    runs,
)


@pytest.fixture
def upgrade(monkeypatch):
    return lambda: monkeypatch.setattr(identity, "transformation_fingerprint", lambda: "upgraded")


def statuses(outcome):
    return [record["status"] for record in outcome.json]


def test_an_upgrade_is_rebuilt_from_the_archive_and_the_old_runs_go_later(cli, folder, upgrade):
    load(folder, JUNE)
    assert not load(folder, JANUARY).is_current
    old = {run.run_id for run in runs(folder)}
    cli("catalog", "export")
    archives = sorted(folder.glob("files/hospital/input-raw/**/*"))
    upgrade()

    assert statuses(cli("hospital", "rebuild", "--json")) == ["rebuilt"] * 2
    assert statuses(cli("hospital", "rebuild", "elm", "--json")) == ["verified"] * 2
    assert (dollars(folder), dollars(folder, "hospital_history")) == ([200, 300], [100, 200, 300])

    assert statuses(cli("hospital", "cleanup", "--apply", "--json")) == ["soaking"] * 2
    assert "dry run" in cli("hospital", "cleanup", "--soak-days", 0).stdout
    assert len(runs(folder)) == 4
    cli("hospital", "cleanup", "--soak-days", 0, "--apply")
    new = {run.run_id for run in runs(folder)}
    audit = cli("hospital", "cleanup", "--audit", "--json").json
    assert ({r["run_id"] for r in audit}, {r["replaced_by"] for r in audit}) == (old, new)
    assert sorted(folder.glob("files/hospital/input-raw/**/*")) == archives
    assert_sound(folder)
    with duckdb.connect(folder / "warehouse.duckdb", read_only=True) as warehouse:
        assert warehouse.sql("SELECT count(*) FROM hospital.stg_payer_rate").fetchall() == [(2,)]


def test_a_rebuild_keeps_the_accepted_share_and_goes_on_past_a_failure(cli, folder, upgrade):
    source = load(folder, JANUARY, "ash").manifest.source
    load(folder, price_file(5, -1), max_rejected=0.5)
    (folder / "files" / source.path).unlink()
    upgrade()
    outcome = cli("hospital", "rebuild", "--json", exit_code=1)
    assert [(r["publisher_id"], r["status"]) for r in outcome.json] == [("elm", "rebuilt")]
    assert "ash: The archived source" in outcome.stderr
    assert (
        "No file has been loaded for oak" in cli("hospital", "rebuild", "oak", exit_code=1).stderr
    )


def test_a_run_stays_while_its_replacement_is_damaged(cli, folder):
    replaced = load(folder, JANUARY).manifest.run
    damage(folder, load(folder, JANUARY, as_of=OTHER_DAY).manifest.run.run_id)
    outcome = cli("hospital", "cleanup", "--soak-days", 0, "--apply", "--json", exit_code=1)
    assert statuses(outcome) == ["kept"]
    assert "civiclake hospital rebuild elm" in outcome.stderr

    cli("hospital", "rebuild", "elm")
    (folder / "files" / replaced.manifest_key).write_text("damaged too")
    assert [removal.status for removal in clean_up(folder)] == ["removed"]
    assert_sound(folder)


def test_loading_a_file_as_at_first_undoes_a_wrong_encoding(folder):
    accented = price_file(1, name="Peña")
    load(folder, accented)
    load(folder, accented, encoding="cp1252")
    again = load(folder, accented).manifest.run
    assert query(folder, "SELECT hospital_name FROM hospital.hospital_file") == [("Peña",)]
    assert [removal.replaced_by for removal in clean_up(folder)] == [again.run_id] * 2


def test_a_query_that_began_before_a_rebuild_outlasts_clean_up(cli, folder, upgrade):
    load(folder, JUNE)
    with Lake.in_folder(folder) as lake, open_reader(lake, view_schemas()) as reader:
        sql = "SELECT count(*) FROM hospital.stg_payer_rate"
        resolved = reader.query(sql)
        upgrade()
        cli("hospital", "rebuild")
        cli("hospital", "cleanup", "--apply")
        assert resolved.execute(sql).fetchall() == [(2,)]
        clean_up(folder, soak=timedelta(0))
        with pytest.raises(duckdb.IOException):  # so the query did depend on the replaced run
            resolved.execute(sql)


@pytest.mark.exhaustive
def test_fetch_rebuild_and_clean_up_on_s3_and_glue(cli, server, upgrade, monkeypatch):
    from tests.strict_aws import strict_aws

    with strict_aws() as aws:
        settings = {"CIVICLAKE_FILES": aws.new_bucket(), "CIVICLAKE_CATALOG": "glue"}
        for name, value in (aws.environment | settings).items():
            monkeypatch.setenv(name, value)
        cli("hospital", "add", "elm", server.serve("/elm", JUNE))
        assert statuses(cli("hospital", "fetch", "--json")) == ["loaded"]
        with Home.from_environment().lake() as lake:
            assert similar_ids(lake, ["ELM", "oak"]) == {"elm"}
        upgrade()
        assert statuses(cli("hospital", "fetch", "--json")) == ["unchanged"]
        assert statuses(cli("hospital", "rebuild", "--json")) == ["rebuilt"]
        removal = cli("hospital", "cleanup", "--soak-days", 0, "--apply", "--json")
        assert statuses(removal) == ["removed"]
        assert statuses(cli("hospital", "verify", "--json")) == ["verified"]
        cli("catalog", "check")


def test_a_rebuild_takes_the_encoding_from_the_settings_or_its_option(cli, folder):
    load(folder, price_file(1, name="Peña").decode().encode("cp850"), encoding="cp1252")
    name = "SELECT hospital_name FROM hospital.hospital_file"
    cli("hospital", "rebuild", "--encoding", "iso8859-15")
    assert statuses(cli("hospital", "rebuild", "--json")) == ["verified"]
    assert query(folder, name) == [("Pe€a",)]
    cli("hospital", "add", "elm", "--encoding", "cp850")
    cli("hospital", "rebuild")
    assert query(folder, name) == [("Peña",)]
