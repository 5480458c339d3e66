import csv
import re
import zipfile
from decimal import Decimal

import pytest
import xlsxwriter

from catalog_layout.engine import connect
from catalog_layout.query.scans import paths_for
from hospital_lakehouse.market.directory.identity import Identity
from hospital_lakehouse.market.medicare.own_rates import own_rates_sql, why_no_own_rates
from hospital_lakehouse.market.medicare.rates import current_rates
from tests.hospital_lakehouse.market.examples import mri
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
TABLES_1 = (
    "FY 2026 Tables 1A-1E\t\t\t\n"
    "TABLE 1A. STANDARDIZED AMOUNTS (66.0 PERCENT LABOR SHARE)\t\t\t\n"
    "Full update (2.6 Percent)\t\tReduced update\t\n"
    "Labor-related\tNonlabor-related\tLabor-related\tNonlabor-related\n"
    '"$4,620.00 "\t"$2,380.00 "\t"$4,000.00 "\t"$2,000.00 "\n'
    "TABLE 1B. STANDARDIZED AMOUNTS (62 PERCENT LABOR SHARE)\t\t\t\n"
    '"$4,340.00 "\t"$2,660.00 "\t"$4,000.00 "\t"$2,000.00 "\n'
    "TABLE 1D. CAPITAL RATE\t\t\t\n"
    "National\t$500.00 \t\t\n"
)
IMPACT = (
    "FY 2026 IPPS Impact File - {rule}\n"
    "Provider Number,GAF,FY 2026 Wage Index,Cost of Living Adjustment,TCHOP,TCHCP,DSHOPP,DSHCPP,"
    "UCP Per Claim Amount LY,UCP Per Claim Amount\n"
    "20001,1.2,{index},1.25,0.1,0.05,0.02,0.05,1,300.5\n"
    "360001,0.9,0.8,1,,,,,1,\n"
    "210002,1,1,1,0,0,0,0,1,0\n"
)
LAB = (
    "2026 Clinical Diagnostic Laboratory Fee Schedule\n"
    "YEAR~HCPCS~MOD~EFF_DATE~INDICATOR~RATE~SHORTDESC\n"
    "2026~80053~QW~20260101~N~00099.00~A panel\n"
    "2026~80053~  ~20260101~N~00010.56~A panel\n"
    "2026~70551~  ~20260101~N~00001.00~Also in Addendum B\n"
)


def select(home, columns, hospitals=()):
    """From the national rates, joined to these hospitals' own."""
    with home.lake() as lake, connect(None) as connection:
        rates, paths = current_rates(lake), paths_for(lake, connection)
        return connection.execute(
            f"SELECT {columns} FROM ({rates.sql(paths)}) LEFT JOIN "
            f"({own_rates_sql(rates, hospitals, paths)}) USING (medicare_schedule) ORDER BY ALL"
        ).fetchall()


def own_rates(home, *ccns):
    hospitals = [Identity(ccn, (ccn,), "A Hospital") for ccn in ccns]
    own = "publisher_id, code_key, round(medicare_amount * own_factor + own_add_on, 2)"
    return {(ccn, key): rate for ccn, key, rate in select(home, own, hospitals) if ccn}


def in_use(home):
    with home.lake() as lake, connect(None) as connection:
        rows = connection.execute(current_rates(lake).sql(paths_for(lake, connection))).fetchall()
    return {(key, setting): (float(amount), year) for key, setting, amount, year, *_ in rows}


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
        ("code;amount\n470;15.200\n70551;265\n", [], "whether '15.200' has decimals or thousands"),
        (TABLES_1.replace("4,340.00", "4,430.00"), [], "Table 1A adds up to 7,000.00, but"),
        (TABLES_1.partition("TABLE 1D")[0], [], "lacks the amounts"),
        ("code,amount\n70551,1\n", ["--name", "impact"], "cannot be added as impact"),
        ("code,amount\n70551,1\n", [], "--year"),
        ("code,amount,year\n70551,1,2026\n", ["--base-rate", "7000"], "takes no --base-rate"),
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


