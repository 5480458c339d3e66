"""Compare the prices of a service: choose the hospitals, find the code, filter, compute."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal

import msgspec

from catalog_layout.engine import literal
from catalog_layout.lake import Lake
from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.market.answers import search
from hospital_lakehouse.market.answers.funnel import Step, funnel, losses
from hospital_lakehouse.market.answers.scope import (
    EVERYTHING,
    Scope,
    ScopedMarket,
    open_market,
    require_text,
)
from hospital_lakehouse.market.medicare.tables import IMPACT
from hospital_lakehouse.market.services.codes import Codes, Reach
from hospital_lakehouse.market.services.common import retirement_note, service_names
from hospital_lakehouse.market.settings import MarketSettings
from hospital_lakehouse.market.store.partitions import OnProgress
from hospital_lakehouse.market.tables.declarations import NO_ROWS, Inputs, tables
from hospital_lakehouse.market.tables.workspace import ResultRow

MAX_WORDS = 100
REVENUE_CODE_NOTE = (
    "A revenue code is a department, with any number of services, so it has no market price."
)

Breakdown = Literal["payer", "methodology", "contract"]

_SERVICE = "code_key, setting, billing_class, modifiers, drug_unit"
_PRICE = f"{_SERVICE}, price_type, plan_class, publisher_id"


class Question(msgspec.Struct, frozen=True):
    queries: Sequence[str]
    """Each is a code, or words for a service."""
    scope: Scope = EVERYTHING
    by: Breakdown | None = None
    lists_ambiguous: bool = False

    def __post_init__(self) -> None:
        for typed in self.queries:
            require_text(typed)
        if sum(len(typed.split()) for typed in self.queries) > MAX_WORDS:
            raise HospitalError(f"A search is limited to {MAX_WORDS} words.")


class Comparison(msgspec.Struct, frozen=True):
    query: str
    code_key: str
    name: str | None
    """Ours, if it is a common service."""
    is_drug: bool
    prices: list[ResultRow]
    """Rows of `price_comparison`."""
    funnel: list[Step]
    ambiguous: list[ResultRow]
    """Rows of `contract_price`, if the question asks for them."""
    breakdown: list[ResultRow]
    note: str | None
    """What to know of the code itself."""


class Answer(msgspec.Struct):
    question: Question
    comparisons: list[Comparison] = []
    """A query has more than one where a bare number is a code in several code sets."""
    other_matches: list[ResultRow] = []
    """Further codes that the words fit."""
    payer_names: list[str] = []
    """The published names that the payer filter took."""
    notes: list[str] = []

    @property
    def prices(self) -> list[ResultRow]:
        return [price for comparison in self.comparisons for price in comparison.prices]


def compare(
    lake: Lake, settings: MarketSettings, question: Question, progress: OnProgress = lambda *_: None
) -> Answer:
    """`progress` is called while the prices of new files are being stored."""
    answer = Answer(question)
    with open_market(lake, settings, question.scope, progress) as market:
        for typed in dict.fromkeys(question.queries):
            found = search.find(market, typed)
            answer.comparisons += [_comparison(market, question, typed, key) for key in found.keys]
            answer.other_matches += [match | {"query": typed} for match in found.other_matches]
        if question.scope.payers:
            answer.payer_names = sorted({plan["payer_name"] for plan in market.chosen_plans})
        answer.notes = market.notes()
        if rated := [price for price in answer.prices if price["medicare_rate"]]:
            answer.notes.append(market.medicare.years_note)
            if IMPACT in market.medicare.years:
                answer.notes += market.own_medicare_notes(each["publisher_id"] for each in rated)
    return answer


def _comparison(market: ScopedMarket, question: Question, typed: str, key: str) -> Comparison:
    workspace, codes = market.workspace, Codes.of([key])
    in_scope = " AND ".join(_filters(market.scope).values()) or "true"
    is_local = codes.reach == Reach.LOCAL
    inputs = dict(_from_models(market, codes) if is_local else market.inputs(codes))
    inputs["hospital_price"] = workspace.keep("FROM hospital_price", inputs)
    [is_drug] = workspace.values("SELECT bool_or(is_drug) FROM hospital_price", inputs)
    if is_drug is None and not market.filters_plans:  # There are no rows.
        raise search.unpriced(key)
    inputs["price_comparison"] = workspace.keep(f"FROM price_comparison WHERE {in_scope}", inputs)
    prices = workspace.records(f"{tables()['price_comparison'].query} ORDER BY {_PRICE}", inputs)
    ambiguous = []
    if question.lists_ambiguous:
        contracts = f"{tables()['contract_price'].query} WHERE is_ambiguous AND {in_scope}"
        ambiguous = workspace.records(f"{contracts} ORDER BY ALL", inputs)
    return Comparison(
        typed,
        key,
        service_names().get(key),
        bool(is_drug),
        prices,
        _funnel(market, codes, inputs),
        ambiguous,
        list(_breakdown(market, codes, inputs, question.by, in_scope)),
        REVENUE_CODE_NOTE if key.startswith("RC:") else retirement_note(key),
    )


def _filters(scope: Scope) -> dict[str, str]:
    """The scope's class and setting, by their rule in the funnel. Each has its own market."""
    filters = {}
    if scope.plan_class:
        filters["other_classes"] = f"(plan_class = {literal(scope.plan_class)}) IS NOT FALSE"
    if scope.setting:
        filters["other_setting"] = f"setting = {literal(scope.setting)}"
    return filters


