"""What a harvest puts live, and how its user takes that back: holds, promote, remove, options."""

import shlex

import pytest

from openarg_assets.health.checks import HELD, check_portal_tables
from openarg_assets.query.browse import portal_counts, portal_revisions
from tests.archives import zipped
from tests.openarg_assets.ckan_portal import CkanPortal
from tests.openarg_assets.landing.layer import csv

GOOD = csv(*range(430)).encode()
OTHER = csv(*range(1, 432)).encode()
FEW = csv(*range(22)).encode()
OUTAGE = b"Error,Code\nService temporarily unavailable,503\n"


class City:
    """A portal on loopback, harvested through the command line."""

    def __init__(self, site, cli, layer):
        self.site, self.cli, self.layer = site, cli, layer

    def harvest(self, **files):
        """Publish these files, and give each resource's status."""
        for name, content in files.items():
            self.site.publish(name, content)
        found = self.cli("raw", "harvest", self.site.url, "--id", "city", "--json", exit_code=None)
        self.resources = {r["identity"].removeprefix("city::"): r for r in found.json["resources"]}
        return {name: resource["status"] for name, resource in self.resources.items()}

    def live_rows(self):
        live = self.cli("raw", "versions", "--live", "--json").json
        return [self.layer.column(f"SELECT count(*) FROM {each['view']}")[0] for each in live]

    def held(self):
        return [problem for _, problem in check_portal_tables(self.layer.db, "city", [HELD])[HELD]]


@pytest.fixture
def city(layer, cli):
    with CkanPortal() as site:
        yield City(site, cli, layer)
    if layer.column("SELECT count(*) FROM raw_table_versions") != [0]:
        layer.assert_consistent()


@pytest.mark.parametrize(
    ("broken", "why", "rows"),
    [
        (b"name,amount\n", "has no rows where the live version has 430", 0),
        (OUTAGE, "shares no column with the live version", 1),
        (FEW, "has shrunk to 22 rows where the live version has 430", 22),
    ],
)
def test_a_broken_download_is_held_until_it_is_promoted(city, cli, broken, why, rows):
    city.harvest(a=GOOD)
    mart = "SELECT count(*) AS amount FROM live_table('city::a')"
    city.layer.refresh(mart)
    assert city.harvest(a=broken) == {"a": "held"}
    assert city.resources["a"]["hold"]["command"] == "civiclake raw promote city::a 2"
    city.site.bodies_sent()
    report = cli("raw", "harvest", "city", exit_code=None)
    assert why in report.stdout and "civiclake raw promote city::a 2" in report.stdout
    assert (city.site.bodies_sent(), city.live_rows()) == ([], [430])
    assert city.layer.refresh(mart).status == "unchanged"
    assert portal_counts(city.layer.db)[0].held == 1

    [problem] = city.held()
    assert why in problem
    before = portal_revisions(city.layer.db)
    cli(*shlex.split(problem.split("`")[-2])[1:])
    assert (city.live_rows(), city.held()) == ([rows], [])
    assert portal_revisions(city.layer.db) != before
    city.layer.refresh(mart)
    assert city.layer.amounts("mart.m") == [rows]
    assert city.harvest() == {"a": "unchanged"}
    assert city.harvest(a=GOOD) == {"a": "held" if broken is OUTAGE else "landed"}


def test_the_real_outage_never_replaces_a_table(city, corpus):
    city.harvest(a=GOOD)
    assert city.harvest(a=(corpus / "awkward/outage.csv").read_bytes())["a"] in ("held", "failed")
    assert city.live_rows() == [430]


def test_a_hold_ends_when_the_source_recovers_and_pushes_no_good_version_out(city):
    for content in (GOOD, OTHER, FEW, OUTAGE):
        city.harvest(a=content)
    dropped = city.layer.clean(keep_last=2, soak_days=0).tables
    assert [each.table[-2:] for each in dropped] == ["v3"]
    assert (city.harvest(a=OTHER), city.held()) == ({"a": "unchanged"}, [])
    assert city.harvest(a=csv(*range(216)).encode()) == {"a": "landed"}