def test_weights_get_their_dollars_from_tables_1_in_either_order(home, add):
    assert "--base-rate" in add(TABLE_5).stderr
    assert in_use(home) == {}
    add(TABLES_1.replace("2026", "2027").replace("$500", "$600"))
    assert in_use(home)["MS-DRG:470", "inpatient"] == (15200, 2026)
    add(TABLES_1)
    assert in_use(home)["MS-DRG:470", "inpatient"] == (15000, 2026)
    add(TABLE_5, "--base-rate", "7000")
    assert in_use(home)["MS-DRG:470", "inpatient"] == (14000, 2026)


def test_an_apc_has_its_codes_commonest_status_and_a_users_amount_keeps_the_classes(home, add):
    rows = "96413,S,5694,300\n96416,S,5694,300\n96440,T,5694,310\n"
    add(f"HCPCS Code,SI,APC,Payment Rate\n{rows}", "--year", 2026)
    add("MS-DRG,MDC,TYPE,Weights\n470,8,SURG,2.0001\n", "--year", 2026)
    add("code,amount\n470,9000\n", "--year", 2026)
    assert select(home, "code_key, medicare_amount, apc, status, drg_type, mdc") == [
        ("APC:5694", 300, 5694, "S", None, None),
        ("CPT:96413", 300, 5694, "S", None, None),
        ("CPT:96416", 300, 5694, "S", None, None),
        ("CPT:96440", 310, 5694, "T", None, None),
        ("MS-DRG:470", 9000, None, None, "SURG", "08"),
    ]


def test_a_folder_gives_each_hospital_its_own_rates_by_the_correction(home, cli, tmp_path):
    (folder := tmp_path / "downloads").mkdir()
    files = {"a": ADDENDUM_B.format(year=2025, scan=200), "b": TABLE_5, "c": TABLES_1, "d": LAB}
    for name, text in (files | {"list.csv": "to do,done\nmilk,no\n"}).items():
        (folder / name).write_text(text)
    with zipfile.ZipFile(folder / "final-rule-and-correction-notice.zip", "w") as archive:
        archive.writestr("1.txt", IMPACT.format(rule="Correction Notice", index=1.5))
        archive.writestr("2.txt", IMPACT.format(rule="Final Rule", index=1.4))
        archive.writestr("guide.pdf", "%PDF-1.7\n")
    warnings = cli("hospital", "benchmark", "add", folder).stderr
    assert "list.csv" in warnings and "2.txt: was left out" in warnings

    rates = own_rates(home, "020001", "360001", "210002")
    operating, capital = 2 * (4620 * 1.5 + 2380 * 1.25), 2 * 500 * 1.2
    assert rates["020001", "MS-DRG:470"] == pytest.approx(operating * 1.12 + 300.5 + capital * 1.1)
    assert rates["360001", "MS-DRG:470"] == pytest.approx(2 * (4340 * 0.8 + 2660 + 500 * 0.9))
    assert (rates["020001", "CPT:70551"], rates["020001", "CPT:80053"]) == (260, 10.56)
    assert {ccn for ccn, _ in rates} == {"020001", "360001"}
    with home.lake() as lake:
        assert "Addendum B for 2025, IPPS Table 5 for 2026" in current_rates(lake).years_note


