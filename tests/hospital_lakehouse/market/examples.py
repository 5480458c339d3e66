"""Hospitals that differ in one price, and ways to ask about them."""

from catalog_layout.lake import Lake
from catalog_layout.reader import open_reader
from hospital_lakehouse.market.answers.compare import Question, compare
from hospital_lakehouse.market.answers.scope import Scope
from hospital_lakehouse.market.settings import MarketSettings
from hospital_lakehouse.market.store import marts
from hospital_lakehouse.market.tables.declarations import tables
from hospital_lakehouse.market.views import schemas_with_market
from tests.hospital_lakehouse.loading import Loader
from tests.hospital_lakehouse.price_files import group, hospital, item, rate

SETTINGS = MarketSettings()
MART = tables()["price_comparison"].table


class MarketLoader(Loader):
    """Gives each publisher a hospital of its own, and queries the market's views too."""

    def __call__(self, content, publisher="linden", **options):
        is_unnamed = isinstance(content, dict) and content["hospital_name"] == "Linden Hospital"
        if is_unnamed:
            name = f"{publisher.capitalize()} Hospital"
            content = content | {"hospital_name": name, "location_name": [name]}
        return super().__call__(content, publisher, **options)

    def sql(self, query, *parameters):
        with open_reader(self.lake, schemas_with_market()) as reader:
            return reader.query(query, list(parameters)).fetchall()


def priced(code, *rates, kind="CPT", description="A service", **charge):
    """An item with one charge group. A bare number is a rate of one of Aetna's employer plans."""
    entries = [
        each if isinstance(each, dict) else rate(each, "Aetna", f"PPO {place}")
        for place, each in enumerate(rates)
    ]
    return item(group(*entries, **charge), codes=[(code, kind)], description=description)


def mri(*rates, **envelope):
    return hospital(priced("70551", *rates), **envelope)


def ask(load, code, settings=SETTINGS, by=None, **filters):
    return compare(
        load.lake, settings, Question([code], Scope(**filters), by, lists_ambiguous=True)
    )


def negotiated(comparison, **where):
    return [p for p in comparison.prices if p["plan_class"] and where.items() <= p.items()]


def medians(load, code="70551", **filters):
    [comparison] = ask(load, code, **filters).comparisons
    return {price["publisher_id"]: price["median"] for price in negotiated(comparison)}


def figures(row, *names):
    return tuple(row[name] for name in names)


def losses(funnel):
    return {step.rule: step.change for step in funnel if step.change}


def lines(output):
    return [" ".join(line.split()) for line in output.stdout.splitlines()]


def refresh_in(folder):
    with Lake.in_folder(folder) as lake:
        marts.refresh(lake, SETTINGS, marts.EVERY_CODE)
