"""Repricing, on a market small enough to work out by hand."""

import tempfile
from pathlib import Path

import openpyxl
import polars as pl
import pytest

import civiclake
from civiclake.home import Home
from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.market.medicare.kinds import MEDICARE
from hospital_lakehouse.market.reference.adding import add_reference
from tests.hospital_lakehouse.market.examples import MarketLoader, figures, lines, priced
from tests.hospital_lakehouse.price_files import hospital, rate

ADDENDUM_B = """Addendum B CY 2026
HCPCS Code,SI,APC,Payment Rate
45378,T,5311,$900.00
70551,S,5523,$240.00
"""
# A stay of two lines, a colonoscopy with two tests and a pharmacy line, two scans, and a physician.
CLAIMS = """Member Name,Claim #,Claim Type,Facility,MS-DRG,CPT/HCPCS,Rev Code,Units,Allowed Amt ($)
Jo Secret,CLM-77001,Institutional,Mercy,470,,0120,3,"$30,000.00"
Jo Secret,CLM-77001,Institutional,Mercy,470,70551,0610,1,"$5,000.00"
Al Secret,CLM-77002,Institutional,Mercy,,45378,0750,1,"$2,700.00"
Al Secret,CLM-77002,Institutional,Mercy,,80053,0300,2,$200.00
Al Secret,CLM-77002,Institutional,Mercy,,,0250,1,$100.00
Al Secret,CLM-77003,Professional,Dr. Secret,,45378,,1,$400.00
Bo Secret,CLM-77004,Institutional,Hope,,70551,0610,1,$900.00
Bo Secret,CLM-77005,Institutional,Hope,,70551,0610,1,$700.00
Bo Secret,CLM-77006,Institutional,Hope,,93000,0730,1,$400.00
"""
TOTALS = {"alder": 30_000 + 2_000 + 2 * 50 + 2 * 500, "birch": 40_000 + 3_000 + 2 * 400}


def stated(code, dollars, **item):
    return priced(code, rate(dollars * 0.9, "Aetna"), rate(dollars * 1.1, "Cigna"), **item)


def paid(code, dollars, **item):
    percent = {"standard_charge_percentage": 50, "methodology": "percent of total billed charges"}
    rates = (
        rate(None, p, **percent, median_amount=dollars, count="100") for p in ("Aetna", "Cigna")
    )
    return priced(code, *rates, **item)