def _funnel(market: ScopedMarket, codes: Codes, inputs: Inputs) -> list[Step]:
    def count(inputs: Inputs, *filters: str, column: str = "stated") -> int:
        where = " AND ".join(["plan_class IS NOT NULL", *filters])
        sql = f"SELECT round(coalesce(sum({column}), 0))::BIGINT FROM hospital_price WHERE {where}"
        return int(market.workspace.values(sql, inputs)[0])

    is_filtered = market.filters_plans and codes.reach < Reach.LOCAL
    everyone = inputs
    if is_filtered:
        all_plans = market.workspace.keep("FROM hospital_price", market.unfiltered_inputs(codes))
        everyone = {"hospital_price": all_plans}
    left = {"stated": count(everyone, column="stated_once"), "both_settings": count(everyone)}
    if is_filtered:
        left["other_payers"] = count(inputs)
    filters = _filters(market.scope)
    for place, rule in enumerate(filters, 1):
        left[rule] = count(inputs, *list(filters.values())[:place])
    filtered = {rule: before - after for (_, before), (rule, after) in pairwise(left.items())}
    return funnel(left["stated"], losses(market.workspace, inputs) | filtered)


def _from_models(market: ScopedMarket, codes: Codes, by_methodology: bool = False) -> Inputs:
    """Inputs whose contracts are computed from the rates, for what is not stored."""
    inputs = {**market.unfiltered_inputs(codes), "$by_methodology": str(by_methodology)}
    inputs.pop("hospital_price", None)
    # Whether a price is partial also depends on other codes' claims, which are stored.
    inputs["apc_claim"] = market.workspace.keep("FROM apc_claim", market.inputs(codes))
    for name in ("contract_plan", "placed_charge"):
        inputs[name] = market.workspace.keep(f"FROM {name}", inputs)
    contracts = market.workspace.keep("FROM stated_contract", inputs)
    chosen = market.of_chosen_plans(contracts) if market.filters_plans else contracts
    return {**inputs, "common_contract": chosen, "other_contract": NO_ROWS}


def _breakdown(
    market: ScopedMarket, codes: Codes, inputs: Inputs, by: Breakdown | None, in_scope: str
) -> Iterator[ResultRow]:
    records = market.workspace.records
    if by == "payer":
        yield from records("FROM payer_breakdown ORDER BY ALL", inputs)
    elif by == "contract":
        rates = f"FROM (FROM contract_source) WHERE {in_scope} ORDER BY ALL"
        yield from records(rates, _from_models(market, codes))
    elif by == "methodology":
        # The whole comparison again, once for the rates of each methodology.
        split = _from_models(market, codes, by_methodology=True)
        names = "SELECT DISTINCT segment FROM contract WHERE plan_class IS NOT NULL ORDER BY ALL"
        for name in market.workspace.values(names, split):
            contracts = f"FROM ({split['common_contract']}) WHERE segment = {literal(name)}"
            yield from records(
                f"SELECT {_PRICE}, hospital_name, {literal(name)} AS methodology, low, median, "
                "high, counted, no_vote_reason, market_median, is_doubtful, is_partial, "
                "display_name, city, state FROM price_comparison "
                f"WHERE median IS NOT NULL AND plan_class IS NOT NULL AND {in_scope} ORDER BY ALL",
                {**split, "common_contract": contracts},
            )
