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
    assert shown[3] == "hospital commercial contracts medicare cash gross"
    assert shown[5:11] == [
        "Cedar Hospital 101 2 50.00 450 900",
        "Birch Hospital 201 2 100 450 900",
        "Alder Hospital 601 2 300 450 900",
        "Dogwood Hospital *2.00 2 *0.50 450 900",
        "",
        "Market median 201 100 450 900",
    ]
    assert "* No vote, as it is under 1/20 of the market's median: Dogwood Hospital." in shown
    assert any(line.startswith("Also 2 other segments") for line in shown)
    assert len(shown) <= 24
    everything = lines(cli("hospital", "compare", "70551", "--all"))
    assert sum(line.startswith(("Outpatient, ", "Inpatient, ")) for line in everything) == 3
    assert "commercial 3 121 151 201 401 521" in everything
    assert "Cedar Hospital 50.00 1 450 900" in lines(
        cli("hospital", "compare", "70551", "--class", "medicare")
    )
    for by, cells in [("payer", "Aetna 100 101 102 2"), ("contract", "Aetna PPO 1 102 102 fee")]:
        drilled = cli("hospital", "compare", "70551", "--by", by)
        assert any(line.startswith(f"Cedar Hospital commercial {cells}") for line in lines(drilled))
    two = cli("hospital", "compare", "70551", "--publishers", "alder,birch").stdout
    assert "No market figure" in two
    assert "Cedar" not in two
    for options, cause in [
        (["--state", "TX"], "The files name OH"),
        (["--publisher", "x"], "for x"),
    ]:
        assert cause in cli("hospital", "compare", "70551", *options, exit_code=1).stderr


def test_a_doubtful_price_and_a_drug_without_a_unit_are_pointed_out(cli, load):
    medicare = rate(13_000, "Humana", "Medicare Advantage")
    load(hospital(priced("27447", 8000, medicare), priced("J9271", 90)))
    shown = cli("hospital", "compare", "27447", "J9271")
    assert "Linden Hospital ?8,000 1 13,000 900" in lines(shown)
    assert "? The price is well below what Medicare pays" in shown.stdout
    assert shown.stdout.count("with no unit stated") == 1
    for hides_medicare in (["--class", "commercial"], ["--payer", "Aetna"]):
        shown = cli("hospital", "compare", "J9271", "27447", *hides_medicare)
        assert "Linden Hospital ?8,000 1 900" in lines(shown)
    doubtful = "SELECT code_key, plan_class FROM hospital.price_comparison WHERE is_doubtful"
    assert load.sql(doubtful) == [("CPT:27447", "commercial")]


def test_a_breakdown_judges_each_price_by_itself(cli, load):
    low = rate(8000, "Cigna", methodology="case rate")
    medicare = rate(13_000, "Humana", "Medicare Advantage")
    load(hospital(priced("27447", 20_000, 22_000, low, medicare)))
    assert "?" not in cli("hospital", "compare", "27447").stdout
    for options, doubtful in [
        (["--by", "payer"], "Cigna"),
        (["--by", "payer", "--class", "commercial"], "Cigna"),
        (["--by", "payer", "--payer", "Cigna", "--payer", "Aetna"], "Cigna"),
        (["--by", "methodology"], "case rate"),
    ]:
        row, note = (x for x in lines(cli("hospital", "compare", "27447", *options)) if "?" in x)
        assert row == f"Linden Hospital commercial {doubtful} 8,000 ?8,000 8,000 1"
        assert note.startswith("? The price is well below what Medicare pays")


def test_a_number_that_names_several_codes_says_so(cli, load, tmp_path):
    load(
        hospital(
            priced("470", 5, kind="RC"), priced("470", 7000, kind="MS-DRG"), priced("70551", 1)
        )
    )
    shown = cli("hospital", "compare", "470", "70551", "--html", tmp_path / "p.html").stdout
    for text in (shown, Page((tmp_path / "p.html").read_text("utf-8")).text):
        assert "470 names several codes, which are never mixed: MS-DRG:470; RC:0470." in text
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
    assert page.text.count(MARKUP) >= 4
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
