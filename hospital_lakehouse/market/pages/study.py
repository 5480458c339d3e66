"""A study arranged for reading. The terminal and the report show the same tables."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter

from hospital_lakehouse.market.pages.text_tables import (
    DOUBTFUL,
    NO_VOTE,
    Figure,
    TextTable,
    dollars,
    hospital_names,
    listed,
    number,
    share,
    shortened,
)
from hospital_lakehouse.market.services.basket import Basket
from hospital_lakehouse.market.tables.workspace import ResultRow

NAME_SHOWN = 40
SERVICES_FOR_A_SHARE = 5
# An index is marked if its doubtful prices hold it down by this much.
DOUBT_THAT_MATTERS = 1.05
NO_INSURERS = "No two insurers price enough of the same services at one hospital."
CASH_CAPTION = (
    "Each hospital's cash price against the median of its commercial contracts. A cash price may "
    "cover only the procedure, where a contract's covers the whole visit."
)
NO_CASH = "No hospital has both a cash price and a commercial price for these services."


def ranking_caption(plan_class: str, basket: Basket) -> str:
    return (
        f"{plan_class.capitalize()} prices, cheapest first. Each hospital is ranked on those of "
        f"{len(basket.items):,} {basket.title} that it and the market have a price for. An index "
        "of 100 is the market's median, and 150 is half as much again."
    )


def ranking_table(ranking: Sequence[ResultRow]) -> TextTable:
    names = hospital_names(ranking)
    ranked = [row for row in ranking if row["price_index"] is not None]
    columns = {
        "services": ("services", ""),
        "inpatient index": ("inpatient_index", ""),
        "outpatient index": ("outpatient_index", ""),
        "% of Medicare": ("percent_of_medicare", "%"),
    }
    shown = {k: v for k, v in columns.items() if any(row[v[0]] is not None for row in ranked)}
    rows = [
        [
            *(names[row["publisher_id"]], marked_index(row)),
            *(number(row[field], unit) for field, unit in shown.values()),
        ]
        for row in ranked
    ]
    return TextTable(("hospital", "index", *shown), rows)


def marked_index(row: ResultRow) -> Figure:
    return Figure(f"{'?' if is_in_doubt(row) else ''}{number(row['price_index'])}")


def is_in_doubt(row: ResultRow) -> bool:
    """Whether the index is much higher without its doubtful prices, or could not be given."""
    index, without = row["price_index"], row["index_without_doubtful"]
    if index is None or not row["doubtful_services"]:
        return False
    return without is None or without >= index * DOUBT_THAT_MATTERS


def ranking_notes(ranking: Sequence[ResultRow], medicare_years: Sequence[int]) -> Iterator[str]:
    names, unranked = hospital_names(ranking), defaultdict(list)
    for row in ranking:
        if row["no_index_reason"]:
            unranked[row["no_index_reason"]].append(names[row["publisher_id"]])
    if all(row["price_index"] is None for row in ranking):
        yield "No hospital has an index. It takes services that three hospitals or more price."
    doubts = [
        f"{names[row['publisher_id']]} {number(row['index_without_doubtful']) or 'none'}"
        for row in ranking
        if is_in_doubt(row)
    ]
    if doubts:
        yield f"? Some prices are {DOUBTFUL}. The index without them: {listed(doubts)}."
    for reason, hospitals in unranked.items():
        yield f"No index, as {NO_VOTE[reason]}: {listed(hospitals)}."
    if medicare_years:
        years = " and ".join(map(str, medicare_years))
        yield f"Medicare's rates are those of {years}, national and unadjusted."


def insurers_caption(plan_class: str) -> str:
    return (
        f"Each row's {plan_class} prices as a percentage of each column's, at the same hospitals "
        "and on the services that both price. In brackets, at how many hospitals."
    )


def insurers_table(pairs: Sequence[ResultRow]) -> TextTable:
    """Across hospitals, with the insurer that pays the least first."""
    against: dict[str, dict[str, ResultRow]] = defaultdict(dict)
    for pair in pairs:
        if pair["publisher_id"] is None:
            against[pair["payer"]][pair["other_payer"]] = pair

    def level(payer: str) -> float:
        return statistics.geometric_mean(p["percent_of_other"] for p in against[payer].values())

    def cell(pair: ResultRow | None) -> Figure | None:
        return Figure(f"{pair['percent_of_other']:,.0f}% ({pair['hospitals']})") if pair else None

    payers = sorted(against, key=level)
    rows = [[payer, *(cell(against[payer].get(other)) for other in payers)] for payer in payers]
    return TextTable(("insurer", *payers), rows)


def pair_table(pairs: Sequence[ResultRow]) -> TextTable:
    """Two insurers, hospital by hospital."""
    at_hospitals = [pair for pair in pairs if pair["publisher_id"]]
    payer, other = at_hospitals[0]["payer"], at_hospitals[0]["other_payer"]
    names = hospital_names(at_hospitals)
    rows = [
        [names[p["publisher_id"]], number(p["percent_of_other"], "%"), number(p["services"])]
        for p in sorted(at_hospitals, key=itemgetter("percent_of_other"))
        if p["payer"] == payer
    ]
    return TextTable(("hospital", f"{payer} as a share of {other}", "services"), rows)


def cash_table(services: Sequence[ResultRow]) -> TextTable:
    """A row for each hospital, first those where cash is most often the lower price."""
    names, hospitals = hospital_names(services), []
    for publisher, group in groupby(services, itemgetter("publisher_id")):
        rows = list(group)
        lower = sum(row["cash_is_lower"] for row in rows)
        typical = statistics.median(row["percent_of_commercial"] for row in rows)
        cells = [names[publisher], number(len(rows)), number(lower)]
        if len(rows) < SERVICES_FOR_A_SHARE:
            hospitals.append((-1.0, [*cells, None, None]))
        else:
            part = lower / len(rows)
            hospitals.append((part, [*cells, share(part), number(typical, "%")]))
    hospitals.sort(key=itemgetter(0), reverse=True)
    columns = ("hospital", "services with both", "cash is lower", "share", "median cash/commercial")
    return TextTable(columns, [cells for _, cells in hospitals])


def savings_table(services: Sequence[ResultRow], basket: Basket, most: int) -> TextTable:
    """The services for which cash saves the most dollars."""
    names, ours = hospital_names(services), {item.code_key: item.name for item in basket.items}
    lower = [row for row in services if row["cash_is_lower"]]
    lower.sort(key=lambda row: row["cash_price"] - row["commercial_price"])
    rows = [
        [
            *(names[row["publisher_id"]], row["code_key"]),
            shortened(ours[row["code_key"]] or row["description"], NAME_SHOWN),
            *(dollars(row["cash_price"]), dollars(row["commercial_price"])),
        ]
        for row in lower[:most]
    ]
    return TextTable(("hospital", "code", "service", "cash", "commercial"), rows)


def scorecard_table(scores: Sequence[ResultRow]) -> TextTable:
    names = hospital_names(scores)
    shares = {
        "in dollars": "dollar_share",
        "class known": "known_class_share",
        "implausible": "implausible_share",
        "usable": "usable_share",
    }
    rows = [
        [
            *(names[row["publisher_id"]], number(row["age_days"]), number(row["rules_broken"])),
            *(share(row[field]) for field in shares.values()),
        ]
        for row in scores
    ]
    return TextTable(("hospital", "days old", "rules broken", *shares), rows)


def scorecard_notes(scores: Sequence[ResultRow]) -> Iterator[str]:
    names = hospital_names(scores)
    yield (
        "In dollars and class known are shares of the file's rates. Implausible is a share of the "
        "prices that a market or Medicare can judge, and usable of all prices on standard codes."
    )
    if unusable := [names[row["publisher_id"]] for row in scores if not row["is_usable"]]:
        yield (
            "Unusable, with no vote and no index, as a quarter or more of the prices are "
            f"implausible: {listed(unusable)}."
        )


def basket_table(prices: Sequence[ResultRow]) -> TextTable:
    rows = []
    for (code_key, _), group in groupby(prices, itemgetter("code_key", "setting")):
        votes = sorted(group, key=itemgetter("median"))
        lowest, market, highest = votes[0]["median"], votes[0]["market_median"], votes[-1]["median"]
        figures = map(dollars, (lowest, market, highest))
        rows.append([f"{votes[0]['name']} ({code_key})", *figures, number(len(votes))])
    return TextTable(("service", "lowest", "market median", "highest", "hospitals"), rows)
