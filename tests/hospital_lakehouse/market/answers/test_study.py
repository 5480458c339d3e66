"""The worked example of docs/hospitals/market-study.md, figure by figure, and the report."""

import json
from datetime import date
from decimal import Decimal

import pytest

from catalog_layout.lake import Lake
from hospital_lakehouse.market.medicare.kinds import MEDICARE
from hospital_lakehouse.market.reference.adding import Stated, add_reference
from tests.hospital_lakehouse.market.examples import MarketLoader, figures, lines, priced
from tests.hospital_lakehouse.market.pages.test_output import MARKUP, Page
from tests.hospital_lakehouse.price_files import group, hospital, item, rate

SERVICES = [
    ("70551", "CPT", "outpatient"),
    ("45378", "CPT", "outpatient"),
    ("470", "MS-DRG", "inpatient"),
]
PRICES = {
    "alder": (250, 1000, 30_000),
    "birch": (500, 2000, 15_000),
    "cedar": (1000, 8000, 60_000),
}
BASKET = "code,weight\n70551,1\n45378,1\n470,1\n"
COMMON = ["70450", "70551", "70553", "72148", "73721", "74177", "76700", "77067", "45378", "45380"]


def services(prices):
    """Aetna pays a fifth over the hospital's price, and Cigna a fifth under it."""
    return [
        priced(code, rate(p * 1.2, "Aetna"), rate(p * 0.8, "Cigna"), kind=kind, setting=setting)
        for (code, kind, setting), p in zip(SERVICES, prices, strict=True)
    ]


@pytest.fixture
def study(cli, load, tmp_path):
    """Runs a command on the example, with its basket."""
    for name, prices in PRICES.items():
        cash = item(group(setting="both", discounted_cash=400))
        load(hospital(*services(prices), cash), name)
    basket = tmp_path / "basket.csv"
    basket.write_text(BASKET)

    def run(*command, exit_code=0):
        return cli("hospital", *command, "--basket", basket, exit_code=exit_code)

    run.basket = basket
    return run


def by_publisher(output, *names):
    return {row["publisher_id"]: figures(row, *names) for row in json.loads(output.stdout)}


def test_the_worked_example(cli, load, study, tmp_path):
    indexes = ("price_index", "services", "outpatient_index", "inpatient_index")
    assert by_publisher(study("rank", "--json"), *indexes) == {
        "alder": (63.0, 3, 50.0, None),
        "birch": (79.4, 3, 100.0, None),
        "cedar": (252.0, 3, 282.8, None),
    }
    assert "Alder Hospital 63 3 50" in lines(study("rank"))

    pairs = [p for p in json.loads(study("insurers", "--json").stdout) if p["payer"] == "Aetna"]
    assert [
        figures(p, "publisher_id", "percent_of_other", "hospitals", "services") for p in pairs
    ] == [
        (None, 150.0, 3, 9),
        *((name, 150.0, 1, 3) for name in PRICES),
    ]
    assert "Cigna 67% (1)" in lines(study("insurers", "aetna", "cigna", "--publisher", "birch"))

    assert by_publisher(study("cash", "--json"), "cash_is_lower", "percent_of_commercial") == {
        "alder": (False, 160.0),
        "birch": (True, 80.0),
        "cedar": (True, 40.0),
    }
    assert "Cedar Hospital CPT:70551 Brain MRI without contrast 400 1,000" in lines(study("cash"))

    (tmp_path / "rates.csv").write_text("code,amount\n70551,250\n45378,1000\n")
    add_reference(load.lake, MEDICARE, [tmp_path / "rates.csv"], Stated(year=2026))
    assert load.sql(
        "SELECT percent_of_medicare, medicare_year FROM hospital.price_comparison "
        "WHERE code_key = 'CPT:70551' AND plan_class = 'commercial' ORDER BY publisher_id"
    ) == [(100, 2026), (200, 2026), (400, 2026)]
    assert by_publisher(study("rank", "--json"), "percent_of_medicare")["cedar"] == (565.7,)
    assert "national, unadjusted rate for 2026 is 250" in cli("hospital", "compare", "70551").stdout

    study.basket.write_text("code,weight\n70551,1\n45378,1\n470,4\n")
    assert by_publisher(study("rank", "--json"), "price_index") == {
        "birch": (63.0,),
        "alder": (79.4,),
        "cedar": (224.5,),
    }


