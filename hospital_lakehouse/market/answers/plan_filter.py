"""Which published plans `--payer` and `--plan` mean."""

import re
from collections.abc import Sequence

from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.market.plans.classify import PlanRules
from hospital_lakehouse.market.tables.workspace import ResultRow
from source_files.decode import without_accents

# After a payer's name, these words ask for some of its plans: `cigna ppo`.
_PLAN_WORDS = {"epo", "hmo", "pos", "ppo", "medicare", "medicaid", "exchange", "marketplace"}
_LISTING = "`civiclake hospital payers --matched` lists those that are recognized."


def choose_plans(
    plans: list[ResultRow], rules: PlanRules, payers: Sequence[str], plan_names: Sequence[str]
) -> list[ResultRow]:
    """The rows of `run_plan` that fit any of the payers, and any of the plan names."""
    if payers:
        plans = _union([_of_payer(plans, rules, name) for name in payers])
    if plan_names:
        found = [_with_words(plans, _words(name)) for name in plan_names]
        if lacking := [name for name, each in zip(plan_names, found, strict=True) if not each]:
            whose = " of that payer" if payers else ""
            raise HospitalError(f"No plan{whose} has {lacking[0]!r} in its name. {_LISTING}")
        plans = _union(found)
    return plans


def _of_payer(plans: list[ResultRow], rules: PlanRules, name: str) -> list[ResultRow]:
    """A name that the rules know stands for all plans of that payer, and any other for itself."""
    words, meant = _words(name), rules.payers_meant(name)
    named = {
        published
        for published in {plan["payer_name"] for plan in plans}
        if "".join(_words(published)) == "".join(words)
    }
    recognized = [plan for plan in plans if plan["payer"] in meant]
    chosen = _union(
        [
            [plan for plan in plans if plan["payer_name"] in named],
            _with_words(recognized, [word for word in words if word in _PLAN_WORDS]),
        ]
    )
    if not chosen:
        raise HospitalError(f"No file names the payer {name!r}. {_LISTING}")
    return chosen


def _with_words(plans: list[ResultRow], words: Sequence[str]) -> list[ResultRow]:
    """The words may be in either name, since some hospitals put the plan in the payer's."""

    def has_words(plan: ResultRow) -> bool:
        names = f"{plan['payer_name']} {plan['plan_name'] or ''} {plan['plan_class']}"
        return set(words) <= set(_words(names))

    return [plan for plan in plans if has_words(plan)]


def _union(groups: Sequence[list[ResultRow]]) -> list[ResultRow]:
    return list({id(plan): plan for group in groups for plan in group}.values())


def _words(name: str) -> list[str]:
    """Without a record number such as `[1016]`, which export tools append."""
    return re.findall(r"[^\W_]+", re.sub(r"\[\d+\]", "", without_accents(name).casefold()))
