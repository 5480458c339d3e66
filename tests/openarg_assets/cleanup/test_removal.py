"""What was derived from removed data goes with it."""

import duckdb
import pytest

from openarg_assets.marts import export
from tests.openarg_assets.ckan_portal import CkanPortal
from tests.openarg_assets.landing.layer import csv

SECRET, KEPT = 987654, 1


@pytest.fixture
def marts(layer, cli, home):
    """Marts that hold the rows of p::a in each way there is, and one that does not."""
    view = layer.table("a", csv(SECRET)).view
    layer.land("b", csv(KEPT))
    layer.run(f"CREATE VIEW mine AS TABLE {view}")
    queries = {
        "united": "SELECT amount FROM live_tables_by_pattern('p::*')",
        "after_united": "SELECT amount FROM mart.united",
        "single": "SELECT amount FROM live_table('p::a')",
        "after_single": "SELECT amount FROM mart.single",
        "through_a_view": "SELECT amount FROM mine",
        "deleted": f"SELECT amount FROM {view}",
        "other": "SELECT amount FROM live_table('p::b')",
    }
    home.marts.mkdir(exist_ok=True)
    for name, sql in queries.items():
        (home.marts / f"{name}.sql").write_text(sql)
    cli("raw", "marts")
    cli("catalog", "export")
    (home.marts / "deleted.sql").unlink()
    layer.run("DROP VIEW mine")
    return list(queries)


def amounts_on_disk(home):
    files = [str(path) for path in home.path.glob("files/openarg/**/*.parquet")]
    return {amount for (amount,) in duckdb.read_parquet(files).select("amount").fetchall()}


def warehouse_tables(home):
    with duckdb.connect(home.warehouse, read_only=True) as db:
        query = "SELECT view_name FROM duckdb_views() WHERE schema_name = 'openarg_catalog'"
        return {name.removeprefix("result_clean_") for (name,) in db.sql(query).fetchall()}


def test_an_interrupted_removal_is_finished_by_running_it_again(
    layer, cli, home, marts, monkeypatch
):
    planned = cli("raw", "remove", "p::a", "--json").json["marts"]
    assert planned == sorted(set(marts) - {"other"})
    assert amounts_on_disk(home) == {SECRET, KEPT}

    def interrupt(*_):
        raise KeyboardInterrupt

    for step in ((export, "erase_replaced"), ("civiclake.catalog_contents.refresh_warehouse",)):
        with monkeypatch.context() as patch:
            patch.setattr(*step, interrupt)
            cli("raw", "remove", "p::a", "--apply", exit_code=130)
        assert "raw remove p::a" in cli("catalog", "check", exit_code=1).stdout
    cli("raw", "remove", "p::a", "--apply")

    cli("catalog", "check")
    rebuilt = {"united", "after_united", "other"}
    for name in marts:
        assert layer.amounts(f"mart.{name}") == ([KEPT] if name in rebuilt else []), name
    assert (amounts_on_disk(home), warehouse_tables(home)) == ({KEPT}, rebuilt)
    assert "There is no p::a" in cli("raw", "remove", "p::a", exit_code=1).stderr


def test_a_mart_is_removed_once_its_file_is_gone(layer, cli, home, marts):
    assert "first delete its file" in cli("raw", "remove", "mart.united", exit_code=1).stderr
    (home.marts / "united.sql").unlink()
    report = cli("raw", "remove", "mart.united", "--apply").stdout
    assert "mart.after_united cannot be built now, so it was emptied" in report
    assert "mart.united" not in layer.tables("mart") and layer.amounts("mart.after_united") == []
    assert warehouse_tables(home) == set(marts) - {"united", "after_united"}


def test_a_portal_whose_only_harvest_failed_can_be_removed(layer, cli):
    with CkanPortal() as site:
        site.routes.clear()
        cli("raw", "harvest", site.url, "--id", "typo", exit_code=1)
    cli("raw", "remove", "typo", "--apply")
    assert layer.rows("TABLE crawls") == []
