"""The table, the CSV and the page, and the plan rules as a user edits them."""

import csv
import io
from html.parser import HTMLParser

from tests.hospital_lakehouse.market.examples import lines, mri, priced
from tests.hospital_lakehouse.price_files import hospital, rate

MARKUP = "=1+1<script>alert(1)</script>\"'&{{7*7}}\x1b\0"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_an_answer_leads_with_the_main_segment_and_fits_one_screen(cli, load):
    for name, dollars in {"alder": 600, "birch": 200, "cedar": 100, "dogwood": 1}.items():
        rates = [dollars, dollars + 2, rate(dollars * 0.5, "Aetna", "Medicare Advantage")]
        professional = priced("70551", gross_charge=50, billing_class="professional")
        load(
            hospital(priced("70551", *rates, discounted_cash=450, setting="both"), professional),
            name,
        )
    shown = lines(cli("hospital", "compare", "brain", "mri"))
    assert shown[0] == "CPT:70551 Brain MRI without contrast"
    assert shown[1].startswith("Outpatient, facility.")
    assert shown[3] == "Hospital Employer Medicare Advantage Cash Gross"
    assert shown[5:11] == [
        "Cedar Hospital (Columbus, OH) $101 $50.00 $450 $900",
        "Birch Hospital (Columbus, OH) $201 $100 $450 $900",
        "Alder Hospital (Columbus, OH) $601 $300 $450 $900",
        "Dogwood Hospital (Columbus, OH) $2.00 (excluded) $0.50 (excluded) $450 $900",
        "",
        "Market median $201 $100 $450 $900",
    ]
    assert (
        "Excluded, because the price is under 1/20 of the market's median: Dogwood Hospital."
        in shown
    )
    assert any(line.startswith("Also 2 other forms") for line in shown)
    assert len(shown) <= 24
    everything = lines(cli("hospital", "compare", "70551", "--all"))
    assert sum(line.startswith(("Outpatient, ", "Inpatient, ")) for line in everything) == 3
    assert "Employer 3 $121 $151 $201 $401 $521" in everything
    assert "Cedar Hospital (Columbus, OH) $50.00 $450 $900" in lines(
        cli("hospital", "compare", "70551", "--class", "medicare")
    )
    for by, cells in [
        ("payer", "Aetna $100 $101 $102 2"),
        ("contract", "Aetna PPO 1 $102 $102 fee"),
    ]:
        drilled = cli("hospital", "compare", "70551", "--by", by)
        assert any(f"OH) Employer {cells}" in line for line in lines(drilled))
    two = cli("hospital", "compare", "70551", "--publishers", "alder,birch").stdout
    assert "no market figure" in two
    assert "Cedar" not in two
    for options, cause in [
        (["--state", "TX"], "The files name OH"),
        (["--publisher", "x"], "for x"),
    ]:
        assert cause in cli("hospital", "compare", "70551", *options, exit_code=1).stderr


def test_a_partial_price_is_marked_wherever_it_is_shown(cli, load, tmp_path):
    (rates := tmp_path / "rates-2026.csv").write_text("code,amount\n27447,13000\n")
    cli("hospital", "benchmark", "add", rates)
    low = rate(8000, "Cigna", methodology="case rate")
    load(hospital(priced("27447", 20_000, 22_000, low), priced("J9271", 90)))
    shown = cli("hospital", "compare", "27447", "J9271").stdout
    assert "$21,000" in shown
    assert "$8,000" not in shown
    assert shown.count("with no unit stated") == 1
    for options in (
        ["--payer", "Cigna"],
        ["--all"],
        *(["--by", by] for by in ("payer", "methodology", "contract")),
    ):
        shown = cli("hospital", "compare", "27447", *options).stdout
        assert shown.count("$8,000") == shown.count("$8,000 (partial)") > 0, options


def test_a_paid_amount_stands_beside_the_price_and_says_what_it_covers(cli, load):
    percent = {"standard_charge_percentage": 50, "methodology": "percent of total billed charges"}
    paid = rate(None, "Aetna", **percent, median_amount=41_000, count="33")
    load(hospital(priced("470", paid, kind="MS-DRG", setting="inpatient")))
    shown = cli("hospital", "compare", "470")
    assert "Linden Hospital (Columbus, OH) $41,000 33 $900" in lines(shown)
    assert "of a whole claim under MS-DRG 470. An allowed amount is" in shown.stdout


