"""The funnel: how many rates each rule left out, from those stated to those behind a market."""

from collections.abc import Mapping

import msgspec

# The rules in the order in which they apply. Two of them add rates, and do not remove any.
RULES = {
    "local_codes_only": "with no code but the hospital's own",
    "further_codes": "counted again under an item's other codes",
    "other_payers": "of other payers",
    "other_classes": "of other plan classes",
    "other_setting": "for the other setting",
    "both_settings": "counted again for a second setting",
    "not_in_dollars": "not stated in dollars",
    "placeholders": "placeholder amounts",
    "ambiguous": "of ambiguous contracts",
    "repeats": "further amounts of one contract",
    "implausible": "behind implausible prices",
    "unusable_file": "in unusable files",
    "shared_file": "of a hospital that votes under another id",
    "units_differ": "where the drug's units differ",
    "too_few_hospitals": "where fewer than three hospitals vote",
}
FUNNEL_TOTALS = "coalesce(sum(COLUMNS(* EXCLUDE (code_key))), 0) AS '\\0'"
"""What to select from `funnel_count`."""


class Step(msgspec.Struct, frozen=True):
    rule: str
    says: str
    change: int
    remaining: int


def funnel(stated: int, changes: Mapping[str, int], totals: Mapping[str, int]) -> list[Step]:
    """`changes` are made by filters. `totals` are what the comparison's own rules left out."""
    by_rule = {rule: -count for rule, count in totals.items()} | dict(changes)
    by_rule["both_settings"] = totals.get("stated", 0) - stated - sum(changes.values())
    steps = [Step("stated", "rates stated", stated, stated)]
    for rule, says in RULES.items():
        if (change := by_rule.get(rule)) is not None:
            steps.append(Step(rule, says, change, steps[-1].remaining + change))
    return steps
