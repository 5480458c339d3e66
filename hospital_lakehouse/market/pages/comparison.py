"""A comparison arranged for reading: its main segment first, and the rest on request."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter

from catalog_layout.errors import counted
from hospital_lakehouse.market.answers.compare import Answer, Breakdown, Comparison
from hospital_lakehouse.market.answers.funnel import Step
from hospital_lakehouse.market.answers.scope import Scope
from hospital_lakehouse.market.pages.segment import (
    EXCLUDED,
    PAID_COLUMNS,
    RANGE_COLUMNS,
    WHOSE_COLUMNS,
    Context,
    Segment,
)
from hospital_lakehouse.market.pages.text_tables import (
    Cell,
    Column,
    TextTable,
    capitalized,
    dollars,
    hospital,
    listed,
    number,
    shortened,
    table_of,
)
from hospital_lakehouse.market.pages.wording import PARTIAL
from hospital_lakehouse.market.services.common import usual_setting
from hospital_lakehouse.market.tables.workspace import ResultRow


def segments(comparison: Comparison, scope: Scope) -> list[Segment]:
    """The main one first: the service's plain form, or else the one most hospitals price."""
    grouped = defaultdict(list)
    for price in comparison.prices:
        grouped[Context.of(price)].append(price)
    plain = Context(scope.setting or usual_setting(comparison.code_key), "facility")

    def merit(segment: Segment) -> tuple[object, ...]:
        *quality, votes = segment.merit(segment.lead)
        is_plain = segment.context == plain
        same_setting = segment.context.setting == plain.setting
        return *quality, is_plain and votes >= 3, votes, is_plain, same_setting, len(segment.names)

    wanted = scope.plan_class or "commercial"
    found = [
        Segment(context, prices, wanted, comparison.is_drug) for context, prices in grouped.items()
    ]
    return sorted(found, key=merit, reverse=True)


def heading(comparison: Comparison) -> str:
    """The code, with our name for it or else what most hospitals call it."""
    named = {(price["description"] or "", price["publisher_id"]) for price in comparison.prices}
    usual = Counter(description for description, _ in sorted(named)).most_common(1)
    return f"{comparison.code_key}  {comparison.name or ''.join(text for text, _ in usual)}"


def caption(segment: Segment) -> str:
    what = (
        "Each price is the median over the hospital's insurers"
        if segment.lead.plan_class
        else "Prices are as listed"
    )
    context = str(segment.context)
    if segment.is_drug and not segment.context.drug_unit:
        context += ", with no unit stated, so most likely per billing unit of the code"
    return f"{capitalized(context)}. {what}."


def others_line(found: Sequence[Segment]) -> str | None:
    """Counts what the main segment's summary leaves out."""
    main, *others = found
    kinds = len(main.by_kind) - len(main.kinds_shown)
    parts = []
    if others:
        parts.append(
            f"{counted(len(others), 'other form')} of the service (by setting, billing class, "
            "modifier or unit)"
        )
    if kinds:
        parts.append(f"{counted(kinds, 'other kind')} of price")
    return f"Also {' and '.join(parts)}." if parts else None


def by_query(answer: Answer) -> list[list[Comparison]]:
    return [list(group) for _, group in groupby(answer.comparisons, attrgetter("query"))]


def several_codes(comparisons: Sequence[Comparison]) -> str | None:
    """For the comparisons of one query."""
    if len(comparisons) == 1:
        return None
    keys = listed([comparison.code_key for comparison in comparisons])
    return f"{comparisons[0].query} names several codes, which are never mixed: {keys}."


def breakdown_table(comparison: Comparison, by: Breakdown, segment: Segment) -> TextTable:
    """The segment's rates of the leading class, by hospital in the summary's order."""
    places = {publisher: place for place, publisher in enumerate(segment.ranked)}
    rows = [
        row
        for row in comparison.breakdown
        if Context.of(row) == segment.context and row["plan_class"] == segment.lead.plan_class
    ]

    if by == "contract":
        rows.sort(key=lambda row: (places[row["publisher_id"]], row["contract_price"] or 0))
        columns: dict[str, Column] = {
            "Payer": "payer_name",
            "Plan": "plan_name",
            "Contract's price": lambda row: dollars(
                row["contract_price"], "partial" * bool(row["is_partial"])
            ),
            "Amount": lambda row: dollars(row["amount"], "partial" * bool(row["is_partial"])),
            **PAID_COLUMNS,
            "Methodology": "methodology",
            "Row": lambda row: Cell(str(row["source_position"]), value=row["source_position"]),
            "Notes": lambda row: shortened(row["notes"], 200),
        }
    else:
        rows.sort(
            key=lambda row: (
                places[row["publisher_id"]],
                row["price_type"] != "negotiated",
                row["price_type"],
                not row["median"],
                row["median"] or 0,
            )
        )
        columns = {
            by.capitalize(): by,
            **RANGE_COLUMNS,
            "Excluded because": lambda row: EXCLUDED.get(row["no_vote_reason"]),
        }
    return table_of(
        rows,
        WHOSE_COLUMNS | columns,
        notes=[PARTIAL] if any(row["is_partial"] for row in rows) else [],
    )


def ambiguous_table(contracts: Sequence[ResultRow], first_rows: int | None = None) -> TextTable:
    return table_of(
        contracts,
        {
            "Hospital": hospital,
            "Payer": "payer_name",
            "Plan": "plan_name",
            "Form": lambda row: str(Context.of(row)),
            "Low": lambda row: dollars(row["low"]),
            "High": lambda row: dollars(row["high"]),
            "Rates": lambda row: number(row["rates"]),
        },
        title="Ambiguous contracts",
        first_rows=first_rows,
    )


def files_table(prices: Sequence[ResultRow]) -> TextTable:
    files = {price["publisher_id"]: price for price in prices}
    columns: dict[str, Column] = {
        "Hospital": hospital,
        "File's date": lambda row: str(row["effective_date"]),
    }
    return table_of(sorted(files.values(), key=lambda row: row["display_name"]), columns)


def funnel_table(steps: Sequence[Step]) -> TextTable:
    first, *rules = steps
    return table_of(
        [first, *(step for step in rules if step.change)],
        {
            "What was excluded, and why": lambda step: step.says,
            "Change": lambda step: (
                None if step is first else Cell(f"{step.change:+,}", value=step.change)
            ),
            "Rates": lambda step: number(step.remaining),
        },
    )


def funnel_sentence(steps: Sequence[Step]) -> str:
    first, *rules = steps
    twice = sum(step.change for step in rules if step.change > 0)
    left_out = "; ".join(f"{-step.change:,} {step.says}" for step in rules if step.change < 0)
    return "".join(
        [
            f"The files state {counted(first.remaining, 'rate')} for payers",
            f", and {twice:,} count twice because they are for both settings" if twice else "",
            f". The market rests on {steps[-1].remaining:,} of them.",
            f" Left out: {left_out}." if left_out else "",
        ]
    )