def test_the_worked_scorecard(cli, load, study):
    share = rate(None, "Nobody Knows", "Plan B", standard_charge_percentage=50, count="0")
    load(hospital(*services((500, 2000, 1)), priced("70450", share, share)), "dogwood")
    shares = ("dollar_share", "known_class_share", "implausible_share", "usable_share")
    scores = by_publisher(cli("hospital", "scorecard", "--json"), *shares, "age_days")
    age = (date.today() - date(2026, 4, 1)).days
    assert scores["alder"] == (1, 1, 0, 1, age)
    assert scores["dogwood"] == (0.75, 0.75, pytest.approx(1 / 3), 0.5, age)
    assert list(scores)[-1] == "dogwood"


def test_the_filters_apply(study):
    def ranked(*options):
        return by_publisher(study("rank", "--json", *options), "price_index", "no_index_reason")

    assert ranked("--setting", "outpatient")["alder"] == (50.0, None)
    assert ranked("--payer", "cigna")["alder"] == (63.0, None)
    assert ranked("--class", "medicare")["alder"] == (None, "too_few_services")
    assert "No hospital has an index" in study("rank", "--publishers", "alder,birch").stdout


def test_a_basket_as_people_save_it_or_a_message(study):
    for text in (
        "Code;Weight\r\n70551;1,5\r\n\r\n45378;1,5\r\nMS-DRG:470;1,5\r\n",
        "CODE\n70551\n45378\n470\n",
    ):
        study.basket.write_text(text, "utf-8-sig")
        assert by_publisher(study("rank", "--json"), "price_index")["alder"] == (63.0,)
    for text, cause in [
        ("service,amount\nknee,1\nhip,2\n", "no column named code"),
        ("code,weight\n70551,-1\n", "is no number from 0 up"),
        ("code,weight\n70551,1\n45378,\n", "is no number from 0 up"),
        ("code,weight\nknee,1\n", "'knee' is not a code"),
        ("code,weight\n70551,1\nCPT:70551,2\n", "lists CPT:70551 twice"),
    ]:
        study.basket.write_text(text)
        assert cause in study("rank", exit_code=1).stderr


def test_an_index_ignores_which_services_are_listed_and_needs_a_sound_file(tmp_path):
    def listing(factor, places):
        return hospital(*(priced(COMMON[n], 100 * 2**n * factor) for n in places))

    tokens = hospital(*(priced(code, 1 if n else 60) for n, code in enumerate(COMMON)))
    files = {name: listing(1, range(10)) for name in ("a", "b", "c", "d")}
    files |= {"cheap-ones": listing(2, range(5)), "dear-ones": listing(2, range(5, 10))}
    files |= {"few": listing(1, range(4)), "tokens": tokens}
    with Lake.in_folder(tmp_path / "home") as lake:
        load = MarketLoader(lake, tmp_path)
        for publisher, document in files.items():
            load(document, publisher)
        assert load.sql(
            "SELECT publisher_id, price_index, services, no_index_reason FROM hospital.price_index "
            "WHERE plan_class = 'commercial' AND publisher_id NOT IN ('b', 'c', 'd') ORDER BY ALL"
        ) == [
            ("a", 100, 10, None),
            ("cheap-ones", 200, 5, None),
            ("dear-ones", 200, 5, None),
            ("few", None, 4, "too_few_services"),
            ("tokens", None, 0, "unusable_file"),
        ]
        assert load.sql(
            "SELECT no_vote_reason FROM hospital.price_comparison WHERE median = 60"
        ) == [("unusable_file",)]


def test_a_benchmark_catches_a_lone_hospitals_token_price(load, tmp_path):
    professional = priced("27447", 1, billing_class="professional")
    load(hospital(priced("27447", 1, rate(1, "Aetna", methodology="per diem")), professional))
    reasons = (
        "SELECT no_vote_reason FROM hospital.price_comparison WHERE median = 1 "
        "ORDER BY billing_class, price_type"
    )
    assert load.sql(reasons) == [(None,)] * 3
    (tmp_path / "rates.csv").write_text("code,amount\n27447,12866.82\n")
    add_reference(load.lake, MEDICARE, [tmp_path / "rates.csv"], Stated(year=2025))
    assert load.sql(reasons) == [("far_below_medicare",), (None,), (None,)]