def test_a_resource_may_shrink_by_design_but_not_into_an_outage(city, home):
    city.harvest(a=GOOD, b=GOOD)
    assert city.harvest(a=FEW, b=FEW) == {"a": "held", "b": "held"}
    home.save_entries("resources", {"city::a*": {"may_shrink": True}})
    assert city.harvest() == {"a": "landed", "b": "held"}
    assert city.harvest(a=OUTAGE)["a"] == "held"


def test_a_local_file_goes_live_as_asked_and_a_url_is_audited(city, cli, tmp_path):
    def land(source):
        return cli("raw", "land", source, "--portal", "city", "--id", "a", "--json")

    land(city.site.serve("/a.csv", GOOD))
    held = land(city.site.serve("/a.csv", FEW))
    assert (held.json["status"], held.json["tables"][0]["version"]) == ("held", 2)
    assert "raw promote city::a 2" in held.stderr
    assert land(city.site.url + "/a.csv").json["tables"][0]["version"] == 2
    (tmp_path / "few.csv").write_bytes(FEW)
    assert land(tmp_path / "few.csv").json["status"] == "landed"
    assert (city.live_rows(), city.held()) == ([22], [])


def test_an_archive_is_held_and_promoted_whole(city, cli):
    city.harvest(z=zipped({"big.csv": GOOD, "small.csv": FEW}))
    broken = zipped({"big.csv": OTHER, "new.csv": FEW, "small.csv": b"name,amount\n"})
    assert (city.harvest(z=broken), city.live_rows()) == ({"z": "held"}, [430, 22])
    assert "city::z::small.csv has no rows" in city.held()[0]
    assert "name one" in cli("raw", "promote", "city::z", 1, exit_code=1).stderr
    cli("raw", "promote", "city::z", 2)
    assert city.live_rows() == [431, 22, 0]
    assert cli("raw", "promote", "city::z::big.csv", 1, "--json").json["retired"] == [
        "city::z::new.csv"
    ]
    assert city.live_rows() == [430, 22]
    assert city.harvest(z=zipped({"renamed.csv": OTHER})) == {"z": "landed"}
    assert city.harvest(z=OUTAGE) == {"z": "held"}


def test_without_versions_a_broken_download_is_refused(city, monkeypatch):
    monkeypatch.setenv("OPENARG_USE_RAW_LAYER", "0")
    city.harvest(a=GOOD)
    assert city.harvest(a=OUTAGE) == {"a": "failed"}
    assert (city.resources["a"]["category"], city.live_rows()) == ("failed_audit", [430])


def test_a_rollback_lasts_until_the_sources_bytes_change(city, cli, monkeypatch):
    city.harvest(a=GOOD)
    city.harvest(a=OTHER)
    assert (
        "has no version 7. It has: 1, 2" in cli("raw", "promote", "city::a", 7, exit_code=1).stderr
    )
    cli("raw", "promote", "city::a", 1)
    assert city.harvest() == {"a": "unchanged"}
    assert city.layer.clean(keep_last=1, soak_days=0).count("dropped") == 1
    monkeypatch.setattr("openarg_assets.landing.land.PARSER_VERSION", "next")
    city.harvest(a=OUTAGE)
    assert (city.harvest(a=OTHER), city.live_rows()) == ({"a": "unchanged"}, [430])
    assert (city.harvest(a=OTHER + b"last,1\n"), city.live_rows()) == ({"a": "landed"}, [432])
    assert city.harvest(a=OTHER) == {"a": "landed"}


def test_each_change_gives_the_portal_a_new_revision(city, cli):
    changes = [
        lambda: city.harvest(a=GOOD),
        lambda: city.harvest(a=OTHER),
        lambda: cli("raw", "promote", "city::a", 1),
        lambda: city.harvest(a=FEW),
        lambda: cli("raw", "promote", "city::a", 1),  # This only dismisses the hold.
        lambda: city.layer.run("UPDATE catalog_resources SET view_blocked_by = '{mine}'"),
        lambda: city.layer.clean(keep_last=1, soak_days=0),
    ]
    for change in changes:
        before = portal_revisions(city.layer.db)
        change()
        assert portal_revisions(city.layer.db) != before


