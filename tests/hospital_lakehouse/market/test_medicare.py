import zipfile
from decimal import Decimal

import pytest

from catalog_layout.engine import connect
from catalog_layout.query.scans import paths_for
from hospital_lakehouse.market.medicare.rates import current_rates
from tests.web_server import WebServer

ADDENDUM_B = (
    "\tAddendum B.-- OPPS Payment by HCPCS Code for CY {year}\t\t\n"
    "\tCodes are copyright 2019.\t\t\n"
    "HCPCS Code\tShort Descriptor\t SI\tPayment Rate\n"
    "00100\tA packaged service\tN\t\n"
    "70551\tA scan\tQ3\t${scan}\n"
    '27447\tAn operation\tJ1\t"$12,000.50"\n'
    "J9271\tA drug\tK\t$58.216\n"
)
TABLE_5 = (
    "TABLE 5. List of weights, FY 2026 Final Rule\t\t\t\n"
    "MS-DRG \tMS-DRG Title\tWeights - Before Cap\tWeights - 10% Cap Applied \n"
    "001\tA transplant\t27.5000\t28.0000\n"
    "470\tA joint\t1.9000\t2.0000\n"
    "999\tUngroupable\t.\t.\n"
)


def in_use(home):
    with home.lake() as lake, connect(None) as connection:
        rows = connection.execute(current_rates(lake).sql(paths_for(lake, connection))).fetchall()
    return {(key, setting): (float(amount), year) for key, setting, amount, year in rows}


@pytest.fixture
def add(cli, tmp_path):
    def run(text, *options, name="rates.txt", **checks):
        (tmp_path / name).write_text(text)
        return cli("hospital", "benchmark", "add", tmp_path / name, *options, **checks)

    return run


def test_without_a_benchmark_there_are_no_rates(home, cli):
    assert in_use(home) == {}
    assert cli("hospital", "benchmark", "list", "--json").json == []


def test_both_of_cms_tables_give_rates_for_whole_services(home, add):
    add(ADDENDUM_B.format(year=2025, scan=240))
    add(TABLE_5, "--base-rate", "7000.25")
    assert in_use(home) == {
        ("CPT:70551", "outpatient"): (240, 2025),
        ("CPT:27447", "outpatient"): (12000.5, 2025),
        ("MS-DRG:001", "inpatient"): (196007, 2026),
        ("MS-DRG:470", "inpatient"): (14000.5, 2026),
    }


def test_the_newest_year_is_in_use_and_a_year_can_be_replaced(home, cli, add):
    steps = [(2026, 250), (2025, 240), (2026, 250), (2026, 255)]
    versions, statuses = [], []
    for year, scan in steps:
        statuses.append(add(ADDENDUM_B.format(year=year, scan=scan), "--json").json["status"])
        with home.lake() as lake:
            versions.append(current_rates(lake).version)
    assert statuses == ["added", "added", "unchanged", "replaced"]
    assert versions[0] == versions[1] == versions[2] != versions[3]
    assert in_use(home)["CPT:70551", "outpatient"] == (255, 2026)
    listed = cli("hospital", "benchmark", "list", "--json").json
    assert [(row["year"], row["in_use"]) for row in listed] == [(2025, False), (2026, True)]


def test_removing_a_year_puts_the_one_before_back_in_use(home, cli, add):
    add(ADDENDUM_B.format(year=2025, scan=240))
    add(ADDENDUM_B.format(year=2026, scan=250))
    cli("hospital", "benchmark", "remove", "opps", "--year", "2026")
    assert in_use(home)["CPT:70551", "outpatient"] == (250, 2026)
    cli("hospital", "benchmark", "remove", "opps", "--year", "2026", "--apply")
    cli("catalog", "rebuild", "--apply")
    assert in_use(home)["CPT:70551", "outpatient"] == (240, 2025)
    assert "ipps" in cli("hospital", "benchmark", "remove", "ipps", exit_code=1).stderr


