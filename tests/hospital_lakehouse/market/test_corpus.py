"""The figures for real files, against a plain calculation that reads the files themselves."""

import csv
import gzip
import io
import json
import statistics
from collections import defaultdict
from decimal import Decimal

import pytest

from hospital_lakehouse.ingest import ingest
from hospital_lakehouse.market import index, mart
from hospital_lakehouse.market.table import MART
from tests.hospital_lakehouse.market.examples import ask

CODES = ["CPT:70551", "CPT:99283", "CPT:80053", "HCPCS:J1100", "MS-DRG:470", "RC:0450"]
CONTEXT = ("code_key", "setting", "billing_class", "modifiers", "drug_unit", "price_type")
PERCENTILES = ("market_p10", "market_p25", "market_median", "market_p75", "market_p90")
LARGE = ("emory", "md-anderson")


def key_of(code, kind):
    if kind.upper() in ("CPT", "HCPCS"):
        return f"{'HCPCS' if code[0].isalpha() else 'CPT'}:{code.upper()}"
    return f"{kind.upper()}:{code.zfill(4 if kind.upper() == 'RC' else 3)}"


def json_charges(text):
    for item in json.loads(text, parse_float=Decimal)["standard_charge_information"]:
        keys = {key_of(code["code"], code["type"]) for code in item["code_information"]}
        drug = item.get("drug_information", {})
        for group in item["standard_charges"]:
            context = (group["setting"], group.get("billing_class"), group.get("modifier_code", []))
            fields = ("methodology", "payer_name", "plan_name", "standard_charge_dollar")
            rates = [tuple(map(rate.get, fields)) for rate in group.get("payers_information", [])]
            listed = (group.get("gross_charge"), group.get("discounted_cash"))
            yield keys, context, (drug.get("unit"), drug.get("type")), listed, rates


def csv_charges(text):
    _, _, header, *rows = csv.reader(io.StringIO(text))
    names = ["|".join(part.strip() for part in name.lower().split("|")) for name in header]
    codes = [(names.index(name[:-5]), n) for n, name in enumerate(names) if name.endswith("|type")]
    blocks = [name.split("|")[1:-1] for name in names if name.endswith("|negotiated_dollar")]
    for cells in filter(any, rows):
        keys = {key_of(cells[c].strip(), cells[t].strip()) for c, t in codes if cells[c].strip()}
        if keys.isdisjoint(CODES):
            continue
        row = {name: cell.strip() or None for name, cell in zip(names, cells, strict=False)}
        rates = []
        for block in blocks:
            prefix = "|".join(["standard_charge", *block])
            payer, plan = [*block, None][:2] if block else (row["payer_name"], row["plan_name"])
            rates.append(
                (row[f"{prefix}|methodology"], payer, plan, row[f"{prefix}|negotiated_dollar"])
            )
        modifiers = (row["modifiers"] or "").replace(",", " ").replace("|", " ").split()
        context = (row["setting"], row.get("billing_class"), modifiers)
        drug = (row["drug_unit_of_measurement"], row["drug_type_of_measurement"])
        listed = (row["standard_charge|gross"], row["standard_charge|discounted_cash"])
        yield keys, context, drug, listed, rates


def hospital_figures(path):
    text = gzip.decompress(path.read_bytes()).removeprefix(b"\xef\xbb\xbf").decode("latin-1")
    contracts = defaultdict(lambda: defaultdict(set))
    charges = json_charges(text) if ".json" in path.name else csv_charges(text)
    for keys, (setting, billing_class, modifiers), (unit, measure), (gross, cash), rates in charges:
        context = (
            billing_class and billing_class.lower(),
            "|".join(sorted({code.upper() for code in modifiers})) or None,
            unit and f"{round(Decimal(unit), 10).normalize():f} {measure.upper()}",
        )
        settings = ["inpatient", "outpatient"] if setting.lower() == "both" else [setting.lower()]
        prices = [("gross charge", None, None, gross), ("cash price", None, None, cash), *rates]
        for key in keys.intersection(CODES):
            for kind, payer, plan, stated in prices:
                if stated and Decimal("0.01") < (amount := Decimal(stated)) < 999_999_999:
                    contract = (payer.lower(), (plan or "").lower()) if payer else amount
                    for each in settings:
                        contracts[key, each, *context, kind.lower()][contract].add(amount)
    for context, amounts in contracts.items():
        if clear := [min(each) for each in amounts.values() if len(each) == 1]:
            yield context, (min(clear), statistics.median(clear), max(clear))


def plain_calculation(files):
    by_context = defaultdict(dict)
    for publisher, path in files.items():
        for context, figures in hospital_figures(path):
            by_context[context][publisher] = figures
    expected = {}
    for context, hospitals in by_context.items():
        market = [None] * 5
        if len(votes := [median for _, median, _ in hospitals.values()]) >= 3:
            cuts = statistics.quantiles(votes, n=100, method="inclusive")
            market = [cuts[percent - 1] for percent in (10, 25, 50, 75, 90)]
        for publisher, figures in hospitals.items():
            expected[*context, publisher] = rounded([*figures, *market])
    return expected


def rounded(figures):
    return [figure and round(figure, 7) for figure in figures]


def found_in(prices):
    return {
        (*map(price.get, CONTEXT), price["publisher_id"]): rounded(
            map(price.get, ("low", "median", "high", *PERCENTILES))
        )
        for price in prices
        if price["median"] and price["code_key"] in CODES
    }


@pytest.mark.parametrize("left_out", [LARGE, pytest.param((), marks=pytest.mark.exhaustive)])
def test_the_command_and_the_mart_give_the_plain_figures(corpus, load, monkeypatch, left_out):
    files = {path.name.partition(".")[0]: path for path in (corpus / "hospital").glob("*.gz")}
    files = {name: path for name, path in files.items() if name not in left_out}
    for publisher, path in files.items():
        ingest(load.lake, path, publisher)
    expected = plain_calculation(files)
    assert {key[0] for key in expected} == set(CODES)
    assert sum(figures[-1] is not None for figures in expected.values()) > 20

    # Several packs and several ranges of codes, as in a large lake.
    monkeypatch.setattr(index, "PACK_RATES", 100_000)
    monkeypatch.setattr(mart, "RANGE_ROWS", 100_000)
    answers = (ask(load, code).comparisons[0] for code in CODES)
    assert found_in(price for answer in answers for price in answer.prices) == expected

    market, _ = mart.refresh(load.lake)
    names = [column.name for column in MART.columns]
    rows = load.sql(f"FROM {MART} WHERE code_key IN ?", CODES)
    assert found_in(dict(zip(names, row, strict=True)) for row in rows) == expected
    [(distinct,)] = load.sql(
        f"SELECT count(DISTINCT ({', '.join(CONTEXT)}, publisher_id)) FROM {MART}"
    )
    assert market.rows == distinct
    assert len(load.lake.catalog.get(MART, [()])[0].files) > 1
