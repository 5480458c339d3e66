"""What a user may say of plans in civiclake.toml. Every command imports this, so it stays light."""

from collections.abc import Mapping, Sequence
from typing import Literal

import msgspec

PlanClass = Literal["commercial", "exchange", "medicare", "medicaid", "other", "unknown"]

CLASS_LABELS: dict[PlanClass, str] = {
    "commercial": "Employer",
    "exchange": "Exchange",
    "medicare": "Medicare Advantage",
    "medicaid": "Medicaid",
    "other": "Other",
    "unknown": "Unknown",
}


class PlanName(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One plan, as a hospital names it."""

    payer: str
    plan: str = ""


PayerAliases = Mapping[str, Sequence[str]]
"""For each payer, other names under which hospitals publish it."""

ClassOverrides = Mapping[PlanClass, Sequence[str | PlanName]]
"""For each class, phrases that suggest it and plans that are in it."""