def test_an_index_never_stands_among_percents_of_medicare(cli, load, tmp_path):
    (rates := tmp_path / "rates-2026.csv").write_text("code,amount\n70551,100\n")
    cli("hospital", "benchmark", "add", rates)
    for name, dollars in {"alder": 200, "birch": 400, "cedar": 800}.items():
        load(mri(dollars), name)
    (basket := tmp_path / "basket.csv").write_text("code\n70551\n")
    shown = lines(cli("hospital", "rank", "--basket", basket))
    assert shown[0].startswith("Contract prices for employer plans run from an index of 50 at")
    assert "Rank Hospital Index Outpatient Services % of Medicare" in shown
    assert "1 Alder Hospital (Columbus, OH) 50 50 1 200%" in shown


def test_a_number_that_names_several_codes_says_so(cli, load, tmp_path):
    load(
        hospital(
            priced("470", 5, kind="TRIS-DRG"),
            priced("470", 7000, kind="MS-DRG"),
            priced("70551", 1),
        )
    )
    shown = cli("hospital", "compare", "470", "70551", "--html", tmp_path / "p.html").stdout
    for text in (shown, Page((tmp_path / "p.html").read_text("utf-8")).text):
        assert (
            "470 names several codes, which are never mixed: MS-DRG:470 and TRIS-DRG:470." in text
        )
        assert text.index("7,000") < text.index("CPT:70551")


def test_a_hospitals_text_stays_text(cli, load, tmp_path):
    rates = [100, rate(1, MARKUP, MARKUP), rate(9, MARKUP, MARKUP)]
    service = priced("70551", *rates, description=MARKUP)
    load(hospital(service, hospital_name=MARKUP))
    assert "\x1b" not in cli("hospital", "compare", "70551", "--html", tmp_path / "p.html").stdout
    assert cli("hospital", "compare", "70551", "--payer", MARKUP[:-2], "--json").json[
        "payer_names"
    ] == [MARKUP]
    assert "is not a code" in cli("hospital", "compare", "\udcff", exit_code=1).stderr

    page = Page((tmp_path / "p.html").read_text("utf-8"))
    assert "script" not in page.tags
    assert page.text.count(MARKUP) >= 2
    assert "Method" in page.text
    assert not page.links

    printed = cli("hospital", "compare", "70551", "--format", "csv").stdout
    rows = list(csv.DictReader(io.StringIO(printed)))
    assert {(row["description"], row["hospital_name"]) for row in rows} == {(f"'{MARKUP}",) * 2}


def test_a_users_rules_count_at_once(cli, home, load):
    load(mri(rate(100, "AETNA"), *[rate(300, "Shca", "Gem")] * 2, rate(50, "O'Neil Mutual", "Own")))

    def unknown():
        return [row["payer_name"] for row in cli("hospital", "payers", "--json").json]

    def answer(*options):
        return cli("hospital", "compare", "70551", "--json", *options).json

    assert unknown() == ["Shca", "O'Neil Mutual"]
    assert "75.0% unknown, 25.0% commercial" in cli("hospital", "payers").stdout
    home.settings_file.write_text(
        '[payers]\nAetna = ["SHCA"]\n"O\'Neil Mutual" = []\n'
        '[plan_classes]\nmedicaid = [{ payer = "O\'Neil Mutual", plan = "Own" }]\n'
    )
    assert unknown() == []
    assert answer("--payer", "aetna")["payer_names"] == ["AETNA", "Shca"]
    prices = {p["plan_class"]: p["median"] for p in answer()["comparisons"][0]["prices"]}
    assert prices == {"commercial": 200, "medicaid": 50, None: 900}
    query = "SELECT payer_name, plan_name, plan_class FROM hospital.plan WHERE payer = 'Aetna'"
    assert sorted(cli("sql", query, "--format", "csv").stdout.splitlines()[1:]) == [
        "AETNA,PPO,commercial",
        "Shca,Gem,commercial",
    ]
