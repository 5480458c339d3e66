"""Read a user's basket: a table of codes, each with an optional weight, setting and name."""

from collections.abc import Callable, Iterator
from typing import Any

from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.market.answers import search
from hospital_lakehouse.market.answers.scope import SETTINGS, ScopedMarket
from hospital_lakehouse.market.answers.user_tables import (
    CODE_HEADINGS,
    Layout,
    UserTable,
    read_user_tables,
)
from hospital_lakehouse.market.services.basket import Basket, BasketItem
from hospital_lakehouse.market.services.common import service_names, usual_setting

_COUNT = "(num|number|no)?(volume|counts?|claims|cases|visits|services|units|quantity|qty|n)"
_SPEND = "(pct|percent|share)?(spend|spending|allowed|paid|cost|amount)(pct|percent|share)?"
# The first of these that a basket has gives its weights.
_WEIGHTS = ("spend", "count")
BASKET = Layout(
    "basket",
    {
        **CODE_HEADINGS,
        "count": [f"weights?(by)?{_COUNT}", f"(claim|case|service|visit)?{_COUNT}", "utilization"],
        "spend": ["weights?.*", _SPEND],
        "setting": ["setting"],
        "name": ["(service)?name", "(service)?description", "service"],
    },
    max_bytes=5 << 20,
    max_rows=10_000,
)


def read_basket(market: ScopedMarket, given: Any, warn: Callable[[str], None]) -> Basket:
    """The basket in a file or a frame. `warn` is told of each part of it that is not used."""
    (table, *later), others = read_user_tables(given, BASKET)
    weighed_by = next((field for field in _WEIGHTS if field in table.columns), None)
    table.require_numbers(weighed_by)
    other_parts = [*(each.source.part for each in later), *others]
    unused = [*_unused_columns(table, weighed_by), *table.not_used(other_parts)]

    rows = [row for batch in table.batches(list(BASKET.headings)) for row in batch.to_pylist()]
    typed = list(map(_typed_code, rows))
    possible = search.shared_keys(market, list(filter(None, typed)))
    priced = search.priced_keys(market, [key for keys in possible.values() for key in keys])
    places = {key: place for place, key in enumerate(priced)}
    names = service_names()
    items: dict[tuple[str, str], BasketItem] = {}
    for number, (text, row) in enumerate(zip(typed, rows, strict=True), 1):
        weight = float(row[weighed_by] or 0) if weighed_by else 1
        if not (text and weight):
            lacks = (
                f"({text}) was not used: it has no weight"
                if text
                else "was not used: it has no code"
            )
            unused.append(f"Row {number} of {table.name} {lacks}.")
            continue
        if not (possible[text] and search.is_code(text)):
            raise HospitalError(f"{table.name}: {text!r} is not a code that hospitals share.")
        if weight < 0:
            raise HospitalError(f"{table.name}: the weight of {text} is negative.")
        # A bare number is the code that most hospitals have.
        key = min(possible[text], key=lambda key: places.get(key, len(places)))
        setting = row["setting"].casefold() or market.scope.setting or usual_setting(key)
        if setting not in SETTINGS:
            raise HospitalError(f"{table.name}: {row['setting']!r} is not inpatient or outpatient.")
        if key not in places:
            unused.append(f"Row {number} of {table.name} ({text}) has no price at any hospital.")
        item = BasketItem(
            key if key in places else text, setting, weight, row["name"] or names.get(key)
        )
        if items.setdefault(item[:2], item) is not item:
            raise HospitalError(
                f"{table.name}: lists {key} twice. Keep one row for each code and setting."
            )
    for sentence in unused:
        warn(sentence)
    return Basket(f"services of {table.name}", list(items.values()), weighed_by != "spend")


def _typed_code(row: dict[str, str]) -> str:
    if row["drg"]:
        return (
            row["drg"]
            if row["drg"][0].isalpha()
            else f"{row['code_type'] or 'MS-DRG'}:{row['drg']}"
        )
    return row["code"] and ":".join(filter(None, (row["code_type"], row["code"])))


def _unused_columns(table: UserTable, weighed_by: str | None) -> Iterator[str]:
    used = [c for f, c in table.columns.items() if f == weighed_by or f not in _WEIGHTS]
    if unused := [repr(c.header or c.name) for c in table.source.columns if c not in used]:
        weights = (
            f"The weights are those of {table.columns[weighed_by].header!r}."
            if weighed_by
            else "It has no column headed weight, spend or count, so each service counts once."
        )
        yield f"These columns of {table.name} were not used: {', '.join(unused)}. {weights}"