def test_both_pages_read_on_a_phone(browser, cli, study, tmp_path):
    study("report", "--html", tmp_path / "report.html")
    cli("hospital", "compare", "70551", "--html", tmp_path / "compare.html")
    page = browser.new_page(viewport={"width": 390, "height": 800})
    for name in ("report", "compare"):
        page.goto((tmp_path / f"{name}.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        line = page.locator(".line", has_text="Cedar Hospital")
        hospital_box, price_box = (line.locator(c).bounding_box() for c in (".name", ".value"))
        assert hospital_box["height"] >= 14
        assert abs(hospital_box["y"] - price_box["y"]) < 14


def test_the_report_has_every_part_and_keeps_text_as_text(load, study, tmp_path):
    rates = [rate(300, MARKUP), rate(500, "Aetna")]
    load(hospital(priced("70551", *rates), priced("45378", *rates), hospital_name=MARKUP), "elm")
    study("report", "--html", tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text("utf-8"))
    assert "script" not in page.tags
    assert all(link.startswith("#") for link in page.links)
    assert page.text.count(MARKUP) >= 4
    for heading in ("Ranking", "Insurers side by side", "Cash against", "Scorecard", "Method"):
        assert heading in page.text


def test_an_index_that_rests_on_doubtful_prices_says_so(cli, load, study, tmp_path):
    # Alder's $1,000 is under half of this rate. Birch's $2,000 is not.
    (rates := tmp_path / "rates-2026.csv").write_text("code,amount\n45378,2500\n")
    cli("hospital", "benchmark", "add", rates)
    doubts = ("price_index", "doubtful_services", "index_without_doubtful")
    assert by_publisher(study("rank", "--json"), *doubts) == {
        "alder": (63.0, 1, 70.7),
        "birch": (79.4, 0, 79.4),
        "cedar": (252.0, 0, 252.0),
    }
    shown = lines(study("rank"))
    assert [line.split()[2] for line in shown if " Hospital " in line][:3] == ["?63", "79", "252"]
    assert "The index without them: Alder Hospital 71." in " ".join(shown)
    study("report", "--html", page := tmp_path / "report.html")
    assert "some doubtful prices" in Page(page.read_text("utf-8")).text


def test_insurers_and_cash_say_what_rests_on_doubtful_prices(cli, load, tmp_path):
    def service(code, cigna):
        rates = rate(1000, "Aetna"), rate(cigna, "Cigna"), rate(900, "Humana", "Medicare Advantage")
        return priced(code, *rates, discounted_cash=800 if cigna == 1000 else 500)

    # On two services of seven, Cigna pays far less than Medicare plans do.
    load(hospital(*map(service, COMMON, [250] * 2 + [1000] * 5)))
    doubts = ("percent_of_other", "doubtful_services", "percent_without_doubtful")
    assert figures(cli("hospital", "insurers", "--json").json[0], *doubts) == (
        Decimal("148.6"),
        2,
        100,
    )
    shown = lines(cli("hospital", "insurers"))
    assert {"Cigna ?67% (1)", "Linden Hospital ?149% 7"} <= set(shown)
    assert "The figure without them: Cigna against Aetna 100%." in " ".join(shown)
    assert "The share without them: Linden Hospital 100%." in " ".join(shown)

    assert sum(row["is_doubtful"] for row in cli("hospital", "cash", "--json").json) == 2
    shown = lines(cli("hospital", "cash"))
    assert sum(line.endswith("500 ?625") for line in shown) == 2
    assert "Linden Hospital 7 7 100% 80%" in shown  # They do not move these figures.

    load(hospital(*map(service, COMMON, [250] * 2 + [1000] * 4), last_updated_on="2026-05-01"))
    shown = lines(cli("hospital", "cash"))
    assert "Linden Hospital 6 ?6 ?100% ?80%" in shown
    cli("hospital", "report", "--html", page := tmp_path / "report.html")
    assert Page(page.read_text("utf-8")).text.count("without them: Linden Hospital none") == 1


def test_insurers_are_the_same_when_compared_a_code_at_a_time(study, monkeypatch):
    study.basket.write_text("code,weight\n70551,1\n45378,3\n470,9\n")
    at_once = json.loads(study("insurers", "--json").stdout)
    monkeypatch.setattr("hospital_lakehouse.market.services.basket.SERVICES_AT_ONCE", 1)
    assert json.loads(study("insurers", "--json").stdout) == at_once
    assert [pair["services"] for pair in at_once[:3]] == [9, 9, 3]
