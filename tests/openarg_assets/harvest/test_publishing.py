"""What a harvest puts live, and how its user takes that back: holds, promote, remove, options."""

import shlex

import pytest

from openarg_assets.health.checks import HELD, check_portal_tables
from openarg_assets.marts.definitions import Mart
from openarg_assets.query.browse import counts_of, portal_revisions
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
        (GOOD[:-502], "looks cut off: it has 389 rows where the live version has 430", 389),
        (GOOD.replace(b",5\n", b",REDACTED\n"), "has text in amount (was bigint)", 430),
    ],
    ids=["empty", "outage", "shrunk", "cut", "text"],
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
    assert counts_of(city.layer.db, "city").held == 1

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


@pytest.mark.parametrize("broken", ["v2-cut", "v3-one-word"])
def test_the_broken_spending_files_are_held(city, corpus, broken):
    first, second = (corpus / f"layouts/spending-{name}.csv" for name in ("v1", broken))
    city.harvest(a=first.read_bytes(), zipped=zipped({"2021.csv": first.read_bytes()}))
    found = city.harvest(a=second.read_bytes(), zipped=zipped({"2022.csv": second.read_bytes()}))
    assert (found, city.live_rows()) == ({"a": "held", "zipped": "held"}, [100, 100])


def test_a_missing_line_end_alone_holds_nothing(city):
    shorter = csv(*range(400)).encode()
    city.harvest(never=GOOD[:-1], same=GOOD)
    assert set(city.harvest(never=shorter[:-1], same=GOOD[:-2]).values()) == {"landed"}
    warnings = [each["tables"][0]["warnings"] for each in city.resources.values()]
    assert warnings == [[], ["the file has lost its final line end, so its last row may be cut"]]


def test_a_date_that_became_text_is_held_until_an_option_settles_it(city, home):
    days = [f"2026-01-{day:02}" for day in range(1, 29)]
    city.harvest(**dict.fromkeys("abc", csv(*days).encode()))
    broken = dict.fromkeys("abc", csv(*days, "pending").encode())
    assert set(city.harvest(**broken).values()) == {"held"}
    options = {
        "city::a": {"missing_values": ["pending"]},
        "city::b": {"field_types": {"amount": "string"}},
        "city::c": {"decimal_char": ","},
    }
    home.save_entries("resources", options)
    assert city.harvest() == {"a": "landed", "b": "landed", "c": "held"}


def test_the_share_of_rows_that_may_be_lost_is_a_setting(city, home):
    city.harvest(**dict.fromkeys("ab", csv(*range(100)).encode()))
    home.save_entries("resources", {"*": {"max_rows_lost": 0.29}})
    found = city.harvest(a=csv(*range(71)).encode(), b=csv(*range(70)).encode())
    assert found == {"a": "landed", "b": "held"}
    assert "allows a loss of 29%" in city.held()[0]
    home.save_entries("resources", {"city::b": {"max_rows_lost": 0.3}})
    assert city.harvest() == {"a": "unchanged", "b": "landed"}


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
        lambda: cli("raw", "promote", "city::a", 2),
        lambda: cli("raw", "promote", "city::a", 1),
        lambda: city.harvest(a=FEW),
        lambda: cli("raw", "promote", "city::a", 1),  # This only dismisses the hold.
        lambda: city.layer.run("UPDATE catalog_resources SET view_blocked_by = '{mine}'"),
        lambda: city.layer.clean(keep_last=1, soak_days=0),
    ]
    revisions = set()
    for change in changes:
        change()
        revisions.add(portal_revisions(city.layer.db)["city"])
    assert len(revisions) == len(changes)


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
    assert len(city.layer.amounts("mart.m")) == 22
    assert city.layer.rows("SELECT reason, row_count FROM cache_drop_audit ORDER BY 2") == [
        ("raw_remove", 430),
        ("raw_remove", 431),
    ]
    assert (city.harvest(), city.live_rows()) == ({"a": "skipped", "b": "unchanged"}, [22])
    assert cli("raw", "marts").stdout.endswith("mart.m, 22 rows\n")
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


def test_a_harvest_gives_each_cause_once_and_names_idle_patterns(city, cli, home):
    for number in range(60):
        city.site.publish(f"d{number}", b"from,to\n01/02/2024,02/03/2024\n03/04/2025,04/05/2025\n")
    city.site.publish("total", (csv(1, 2, 3) + "Total,7\n").encode())
    patterns = ["city::d1*", "city::D1", "city::d1::Sheet", "cty::*", "*::title=Budget", "caba::x"]
    home.save_entries("resources", {pattern: {"max_rows_lost": 0.1} for pattern in patterns})
    home.save_entries("portals", {"caba": {"limit": 1}})
    report = cli("raw", "harvest", city.site.url, "--id", "city")
    assert report.stdout.count("date_order") == 1 and "affects 60 tables" in report.stdout
    assert "city::total: " in report.stdout and " more" not in report.stdout
    idle = [line.split('"')[1] for line in report.stderr.splitlines() if "matches no" in line]
    assert sorted(idle) == sorted(patterns[1:5])
    assert '[resources."city::d1".parts."Sheet"]' in report.stderr


def test_a_datasets_yearly_files_are_selected_and_united(city, home):
    files = {
        "7f3a": ("2021", b"Net Amount;Payee\n1.200;A\n"),
        "c09e": ("2022", b"NetAmount;Payee\n3.400;B\n"),
    }
    for name, (year, content) in files.items():
        city.site.publish(name, content, name=f"Payments {year}")
        city.site.datasets[name] = "spending"
    city.site.publish("other", b"Net Amount;Payee\n5,5;C\n", name="Payments 2023")
    home.save_entries("resources", {"city::dataset=spending": {"decimal_char": ","}})
    city.harvest()
    for pattern in ("city::dataset=spending", "*::dataset=DATASET spend*::title=Payments*"):
        sql = f"SELECT _resource_title, net_amount FROM live_tables_by_pattern('{pattern}')"
        assert city.layer.refresh(sql).error is None
        assert city.layer.rows("TABLE mart.m ORDER BY 1") == [
            ("Payments 2021", 1200),
            ("Payments 2022", 3400),
        ]
    one = "SELECT payee AS amount FROM live_table('city::dataset=spending::title=*2022')"
    city.layer.refresh(one)
    assert city.layer.amounts("mart.m") == ["B"]
    city.layer.miss(portal="city")
    swept = city.layer.clean(marts=[Mart("m", one)]).tables
    assert [each.identity for each in swept if each.action == "kept"] == ["city::c09e"]
