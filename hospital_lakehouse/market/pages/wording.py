"""What several answers say alike: the question's filters, the terms and the method."""

from collections.abc import Iterable, Iterator, Mapping

from catalog_layout.errors import counted
from hospital_lakehouse.market.answers.scope import Scope
from hospital_lakehouse.market.pages.text_tables import listed
from hospital_lakehouse.market.services.common import SERVICE_LINES

ALLOWED_AMOUNT = (
    "An allowed amount is what the hospital receives for a claim: the insurer's payment plus the "
    "member's deductible, copay and coinsurance."
)
PARTIAL = (
    "A price marked partial is far below Medicare's rate or what was really paid, so it probably "
    "covers only part of the service. It is left out of every median and ranking."
)
EXCLUDED = (
    "A price marked excluded is not counted, because it or much of its hospital's file is "
    "implausible, or because another file counts for that hospital."
)
WHOLE_CLAIM = "Paid amounts cover the whole claim, including any other services on it."
LINES = {
    "overall": "Overall",
    "inpatient": "Inpatient",
    "outpatient": "Outpatient",
    **SERVICE_LINES,
}
BASES = {"paid": "paid claims", "contract": "contract prices", "mixed": "paid and contract"}
_PLANS = {
    "commercial": "employer plans",
    "exchange": "exchange plans",
    "medicare": "Medicare Advantage plans",
    "medicaid": "Medicaid plans",
    "other": "other plans",
    "unknown": "plans of unknown class",
}

PRICE_METHOD = {
    "Source": (
        "Every US hospital must publish its prices in one file (45 CFR Part 180). These figures "
        "come from each hospital's newest file. They are facility prices, without physicians' "
        "fees, and are not an estimate of anyone's bill."
    ),
    "Plans": (
        "Each plan is classed by its name as employer, exchange, Medicare Advantage, Medicaid, "
        "other or unknown. Classes are never mixed."
    ),
    "Contract price": (
        "A contract is one insurer's plan at one hospital. Its price is the median of its stated "
        "dollar amounts, unless the highest is over three times the lowest. A hospital's price "
        "counts each insurer once. For employer plans it is the median over the large insurers, "
        "or over all insurers if no large one prices the service."
    ),
    "Paid amount": (
        "Where a contract is a percent of charges or a formula, the hospital reports the median "
        "allowed amount of past claims, and their count. A paid amount is the average of those "
        "medians, weighted by claims, for the stay's MS-DRG or the visit's APC (Medicare's "
        f"groups of similar claims). {WHOLE_CLAIM}"
    ),
    "Partial and excluded prices": (f"{PARTIAL} {EXCLUDED}"),
}


def study_method(mix: Mapping[str, float] | None, setting: str | None) -> dict[str, str]:
    """`mix` is None for a user's basket, which has its own weights."""
    overall = "The overall figure pools the basket's services, with the basket's weights."
    if mix and setting:
        overall = (
            f"The overall figure is of {setting} care alone, with the same mix of lines everywhere."
        )
    elif mix:
        weights = listed(
            f"{LINES[line].lower()} {w / sum(mix.values()):.0%}" for line, w in mix.items()
        )
        overall = (
            f"Every hospital's lines are combined in the same mix: {weights}. The figure needs "
            "two thirds of that mix, with both inpatient and outpatient care."
        )
    return PRICE_METHOD | {
        "Percent of Medicare": (
            "A service line's figure is the sum of the hospital's amounts over the sum of "
            "Medicare's national rates for the same services. The figure against its own Medicare "
            "rates also allows for local wages, teaching and uncompensated care."
        ),
        "Overall": overall,
        "Two bases": (
            "Paid claims include outlier payments and percent-of-charge contracts, which contract "
            "prices miss. So one hospital's paid figure is never ranked against another's "
            "contract figure."
        ),
    }


def plans(plan_class: str) -> str:
    return _PLANS[plan_class]


def filters(scope: Scope) -> Iterator[str]:
    """A phrase for each way in which the question was narrowed, apart from its class of plans."""
    if scope.payers:
        yield f"only {listed(scope.payers)}"
    if scope.plans:
        yield f"only plans named {listed(scope.plans)}"
    if scope.setting:
        yield f"only {scope.setting} care"
    if scope.near:
        from hospital_lakehouse.market.directory.nearby import Area

        yield str(Area.around(scope.near, scope.miles))
    if scope.states:
        yield f"only in {listed(state.upper() for state in scope.states)}"
    if scope.publishers:
        yield f"only {counted(len(set(scope.publishers)), 'chosen hospital')}"


def filters_note(scope: Scope) -> list[str]:
    return [f"Filters: {'; '.join(phrases)}."] if (phrases := list(filters(scope))) else []


def line_names(lines: Iterable[str]) -> str:
    return listed(LINES[line].lower() for line in lines)


def code_name(code_key: str) -> str:
    return code_key.replace(":", " ", 1)