def test_workbooks_give_the_same_rates_as_text(home, cli, add, tmp_path):
    add(TABLE_5)
    add(TABLES_1)
    add(impact := IMPACT.format(rule="Correction Notice", index=1.5))
    from_text = own_rates(home, "020001")
    for name in ("base-rates", "impact"):
        cli("hospital", "benchmark", "remove", name, "--apply")
    sheets = {
        "Variables": [["Provider Number", "The CCN"], ["TCHOP", "The teaching factor"]],
        "FY 2026 FR": csv.reader(IMPACT.format(rule="Final Rule", index=1.4).splitlines()),
        "FY 2026 CN": csv.reader(impact.splitlines()),
        "Tables": csv.reader(TABLES_1.splitlines(), delimiter="\t"),
    }
    path = tmp_path / "FY 2026 IPPS FR & CN Impact File.xlsx"
    with xlsxwriter.Workbook(path, {"strings_to_numbers": True}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for line, row in enumerate(rows):
                if row[0].startswith("TABLE"):
                    sheet.merge_range(line, 0, line, 3, row[0])
                else:
                    sheet.write_row(line, 0, [re.sub("[$,]", "", cell).strip() for cell in row])
    cli("hospital", "benchmark", "add", path)
    assert own_rates(home, "020001") == from_text != {}

    with zipfile.ZipFile(zipped := tmp_path / "fy2026-ipps-fr-impact-file.zip", "w") as archive:
        archive.write(path, path.name)
        archive.writestr("FY 2026 IPPS Impact File - Correction Notice.txt", impact)
    cli("hospital", "benchmark", "add", zipped)
    assert own_rates(home, "020001") == from_text


def test_a_hospital_without_its_own_rates_gets_the_reason(home, add):
    expected = {
        "210002": "Maryland",
        "221300": "critical access",
        "450076": "cancer",
        "053302": "children's",
        "360002": "for 2026 lacks its CCN",
        "360001": "need IPPS Tables 1A to 1E",
        "": "CCN is not known",
    }
    add(IMPACT.format(rule="Final Rule", index=1.4))
    hospitals = [Identity(ccn, (ccn,) if ccn else (), "A Hospital") for ccn in expected]
    with home.lake() as lake:
        reasons = why_no_own_rates(lake, current_rates(lake), hospitals)
    assert [ccn for ccn, words in expected.items() if words not in reasons[ccn]] == []


def test_a_comparison_says_why_a_hospital_has_no_rate_of_its_own(cli, load, add):
    for text in (ADDENDUM_B, TABLES_1, IMPACT):
        add(text.format(year=2026, scan=250, rule="Final Rule", index=1.4))
    for name, ccn in {"elm": "360001", "oak": "361301"}.items():
        load(mri(500), name)
        cli("hospital", "add", name, "--ccn", ccn)
    answer = " ".join(cli("hospital", "compare", "70551").stdout.split())
    assert "own Medicare for Oak Hospital. Medicare pays critical access hospitals" in answer
    assert "own Medicare for Elm" not in answer


def test_what_a_users_table_does_not_use_is_named(home, add):
    text = 'Our rates\ncode,amount,payer\n470,"15,200",A\n70551,#N/A,A\n70552,n/a,A\n70553,265,A\n'
    warnings = add(text, "--year", 2026).stderr
    assert all(named in warnings for named in ("'payer'", "line 1", "70551, 70552"))
    assert [amount for amount, _ in sorted(in_use(home).values())] == [265, 15200]


def test_one_refused_file_adds_nothing_and_an_oversized_one_is_refused(home, cli, tmp_path):
    (good := tmp_path / "good.txt").write_text(ADDENDUM_B.format(year=2026, scan=250))
    (large := tmp_path / "large.csv").write_text("code,amount\n" + "70551,1\n" * 4_200_000)
    assert "32 MB" in cli("hospital", "benchmark", "add", good, large, exit_code=1).stderr
    assert in_use(home) == {}


def test_the_list_says_what_is_missing_or_out_of_date_and_where_to_get_it(cli, add):
    add(ADDENDUM_B.format(year=2020, scan=250))
    listed = cli("hospital", "benchmark", "list").stdout
    assert "Out of date: OPPS Addendum B" in listed and "Missing: IPPS Table 5" in listed
    missing = cli("hospital", "benchmark", "list", "--missing", "--json").json
    assert [each["name"] for each in missing if each["page"]] == [
        *("ipps", "base-rates", "impact", "clfs")
    ]


def test_the_catalog_is_sound_after_the_last_benchmark_is_removed(cli, add):
    add(ADDENDUM_B.format(year=2026, scan=250))
    cli("hospital", "benchmark", "remove", "opps", "--apply")
    cli("catalog", "check")


def test_real_hospitals_own_rates_are_within_2_percent_of_2026s(home, cli, corpus):
    cli("hospital", "benchmark", "add", corpus / "medicare")
    rates = own_rates(home, "100007", "110010", "050454")
    expected = {"100007": (17012, 249.39), "110010": (19671, 241.26), "050454": (31112, 346.77)}
    for ccn, (stay, scan) in expected.items():
        assert rates[ccn, "MS-DRG:470"] == pytest.approx(stay, rel=0.02)
        assert (rates[ccn, "CPT:70551"], rates[ccn, "CPT:80053"]) == (scan, 10.56)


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
