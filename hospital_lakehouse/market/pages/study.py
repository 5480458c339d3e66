"""A study arranged for reading. The terminal and the report show the same tables."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, groupby
from operator import itemgetter

from hospital_lakehouse.market.pages.text_tables import (
    DOUBTFUL,
    NO_VOTE,
    Figure,
    TextTable,
    dollars,
    doubted,
    hospital_names,
    listed,
    number,
    price_notes,
    share,
    shortened,
)
from hospital_lakehouse.market.services.basket import Basket
from hospital_lakehouse.market.tables.workspace import ResultRow

NAME_SHOWN = 40
SERVICES_FOR_A_SHARE = 5
# A figure is marked if doubtful prices move it by this factor.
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


def ranking_table(ranking: Sequence[ResultRow], medicare_years: Sequence[int]) -> TextTable:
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
    notes = list(_ranking_notes(ranking, medicare_years))
    return TextTable(("hospital", "index", *shown), rows, notes=notes)


def marked_index(row: ResultRow) -> Figure | None:
    return doubted(number(row["price_index"]), is_in_doubt(row))


def is_in_doubt(row: ResultRow) -> bool:
    """Whether the index is much higher without its doubtful prices, or could not be given."""
    index, without = row["price_index"], row["index_without_doubtful"]
    if index is None or not row["doubtful_services"]:
        return False
    return without is None or without >= index * DOUBT_THAT_MATTERS


def _ranking_notes(ranking: Sequence[ResultRow], medicare_years: Sequence[int]) -> Iterator[str]:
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
    yield from _doubt_notes("The index", doubts)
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
        return Figure(f"{_percent_of_other(pair)} ({pair['hospitals']})") if pair else None

    payers = sorted(against, key=level)
    rows = [[payer, *(cell(against[payer].get(other)) for other in payers)] for payer in payers]
    doubts = [
        f"{payer} against {other} {_percent_without_doubtful(against[payer][other])}"
        for payer, other in combinations(payers, 2)
        if other in against[payer] and _is_pair_in_doubt(against[payer][other])
    ]
    return TextTable(("insurer", *payers), rows, notes=_doubt_notes("The figure", doubts))


def pair_table(pairs: Sequence[ResultRow]) -> TextTable:
    """Two insurers, hospital by hospital."""
    at_hospitals = [pair for pair in pairs if pair["publisher_id"]]
    payer, other = at_hospitals[0]["payer"], at_hospitals[0]["other_payer"]
    names, rows, doubts = hospital_names(at_hospitals), [], []
    for pair in sorted(at_hospitals, key=itemgetter("percent_of_other")):
        if pair["payer"] == payer:
            name = names[pair["publisher_id"]]
            rows.append([name, _percent_of_other(pair), number(pair["services"])])
            if _is_pair_in_doubt(pair):
                doubts.append(f"{name} {_percent_without_doubtful(pair)}")
    columns = ("hospital", f"{payer} as a share of {other}", "services")
    return TextTable(columns, rows, notes=_doubt_notes("The share", doubts))


def _is_pair_in_doubt(pair: ResultRow) -> bool:
    return _differ(pair["percent_of_other"], pair["percent_without_doubtful"])


def _percent_of_other(pair: ResultRow) -> Figure | None:
    return doubted(number(pair["percent_of_other"], "%"), _is_pair_in_doubt(pair))


def _percent_without_doubtful(pair: ResultRow) -> str:
    return number(pair["percent_without_doubtful"], "%") or "none"


def cash_table(services: Sequence[ResultRow]) -> TextTable:
    """A row for each hospital, first those where cash is most often the lower price."""
    names, hospitals, doubts = hospital_names(services), [], []
    for publisher, group in groupby(services, itemgetter("publisher_id")):
        rows = list(group)
        sound = [row for row in rows if not row["is_doubtful"]]
        part, typical = _cash_figures(rows)
        sound_part, sound_typical = _cash_figures(sound)
        in_doubt = sound != rows and (_differ(part, sound_part) or _differ(typical, sound_typical))
        if in_doubt:
            without = sound_typical and f"{share(sound_part)} and {number(sound_typical, '%')}"
            doubts.append(f"{names[publisher]} {without or 'none'}")
        lower = sum(row["cash_is_lower"] for row in rows)
        figures = (number(lower), share(part), number(typical, "%"))
        cells = [names[publisher], number(len(rows)), *(doubted(f, in_doubt) for f in figures)]
        hospitals.append((-1 if part is None else part, cells))
    hospitals.sort(key=itemgetter(0), reverse=True)
    columns = ("hospital", "services with both", "cash is lower", "share", "median cash/commercial")
    notes = _doubt_notes("The share and the median", doubts)
    return TextTable(columns, [cells for _, cells in hospitals], notes=notes)


def _cash_figures(rows: Sequence[ResultRow]) -> tuple[float, float] | tuple[None, None]:
    """How often cash is the lower price, and its median percentage of the commercial one."""
    if len(rows) < SERVICES_FOR_A_SHARE:
        return None, None
    part = statistics.fmean(row["cash_is_lower"] for row in rows)
    return part, statistics.median(row["percent_of_commercial"] for row in rows)


def savings_table(services: Sequence[ResultRow], basket: Basket, most: int) -> TextTable:
    """The services for which cash saves the most dollars."""
    names, ours = hospital_names(services), {item.code_key: item.name for item in basket.items}
    lower = [row for row in services if row["cash_is_lower"]]
    lower.sort(key=lambda row: row["cash_price"] - row["commercial_price"])
    rows = [
        [
            *(names[row["publisher_id"]], row["code_key"]),
            shortened(ours[row["code_key"]] or row["description"], NAME_SHOWN),
            dollars(row["cash_price"]),
            doubted(dollars(row["commercial_price"]), row["is_doubtful"]),
        ]
        for row in lower[:most]
    ]
    columns = ("hospital", "code", "service", "cash", "commercial")
    return TextTable(columns, rows, notes=price_notes(lower[:most]))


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
    notes = [
        "In dollars and class known are shares of the file's rates. Implausible is a share of the "
        "prices that a market or Medicare can judge, and usable of all prices on standard codes."
    ]
    if unusable := [names[row["publisher_id"]] for row in scores if not row["is_usable"]]:
        notes.append(
            "Unusable, with no vote and no index, as a quarter or more of the prices are "
            f"implausible: {listed(unusable)}."
        )
    return TextTable(("hospital", "days old", "rules broken", *shares), rows, notes=notes)


def basket_table(prices: Sequence[ResultRow]) -> TextTable:
    rows = []
    for (code_key, _), group in groupby(prices, itemgetter("code_key", "setting")):
        votes = sorted(group, key=itemgetter("median"))
        lowest, market, highest = votes[0]["median"], votes[0]["market_median"], votes[-1]["median"]
        figures = map(dollars, (lowest, market, highest))
        rows.append([f"{votes[0]['name']} ({code_key})", *figures, number(len(votes))])
    return TextTable(("service", "lowest", "market median", "highest", "hospitals"), rows)


def _differ(figure: float | None, without_doubtful: float | None) -> bool:
    """Whether a figure is much changed without its doubtful prices, or could not be given."""
    if figure is None or without_doubtful is None:
        return True
    return max(figure, without_doubtful) > min(figure, without_doubtful) * DOUBT_THAT_MATTERS


def _doubt_notes(what: str, figures: Sequence[str]) -> list[str]:
    note = f"? Some prices are {DOUBTFUL}. {what} without them: {listed(figures)}."
    return [note] if figures else []
