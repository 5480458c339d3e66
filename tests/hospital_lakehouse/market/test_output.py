"""The table, the CSV and the page, and the payer aliases as a user edits them."""

import base64
import csv
import io
from html.parser import HTMLParser
from xml.etree import ElementTree

from tests.hospital_lakehouse.market.examples import mri, priced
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


def test_the_table_has_each_hospital_and_then_the_market(cli, load):
    for name, dollars in {"alder": 100, "birch": 200, "cedar": 600}.items():
        charge = {"discounted_cash": 450, "setting": "both"}
        load(hospital(priced("70551", dollars, dollars + 1, **charge)), name)
    lines = [
        " ".join(line.split()) for line in cli("hospital", "compare", "70551").stdout.split("\n")
    ]
    assert "Inpatient and outpatient, no billing class" in lines
    assert lines.count("alder 900.00 450.00 fee schedule 100.00 100.50 101.00 2") == 1
    assert "fee schedule 3 120.50 150.50 200.50 400.50 520.50" in lines
    two = cli("hospital", "compare", "70551", "--publishers", "alder,birch").stdout
    assert "No market figure" in two
    assert "cedar" not in two
    for options, cause in [
        (["--state", "TX"], "The files name OH"),
        (["--publisher", "x"], "for x"),
    ]:
        assert cause in cli("hospital", "compare", "70551", *options, exit_code=1).stderr


def test_a_hospitals_text_stays_text(cli, load, tmp_path):
    rates = [100, rate(1, MARKUP, MARKUP), rate(2, MARKUP, MARKUP)]
    service = priced("70551", *rates, description=MARKUP, billing_class=MARKUP)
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
    images = [link.removeprefix("data:image/svg+xml;base64,") for link in page.links]
    prices, _funnel = (ElementTree.fromstring(base64.b64decode(image)) for image in images)
    assert "linden" in "".join(prices.itertext())

    printed = cli("hospital", "compare", "70551", "--format", "csv").stdout
    rows = list(csv.DictReader(io.StringIO(printed)))
    assert {(row["description"], row["hospital_name"]) for row in rows} == {(f"'{MARKUP}",) * 2}


def test_a_users_alias_counts_at_once(cli, home, load):
    load(mri(rate(100, "AETNA"), rate(300, "Shca Comm Aetna"), rate(5, "O'Neil Mutual")))
    question = ("hospital", "compare", "70551", "--payer", "aetna")

    def unmatched():
        return [row["payer_name"] for row in cli("hospital", "payers", "--json").json]

    assert unmatched() == ["O'Neil Mutual", "Shca Comm Aetna"]
    assert "other payers: Shca Comm Aetna; O'Neil Mutual" in cli(*question).stdout

    home.settings_file.write_text('[payers]\nAetna = ["SHCA comm. Aetna"]\n"O\'Neil Mutual" = []\n')
    assert unmatched() == []
    assert cli(*question, "--json").json["payer_names"] == ["AETNA", "Shca Comm Aetna"]
    query = "SELECT payer_name FROM hospital.contract_price WHERE payer = 'Aetna' ORDER BY low"
    assert cli("sql", query, "--format", "csv").stdout.splitlines()[1:] == [
        "AETNA",
        "Shca Comm Aetna",
    ]