def test_a_removed_resource_stays_away_until_its_setting_is_deleted(city, cli, home):
    city.harvest(a=GOOD, b=FEW)
    city.harvest(a=OTHER)
    home.marts.mkdir(exist_ok=True)
    (home.marts / "m.sql").write_text("SELECT amount FROM live_tables_by_pattern('city::*')")
    cli("raw", "marts")
    planned = cli("raw", "remove", "city::a", "--json").json
    assert ([t["rows"] for t in planned["tables"]], planned["marts"]) == ([430, 431], ["m"])
    assert city.live_rows() == [431, 22]

    assert cli("raw", "remove", "city::a", "--apply", "--json").json == planned | {"applied": True}
    assert city.layer.rows("SELECT reason, row_count FROM cache_drop_audit ORDER BY 2") == [
        ("raw_remove", 430),
        ("raw_remove", 431),
    ]
    assert (city.harvest(), city.live_rows()) == ({"a": "skipped", "b": "unchanged"}, [22])
    assert cli("raw", "marts").stdout == "built: mart.m, 22 rows\n"
    assert not any(check_portal_tables(city.layer.db, "city").values())

    home.save_entries("resources", {"city::a": None})
    assert city.harvest()["a"] == "landed"
    assert city.resources["a"]["tables"][0]["version"] == 3


def test_a_removed_portal_leaves_nothing_but_its_audit(city, cli, home, monkeypatch):
    city.harvest(a=GOOD, z=zipped({"one.csv": FEW}), page=b"<html></html>")
    monkeypatch.setenv("OPENARG_USE_RAW_LAYER", "0")
    city.harvest()
    other = city.layer.table("a", csv(1), portal="city2")
    view = city.resources["z"]["tables"][0]["view"]
    city.layer.run(f"CREATE VIEW mine AS TABLE {view}")
    assert (
        "public.mine depends on it" in cli("raw", "remove", "city", "--apply", exit_code=1).stderr
    )
    assert "only removed whole" in cli("raw", "remove", "city::z::one.csv", exit_code=1).stderr
    assert city.live_rows() == [1, 430, 22] and "city" in home.reopened().settings.portals

    city.layer.run("DROP VIEW mine")
    assert (
        "Removed city (resources: 3, tables: 4)" in cli("raw", "remove", "city", "--apply").stdout
    )
    assert city.layer.tables() == [other.table]
    assert not [table for table in city.layer.tables("public") if "cache_city" in table]
    assert city.layer.column("SELECT count(*) FROM cache_drop_audit") == [4]
    assert not home.reopened().settings.portals
    assert [*portal_revisions(city.layer.db)] == ["city2"]
    assert "There is no city" in cli("raw", "remove", "city", exit_code=1).stderr


def test_changing_an_option_lands_that_resource_again_and_no_other(city, home):
    doubtful = b"name,amount\na,1.200\nb,3.400\n"
    city.harvest(y2021=doubtful, y2022=doubtful, other=doubtful)
    home.settings_file.write_text(
        home.settings_file.read_text()
        + """
        [resources."city::y2022"]
        decimal_char = "."
        field_types = { name = "string" }
        [resources."city::y*"]
        decimal_char = ","
        field_names = ["label"]
        """
    )
    assert city.harvest() == {"y2021": "landed", "y2022": "landed", "other": "unchanged"}
    views = [city.resources[name]["tables"][0]["view"] for name in ("y2021", "y2022")]
    firsts = [city.layer.column(f"SELECT amount FROM {v} WHERE label = 'a'")[0] for v in views]
    assert list(map(float, firsts)) == [1200, 1.2]
    assert set(city.harvest().values()) == {"unchanged"}


def test_warnings_stand_apart_in_the_summary_and_stay_listed(city, cli):
    city.site.publish("doubt", b"name,day\na,01/02/2024\nb,03/04/2025\n")
    city.site.publish("book", zipped({"one.csv": b"Title\n\n" + FEW, "two.csv": GOOD}))
    report = cli("raw", "harvest", city.site.url, "--id", "city").stdout
    [warning] = [line for line in report.splitlines() if "date_order" in line]
    assert warning.startswith("  city::doubt: column day stays text: '01/02/2024'")
    assert "is a title" not in report and report.count("live.city__book") == 2
    city.harvest()
    assert city.resources["doubt"]["tables"][0]["version"] == 1
    listed = cli("raw", "resources", "city", "--json").json
    assert ["date_order" in each["detail"] for each in listed] == [False, True]