def test_a_users_own_table_takes_precedence(home, add):
    add(ADDENDUM_B.format(year=2026, scan=250))
    own = "Code;Amount;Setting\n70551;300,5;\n65;9000;\ng0463;130;Both\n"
    add(own, name="local-2025.csv")
    assert in_use(home) == {
        ("CPT:70551", "outpatient"): (300.5, 2025),
        ("CPT:27447", "outpatient"): (12000.5, 2026),
        ("MS-DRG:065", "inpatient"): (9000, 2025),
        ("HCPCS:G0463", "inpatient"): (130, 2025),
        ("HCPCS:G0463", "outpatient"): (130, 2025),
    }


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (TABLE_5, [], "--base-rate"),
        ("code,amount\n70551,1\n", [], "--year"),
        ("code,amount\n70551,1\n", ["--base-rate", "7000"], "takes no --base-rate"),
        ("service,cost\nscan,1\n", [], "Its columns: service, cost"),
        ("code,amount\n70551,1\n70551,2\n", [], "CPT:70551 has two amounts"),
        ("code,amount\n70551,1\n70552,-2\n", [], "-2 is no amount"),
        ("code,amount\n70551,1\n70552,ask us\n", [], "'ask us' is not a number"),
        ("code,amount\n70551,1\n1234567,2\n", [], "'1234567' is not a CPT"),
        ("code,code type,amount\n450,RC,1\n", [], "'450' is not a CPT"),
        ("code,amount\n70551,1\n70552,2,500\n70553,3\n", [], "line 3"),
    ],
)
def test_a_table_in_doubt_is_refused_with_its_cause(home, add, text, options, cause):
    assert cause in add(text, *options, exit_code=1).stderr
    assert in_use(home) == {}


def test_a_zip_whose_tables_disagree_needs_a_choice(home, cli, tmp_path):
    with zipfile.ZipFile(path := tmp_path / "addenda.zip", "w") as archive:
        archive.writestr("final.txt", ADDENDUM_B.format(year=2026, scan=250))
        archive.writestr("corrected.txt", ADDENDUM_B.format(year=2026, scan=251))
    assert "--part" in cli("hospital", "benchmark", "add", path, exit_code=1).stderr
    cli("hospital", "benchmark", "add", path, "--part", "corrected")
    assert in_use(home)["CPT:70551", "outpatient"] == (251, 2026)


def test_rates_outlive_a_rebuild_of_the_catalog(home, cli, add):
    add(ADDENDUM_B.format(year=2025, scan=240))
    before = in_use(home)
    cli("catalog", "check")
    (home.path / "catalog.sqlite").unlink()
    cli("catalog", "rebuild", "--apply")
    assert in_use(home) == before != {}


def test_cms_own_files_as_they_are_shipped(home, cli, corpus, tmp_path):
    with zipfile.ZipFile(path := tmp_path / "addendum-b.zip", "w") as archive:
        for member in (corpus / "medicare").glob("2025-addendum-b.*"):
            archive.write(member, member.name)
    with WebServer() as server:
        url = server.serve("/addendum-b.zip", path.read_bytes())
        added = cli("hospital", "benchmark", "add", f"{url}?sig=SECRET", "--json").json
    table_5 = corpus / "medicare" / "2026-table-5.excerpt.txt"
    cli("hospital", "benchmark", "add", table_5, "--base-rate", "7276.76")
    rates = in_use(home)
    assert "SECRET" not in added["source"]
    assert rates["CPT:70551", "outpatient"] == (241.72, 2025)
    assert rates["CPT:45378", "outpatient"] == (911.71, 2025)
    assert rates["CPT:27447", "outpatient"] == (12866.82, 2025)
    stay = float(round(Decimal("1.9289") * Decimal("7276.76"), 4))
    assert rates["MS-DRG:470", "inpatient"] == (stay, 2026)
