"""Hospitals that differ in one price, and ways to ask about them."""

from catalog_layout.lake import Lake
from hospital_lakehouse.market import mart
from hospital_lakehouse.market.compare import Question, compare
from tests.hospital_lakehouse.price_files import group, hospital, item, rate


def priced(code, *rates, kind="CPT", description="A service", **charge):
    """An item with one charge group. A bare number is a rate of a plan of its own."""
    entries = [r if isinstance(r, dict) else rate(r, plan=f"Plan {n}") for n, r in enumerate(rates)]
    return item(group(*entries, **charge), codes=[(code, kind)], description=description)


def mri(*rates, **envelope):
    return hospital(priced("70551", *rates), **envelope)


def ask(load, code, aliases=None, **filters):
    return compare(load.lake, Question(code, **filters), aliases or {})


def negotiated(comparison, **where):
    return [
        price
        for price in comparison.prices
        if price["price_type"] not in ("gross charge", "cash price")
        and where.items() <= price.items()
    ]


def medians(load, code="70551", **filters):
    [comparison] = ask(load, code, **filters).comparisons
    return {price["publisher_id"]: price["median"] for price in negotiated(comparison)}


def losses(funnel):
    return {step.rule: step.change for step in funnel if step.change}


def refresh_in(folder):
    with Lake.in_folder(folder) as lake:
        mart.refresh(lake)