@pytest.fixture(scope="module")
def market(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repricing")
    stay = {"kind": "MS-DRG", "setting": "inpatient"}
    hospitals = {
        "alder": [
            stated("470", 30_000, **stay),
            stated("45378", 2000),
            stated("70551", 500),
            stated("80053", 50),
        ],
        "birch": [
            paid("470", 40_000, **stay),
            paid("5311", 3000, kind="APC"),
            stated("45378", 2500),
            stated("70551", 400),
            stated("80053", 40),
        ],
        "cedar": [stated("70551", 300)],
    }
    (folder / "addendum-b.csv").write_text(ADDENDUM_B)
    (folder / "stays-2026.csv").write_text("code,amount\n470,14000\n")
    with Home(folder / "home").lake() as lake:
        add_reference(lake, MEDICARE, list(map(str, folder.glob("*.csv"))))
        for name, items in hospitals.items():
            MarketLoader(lake, folder)(hospital(*items), name)
    return folder / "home"


@pytest.fixture
def reprice(cli, market, tmp_path, monkeypatch):
    monkeypatch.setenv("CIVICLAKE_HOME", str(market))

    def run(claims, *options, exit_code=0):
        (tmp_path / "claims.csv").write_text(claims)
        return cli("hospital", "reprice", tmp_path / "claims.csv", *options, exit_code=exit_code)

    return run


def costs(outcome, field="cost"):
    return {row["publisher_id"]: row[field] for row in outcome.json["rows"] if row["rank"]}


def test_hospitals_are_compared_on_the_same_lines_and_a_claim_is_paid_once(reprice):
    outcome = reprice(CLAIMS, "--json")
    alder, birch, cedar = outcome.json["rows"]
    assert costs(outcome) == TOTALS
    assert figures(alder, "rank", "allowed", "savings", "basis") == (1, 39_600, 6_500, "contract")
    assert figures(birch, "rank", "allowed", "savings", "basis") == (2, 39_600, -4_200, "mixed")
    assert figures(cedar, "rank", "priced_cost", "priced_allowed") == (None, 600, 1_600)
    assert [float(row["priced_share"]) for row in (alder, cedar)] == [0.99, 0.04]
    assert outcome.json["left_out"] == [{"reason": "professional", "lines": 1, "allowed": 400}]
    assert [figures(row, "code_key", "allowed") for row in outcome.json["unpriced"]] == [
        ("CPT:93000", 400)
    ]
    assert [
        figures(row, "hospital", "allowed", "lowest_cost") for row in outcome.json["by_origin"]
    ] == [
        ("Mercy", 38_000, 32_100),
        ("Hope", 1_600, 1_000),
    ]
    shown = lines(reprice(CLAIMS))
    assert "1 Alder Hospital (Columbus, OH) $33,100 $6,500 16% contract prices" in shown
    assert "Professional (physicians') lines 1 $400" in shown


def test_one_basis_or_one_insurer_at_a_time(reprice):
    visits = "".join(line for line in CLAIMS.splitlines(True) if "470" not in line)
    contract = reprice(visits, "--json", "--basis", "contract", "--publishers", "alder,birch")
    assert costs(contract) == {"alder": 3_100, "birch": 2_500 + 2 * 40 + 2 * 400}
    rows = reprice(CLAIMS, "--json", "--by", "payer").json["rows"]
    assert [figures(row, "publisher_id", "payer", "cost") for row in rows if row["rank"]] == [
        ("alder", "Aetna", 29_790),
        ("alder", "Cigna", 36_410),
        ("birch", "Aetna", 43_720),
        ("birch", "Cigna", 43_880),
    ]


@pytest.mark.parametrize(
    ("claims", "at_alder"),
    [
        ("code\n70551\n70551\n", 1000),
        ("Procedure Code;# of Claims;Total Allowed\n70551;3;1.234,50\n70551;1;10,00\n", 2000),
        ("Code,Count,Allowed\nDRG 470,2,9\n470.0,1,9\nMS-DRG:0470,1,9\n", 120_000),
        ("hcpcs_cd,carrier,allowed\n70551,AETNA INC,9\n70551,Unheard Of,9\n70551,,9\n", 1450),
        ("CPT,Modifier,allowed\n70551,26,9\n70551-26,,9\n70551,TC,9\n", 500),
        ("CPT,POS,Revenue Code,allowed\n70551,11,,9\n70551,22,972,9\n70551,22,610,9\n", 500),
        ("code,type,allowed\n470,RC,9\n470,APR-DRG,9\n70551,CPT,9\n", 500),
        ("DRG,CPT,IP/OP,allowed\n000,70551,OP,9\n,70551,IP,9\n", 500),
        # A reversal in its own claim, and one with an id of its own, undo the service.
        (
            "claim,code,allowed\na,70551,900\na,70551,-900\nb,70551,800\nc,70551,-800\nd,70551,7\n",
            500,
        ),
        ("claim,hospital,code,allowed\na,Mercy,470,9\na,,470,8\nTotal,,940,17\n", 30_000),
        ('code,allowed\n"70,551",9\n', 500),
        # An adjustment does not undo it.
        ("claim,code,allowed\na,70551,900\na,70551,-50\n", 500),
    ],
)
def test_claims_as_people_keep_them(reprice, claims, at_alder):
    assert costs(reprice(claims, "--json", "--publisher", "alder")) == {"alder": at_alder}


def test_a_total_is_not_a_claim_and_an_average_is_multiplied(reprice):
    for claims in (
        "name,code,allowed\nJo,70551,600\nAl,70551,400\nAll,,1000\n",
        "code,visits,avg allowed\n70551,2,500\nGrand Total,2,500\n",
    ):
        assert figures(reprice(claims, "--json").json, "allowed", "left_out") == (1000, [])


def test_what_the_claims_lack_is_said(reprice):
    assert "omits the member's share" in reprice("code,plan paid\n70551,900\n").stderr
    both = reprice("code,plan paid,allowed\n70551,900,1000\n", "--json")
    assert (both.stderr, both.json["allowed"]) == ("", 1000)
    assert "$0, on 1 line" in reprice("code,allowed\n70551,9\n70551,#N/A\n").stderr
    assert "no savings to show" in reprice("code\n70551\n").stderr
    assert "no claim id" in reprice("code,allowed\n470,9\n").stdout
    assert "None of these hospitals has a price" in reprice("code,allowed\n93000,9\n").stdout


@pytest.mark.parametrize(
    ("claims", "cause"),
    [
        ("Jo Secret,5\nAl Secret,6\n", "has no column of codes"),
        ("name,code,allowed\nSecret,70551,5\nSecret,70551,TBD\n", "'TBD' is not a number"),
        ("code;allowed\n70551;15.200\n", "decimals or thousands"),
        ("code,allowed\n", "has 0 rows"),
        (
            "claim,code,allowed\n" + "".join(f"{n},70551,9{n}\n{n},80053,9{n}\n" for n in range(3)),
            "is the claim's total",
        ),
    ],
)
def test_unclear_claims_are_refused_without_quoting_them(reprice, claims, cause):
    refusal = reprice(claims, exit_code=1).stderr
    assert cause in refusal
    assert "Secret" not in refusal


def test_nothing_of_the_claims_is_kept_and_no_unused_column_is_shown(
    reprice, cli, market, tmp_path, monkeypatch
):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    reprice("code\n70551\n470\n45378\n80053\n93000\n")  # stores the hospitals' prices
    before = {path: path.read_bytes() for path in market.rglob("*") if path.is_file()}
    header, _, body = CLAIMS.partition("\n")
    outcomes = [reprice(f"{header}\n{body * 2000}", *options) for options in ([], ["--json"])]
    files = "--html", tmp_path / "r.html", "--xlsx", tmp_path / "r.xlsx"
    assert {path: path.read_bytes() for path in market.rglob("*") if path.is_file()} == before
    assert not list(temporary.iterdir())

    outcomes.append(cli("hospital", "report", "--claims", tmp_path / "claims.csv", *files))
    cells = [list(sheet.values) for sheet in openpyxl.load_workbook(files[3])]
    shown = f"{outcomes}{files[1].read_text()}{cells}"
    assert "Mercy" in shown
    assert not [word for word in ("Secret", "Member Name", "CLM-77") if word in shown]
    overwriting = ("--claims", files[3], "--xlsx", files[3])
    assert "overwritten" in cli("hospital", "report", *overwriting, exit_code=1).stderr


def test_a_frame_and_a_workbook_give_the_files_answer(market, tmp_path):
    frame, lake = pl.read_csv(CLAIMS.encode()), civiclake.connect(market)
    book = openpyxl.Workbook()
    for row in [frame.columns, *frame.rows()]:
        book.active.append(row)
    book.save(path := Path(tmp_path / "claims.xlsx"))
    for claims in (frame, frame.lazy(), frame.to_arrow(), path):
        answer = lake.reprice(claims).drop_nulls("rank")
        assert dict(answer.select("publisher_id", "cost").rows()) == TOTALS
    assert lake.reprice(frame, unpriced=True)["code_key"].to_list() == ["CPT:93000"]

    book.copy_worksheet(book.active)
    book.save(path)
    with pytest.raises(HospitalError, match="Put them in one table"):
        lake.reprice(path)
