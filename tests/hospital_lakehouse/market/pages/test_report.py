"""The report as its recipient gets it, on the demo's invented market."""

import re
from decimal import ROUND_HALF_UP, Decimal

import lxml.html
import openpyxl
import polars as pl
import pytest

import civiclake
from civiclake.cli.main import run
from civiclake.demo.market import HOSPITALS, SETUP, write_market
from hospital_lakehouse.market.pages.wording import BASES, LINES
from tests.hospital_lakehouse.market.examples import priced
from tests.hospital_lakehouse.market.pages.test_output import MARKUP, Page
from tests.hospital_lakehouse.price_files import hospital, rate


@pytest.fixture(scope="module")
def market(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    write_market(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CIVICLAKE_HOME", str(folder / "home"))
        for *command, name in SETUP:
            with pytest.raises(SystemExit) as ended:
                run(["hospital", *command, str(folder / name)])
            assert not ended.value.code
    return folder


@pytest.fixture
def ask(cli, market, monkeypatch):
    monkeypatch.setenv("CIVICLAKE_HOME", str(market / "home"))
    return lambda *arguments, **options: cli("hospital", *arguments, **options)


@pytest.fixture
def report(ask, tmp_path):
    def write(*options):
        ask("report", "--html", tmp_path / "r.html", "--xlsx", tmp_path / "r.xlsx", *options)
        return lxml.html.parse(tmp_path / "r.html").getroot(), openpyxl.load_workbook(
            tmp_path / "r.xlsx"
        )

    return write


def records(sheet):
    header, *rows = sheet.values
    return [dict(zip(header, row, strict=True)) for row in rows]


def label(row):
    return f"{row['display_name']} ({row['city']}, {row['state']})"


def assert_sheet(sheet, rows, keys, figures):
    """Each row of a command is in the sheet with its figures, and the sheet has no others."""

    def expected(row, field, scale):
        value = field(row) if callable(field) else row[field]
        return None if value is None else round(float(value) / scale, 6)

    wanted = {
        (tuple(key(row) for key in keys.values()), heading): value
        for row in rows
        for heading, (field, scale) in figures(row).items()
        if (value := expected(row, field, scale)) is not None
    }
    found = {
        (tuple(record[heading] for heading in keys), heading): round(value, 6)
        for record in records(sheet)
        for heading, value in record.items()
        if isinstance(value, float | int)
    }
    assert wanted
    assert found == wanted, sheet.title


def test_every_figure_of_the_workbook_is_the_commands(ask, cli, report, market):
    _, book = report("--claims", market / "claims.csv")
    checked = {"Summary", "Method and sources"}

    def check(title, rows, figures, **keys):
        checked.add(title)
        keys = {name.replace("_", " "): key for name, key in (keys or {"Hospital": label}).items()}
        assert_sheet(book[title], rows, keys, figures if callable(figures) else lambda _: figures)

    ranking = ask("rank", "--json").json
    for basis, prefix, own in [
        ("paid", "paid_", {"Claims": ("paid_claims", 1)}),
        ("contract", "", {"Index": ("price_index", 1), "Services": ("services", 1)}),
    ]:
        percents = {
            "% of Medicare": "percent_of_medicare",
            "Inpatient": "inpatient_percent",
            "Outpatient": "outpatient_percent",
            "% of own Medicare": "percent_of_own_medicare",
        }
        figures = {heading: (prefix + field, 100) for heading, field in percents.items()}
        ranked = [row for row in ranking if row[f"{basis}_rank"]]
        check(
            f"Ranking by {BASES[basis]}", ranked, {"Rank": (f"{basis}_rank", 1), **figures, **own}
        )
    check(
        "What the ranking omits",
        [r for r in ranking if r["plans_without_dollars"]],
        {"Plans without dollar prices": ("plans_without_dollars", 1)},
    )

    def of_line(row):
        is_visit = row["no_figure_reason"] == "whole_visit"
        figure = ("dollars_per_claim", 1) if is_visit else ("percent_of_medicare", 100)
        return {
            LINES[row["service_line"]]: figure,
            "CMS stars": (lambda row: HOSPITALS[row["publisher_id"]].stars, 1),
        }

    levels = ask("rank", "--by", "line", "--json").json
    for basis in ("paid", "contract"):
        rows = [
            r for r in levels if r["basis"] == basis and r["service_line"] not in list(LINES)[:3]
        ]
        check(f"Lines by {BASES[basis]}", rows, of_line)

    # `compare` prints this view's rows, a code at a time.
    view = "FROM hospital.price_comparison WHERE price_type = 'negotiated'"
    prices = cli(
        "sql", f"{view} AND plan_class = 'commercial' AND code_key NOT LIKE 'APC:%'", "--json"
    ).json
    for code in ("MS-DRG:470", "CPT:70551"):
        [compared] = ask("compare", code, "--json").json["comparisons"]
        assert [p for p in prices if p["code_key"] == code and p not in compared["prices"]] == []
    fields = {
        "Median": "market_median",
        "Contract price": "median",
        "Paid amount": "paid_amount",
        "Claims": "paid_claims",
    }
    figures = {heading: (field, 1) for heading, field in fields.items()} | {
        "% of Medicare": ("percent_of_medicare", 100)
    }
    check(
        "Prices by service",
        prices,
        figures,
        Hospital=label,
        Code=lambda row: row["code_key"].replace(":", " "),
    )

    pairs = [
        p
        for p in ask("insurers", "--json").json
        if not p["publisher_id"] and p["percent_of_other"] < 100
    ]
    figures = {"Pays": ("percent_of_other", 100), "Hospitals": ("hospitals", 1)}
    check(
        "Insurers side by side",
        pairs,
        figures,
        Insurer=lambda p: p["payer"],
        Of_what_this_one_pays=lambda p: p["other_payer"],
    )
    check(
        "Insurers at each hospital",
        ask("insurers", "--by", "hospital", "--json").json,
        lambda row: {LINES[row["service_line"]]: ("percent_of_medicare", 100)},
        Hospital=label,
        Insurer=lambda row: row["payer"],
        Basis=lambda row: BASES[row["basis"]],
    )

    cash = ask("cash", "--json").json
    figures = {"Cash price": ("cash_price", 1), "Employer plans": ("commercial_price", 1)}
    lower = [row for row in cash if row["cash_is_lower"]]
    check(
        "Where cash is cheaper",
        lower,
        figures,
        Hospital=label,
        Service=lambda row: f"{row['name']} ({row['code_key'].replace(':', ' ')})",
    )
    summed = (
        pl.DataFrame(cash)
        .group_by("display_name", "city", "state")
        .agg(
            n=pl.len(),
            lower=pl.sum("cash_is_lower"),
            share=pl.mean("cash_is_lower"),
            typical=pl.col("percent_of_commercial").cast(float).median(),
        )
    )
    figures = {
        "Services with both": ("n", 1),
        "Cash is lower": ("lower", 1),
        "Share": ("share", 1),
        "Median cash %": ("typical", 100),
    }
    check("Cash against employer plans", summed.to_dicts(), figures)

    fields = {
        "Days old": "age_days",
        "CMS rules broken": "rules_broken",
        "In dollars": "dollar_share",
        "Class known": "known_class_share",
        "Implausible": "implausible_share",
        "Usable": "usable_share",
    }
    check("File scorecard", ask("scorecard", "--json").json, {h: (f, 1) for h, f in fields.items()})

    repricing = ask("reprice", market / "claims.csv", "--json").json
    figures = {
        "Rank": ("rank", 1),
        "Repriced": ("cost", 1),
        "Savings": ("savings", 1),
        "Savings %": ("savings_percent", 100),
    }
    check("Repriced on the same lines", repricing["rows"], figures)
    fields = {
        "Share priced": "share",
        "Repriced": "cost",
        "Actual": "allowed",
        "Savings": "savings",
    }
    check(
        "Repriced where each can",
        repricing["rows"],
        {h: (f"priced_{f}", 1) for h, f in fields.items()},
    )
    sums = {"Lines": ("lines", 1), "Actual": ("allowed", 1)}
    figures = sums | {"Repriced": ("lowest_cost", 1), "Savings": ("savings", 1)}
    check(
        "Claims by their own hospital",
        repricing["by_origin"],
        figures,
        Hospital_in_the_claims=lambda row: row["hospital"],
    )
    check(
        "Lines left out",
        repricing["left_out"],
        sums,
        Reason=lambda _: "Professional (physicians') lines",
    )
    check(
        "Codes not compared",
        repricing["unpriced"],
        sums,
        Service=lambda row: f"{row['code_key'].replace(':', ' ')} ({row['name']})",
    )
    assert checked == set(book.sheetnames)
    for sheet in book:
        assert sheet.auto_filter.ref
        assert all(
            c.number_format != "General" for row in sheet for c in row if isinstance(c.value, float)
        )


def figures_on_page(page):
    """By each table's title, the text of its figures, row by row, with those of a row's group."""
    found, title = {}, None
    for element in page.iter("h3", "tr"):
        if element.tag == "h3":
            title = element.text
        elif cells := element.xpath("td[not(@class)]"):
            group = element.xpath("ancestor::details[1]/summary/small[starts-with(., 'Median ')]")
            texts = [*(each.text.split()[1] for each in group), *(cell.text for cell in cells)]
            found.setdefault(title, []).append([text.strip() for text in texts if text])
    return found


@pytest.mark.parametrize("publishers", [list(HOSPITALS), list(HOSPITALS)[:2]])
def test_every_figure_of_the_page_is_the_workbooks_rounded(report, market, publishers):
    page, book = report("--claims", market / "claims.csv", "--publishers", ",".join(publishers))
    on_page = figures_on_page(page)
    assert set(on_page) == set(book.sheetnames[1:-1])
    for title, rows in on_page.items():
        for texts, record in zip(rows, records(book[title]), strict=True):
            values = [value for value in record.values() if isinstance(value, float | int)]
            for text, value in zip(texts, values, strict=True):
                shown = Decimal(re.sub("[$,%]", "", text))
                exact = round(Decimal(value) * (100 if text.endswith("%") else 1), 6)
                assert shown == exact.quantize(shown, ROUND_HALF_UP), (title, record)


def test_two_hospitals_open_with_their_head_to_head(ask, report):
    two = ("--publishers", "elm-street,fir-hill")
    rows = ask("rank", "--by", "head-to-head", *two, "--json").json
    page, book = report(*two, "--title", "Elm or Fir?")
    [overall] = [row for row in rows if not row["payer"] and row["service_line"] == "overall"]
    opening = page.find_class("answer")[0][0].text
    assert (
        f"Elm Street Hospital costs {overall['percent_of_other']:.0f}% of what Fir Hill" in opening
    )
    assert opening in " ".join(ask("rank", *two).stdout.split())
    assert page.findtext(".//h1") == "Elm or Fir?"
    figures = {"Percent": ("percent_of_other", 100), "Services": ("services", 1)}
    keys = {"Service line": lambda row: LINES[row["service_line"]]}
    assert_sheet(
        book["Head-to-head by line"], [r for r in rows if not r["payer"]], keys, lambda _: figures
    )
    of_insurers = [r for r in rows if r["payer"] and r["service_line"] in list(LINES)[:3]]
    keys = {"Insurer": lambda row: row["payer"]}
    assert_sheet(
        book["Head-to-head by insurer"],
        of_insurers,
        keys,
        lambda row: {LINES[row["service_line"]]: ("percent_of_other", 100)},
    )
    assert "takes two hospitals" in ask("rank", "--by", "head-to-head", exit_code=1).stderr


def test_the_headline_names_each_filter_and_no_filter_makes_it_lie(ask, report, tmp_path):
    page, book = report("--class", "medicare", "--near", "97201", "--miles", "5")
    headline = page.find_class("headline")[0].text
    assert (
        headline == "Medicare Advantage plans; within 5 miles of 97201; 2 of 2 hospitals ranked. "
    )
    assert len(records(book["Cash against employer plans"])) == 2
    alone = ask(
        "report", "--html", tmp_path / "a.html", "--publisher", "juniper", "--payer", "Aetna"
    )
    assert "has no ranking" in alone.stderr
    assert "only Aetna" in (tmp_path / "a.html").read_text()
    assert "--html" in ask("report", exit_code=1).stderr


def test_python_gives_each_commands_rows(ask, market, tmp_path):
    lake, claims = civiclake.connect(), market / "claims.csv"
    basket = pl.DataFrame({"code": ["70551", "45378", "470"], "count": [9, 3, 1]})
    basket.write_csv(tmp_path / "basket.csv")
    for frame, command in [
        (lake.rank(basket=basket, near=97201), f"rank --basket {tmp_path}/basket.csv --near 97201"),
        (lake.rank(by="line", plan_class="exchange"), "rank --by line --class exchange"),
        (lake.compare(470, by="payer", plan="choice"), "compare 470 --by payer --plan choice"),
        (lake.insurers("aetna", "cigna"), "insurers aetna cigna"),
        (lake.cash(publishers="juniper"), "cash --publisher juniper"),
        (lake.scorecard(state="OR"), "scorecard --state OR"),
        (lake.reprice(pl.read_csv(claims), by="payer"), f"reprice {claims} --by payer"),
        (lake.payers(matched=True), "payers --matched"),
    ]:
        ask(*command.split(), "--output", tmp_path / "rows.parquet")
        assert frame.height
        assert frame.to_dicts() == pl.read_parquet(tmp_path / "rows.parquet").to_dicts(), command
    assert lake.find(near=97201, miles=5).height == 2
    joined = "SELECT count(DISTINCT code) FROM hospital.stg_charge_code JOIN mine USING (code)"
    assert lake.sql(joined, mine=basket).item() == 3


def test_text_stays_text_and_a_partial_price_is_always_marked(cli, load, tmp_path):
    (rates := tmp_path / "rates-2026.csv").write_text("code,amount\n45378,1000\n")
    cli("hospital", "benchmark", "add", rates)
    for name, dollars in {"alder": 123, "birch": 2000}.items():
        service = priced("45378", rate(dollars, "Aetna"), discounted_cash=1900)
        load(hospital(service, location_name=[MARKUP + name], hospital_name=MARKUP + name), name)
    files = {kind: tmp_path / f"r.{kind}" for kind in ("html", "xlsx")}
    cli("hospital", "report", "--html", files["html"], "--xlsx", files["xlsx"], "--title", "=<b>")
    page = Page(files["html"].read_text("utf-8"))
    assert not page.tags & {"script", "img", "link"}
    assert all(link.startswith("#") for link in page.links)
    assert "<script>" in page.text.lower()
    assert page.text.count("$123") == page.text.count("$123 partial") == 1
    book = openpyxl.load_workbook(files["xlsx"])
    assert not [cell for sheet in book for row in sheet for cell in row if cell.data_type == "f"]
    marks = {
        row["Contract price"]: row["Contract price: note"]
        for row in records(book["Prices by service"])
    }
    assert marks == {123: "partial", 2000: None}


def test_both_pages_read_on_a_phone_and_print_their_prices(browser, ask, report, market, tmp_path):
    report("--claims", market / "claims.csv")
    ask("compare", "470", "--html", tmp_path / "c.html")
    page = browser.new_page(viewport={"width": 390, "height": 800})
    broken_words = """() => [...document.querySelectorAll('td, th')].flatMap(cell =>
        [...cell.childNodes].filter(node => node.nodeType == 3).flatMap(node =>
            [...node.data.matchAll(/[\\w$,.%]+/g)].filter(word => {
                const range = new Range();
                range.setStart(node, word.index);
                range.setEnd(node, word.index + word[0].length);
                return range.getClientRects().length > 1;
            }).map(word => word[0])))"""
    for name in ("c.html", "r.html"):
        page.goto((tmp_path / name).as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert page.evaluate("document.documentElement.scrollHeight") < 15 * 800
        assert page.evaluate(broken_words) == []
    price = page.locator(".outer td").first
    assert not price.is_visible()
    page.emulate_media(media="print")
    assert price.evaluate("cell => cell.checkVisibility()")
