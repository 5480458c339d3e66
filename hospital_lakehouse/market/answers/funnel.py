"""The funnel: how many rates each rule left out, from those stated to those behind a market."""

from collections.abc import Mapping

import msgspec

from hospital_lakehouse.market.services.codes import SHARED_CODES
from hospital_lakehouse.market.store.prices import Prices
from hospital_lakehouse.market.tables.declarations import Inputs
from hospital_lakehouse.market.tables.workspace import Workspace

# The rules in the order in which they apply. Two of them add rates, and do not remove any.
RULES = {
    "local_codes_only": "with no code but the hospital's own",
    "further_codes": "counted again under an item's other codes",
    "both_settings": "counted again for a second setting or billing class",
    "other_payers": "of other payers or plans",
    "other_classes": "of other plan classes",
    "other_setting": "for the other setting",
    "not_in_dollars": "not stated in dollars",
    "placeholders": "placeholder amounts",
    "ambiguous": "of ambiguous contracts",
    "repeats": "further amounts or names of one contract",
    "partial": "partial prices",
    "implausible": "behind implausible prices",
    "unusable_file": "in unusable files",
    "shared_file": "of a hospital that is counted under another id",
    "units_differ": "where the drug's units differ",
    "revenue_code": "under revenue codes",
    "too_few_hospitals": "where fewer than three hospitals have a price",
}


class Step(msgspec.Struct, frozen=True):
    rule: str
    says: str
    change: int
    remaining: int


def funnel(stated: int, lost: Mapping[str, int]) -> list[Step]:
    """`lost` is what each rule left out. A rule that adds rates has a negative number."""
    steps = [Step("stated", "rates stated", stated, stated)]
    for rule, says in RULES.items():
        if rule in lost:
            steps.append(Step(rule, says, -lost[rule], steps[-1].remaining - lost[rule]))
    return steps


def losses(workspace: Workspace, inputs: Inputs) -> dict[str, int]:
    """What the rules of the comparison left out of `price_comparison`."""
    [counts] = workspace.records("FROM funnel_count", inputs)
    return counts


def market_funnel(prices: Prices, lost: Mapping[str, int]) -> list[Step]:
    """The funnel of every rate, given the `losses` over all codes."""
    [counts] = prices.workspace.records("FROM rate_count", prices.inputs(SHARED_CODES))
    placed = {
        "local_codes_only": counts["rates"] - counts["coded_rates"],
        "further_codes": counts["coded_rates"] - counts["keyed_rates"],
        "both_settings": counts["keyed_rates"] - lost["stated"],
    }
    return funnel(counts["rates"], {**lost, **placed})
