"""Compare the prices of a service: choose the files, find the code, filter, compute."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal

import msgspec

from catalog_layout.engine import list_literal, literal
from catalog_layout.lake import Lake
from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.market.answers import search
from hospital_lakehouse.market.answers.scope import (
    EVERYTHING,
    Scope,
    ScopedMarket,
    open_market,
    require_text,
)
from hospital_lakehouse.market.plans.classify import PlanRules
from hospital_lakehouse.market.services.common import service_names
from hospital_lakehouse.market.store.packs import OnProgress
from hospital_lakehouse.market.tables.declarations import tables
from hospital_lakehouse.market.tables.funnel import FUNNEL_TOTALS, Step, funnel
from hospital_lakehouse.market.tables.workspace import ResultRow

MAX_WORDS = 100

Breakdown = Literal["payer", "methodology", "contract"]

_SERVICE = "code_key, setting, billing_class, modifiers, drug_unit"
_PRICE = f"{_SERVICE}, price_type, plan_class, publisher_id, hospital_name"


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
    breakdown: list[ResultRow] = []


class Answer(msgspec.Struct):
    question: Question
    comparisons: list[Comparison] = []
    """A query has more than one where a bare number is a code in several code sets."""
    other_matches: list[ResultRow] = []
    """Further codes that the words fit."""
    payer_names: list[str] = []
    """The published names that the payer filter took."""

    @property
    def prices(self) -> list[ResultRow]:
        return [price for comparison in self.comparisons for price in comparison.prices]


def compare(
    lake: Lake, rules: PlanRules, question: Question, progress: OnProgress = lambda *_: None
) -> Answer:
    """`progress` is called while the prices of new files are being stored."""
    answer = Answer(question)
    with open_market(lake, rules, question.scope, progress) as market:
        for typed in dict.fromkeys(question.queries):
            found = search.find(market, typed)
            _select(market, found.keys)
            comparisons = [_comparison(market, question, typed, key) for key in found.keys]
            answer.comparisons += comparisons
            answer.other_matches += [match | {"query": typed} for match in found.other_matches]
            if question.scope.payers:
                answer.payer_names = sorted({*answer.payer_names, *_payer_names(market)})
            for row in _breakdown(market, found.keys, question.by):
                comparisons[found.keys.index(row["code_key"])].breakdown.append(row)
    return answer


def _select(market: ScopedMarket, keys: Sequence[str]) -> None:
    market.workspace.forget("stated_price", "own_medicare_price")
    if any("@" in key for key in keys):
        market.select_local(keys)
    else:
        market.select(f"code_key IN {list_literal(keys)}")
    market.compare_in_scope()


def _comparison(market: ScopedMarket, question: Question, typed: str, key: str) -> Comparison:
    workspace, of_code = market.workspace, f"WHERE code_key = {literal(key)}"
    prices = workspace.records(f"{tables()['price_comparison'].query} {of_code} ORDER BY {_PRICE}")
    [totals] = workspace.records(f"SELECT {FUNNEL_TOTALS} FROM funnel_count {of_code}")
    left = market.rates_left.get(key, {"stated": 0})
    changes = {rule: after - before for (_, before), (rule, after) in pairwise(left.items())}
    ambiguous = []
    if question.lists_ambiguous:
        ambiguous = workspace.records(
            f"{tables()['contract_price'].query} SEMI JOIN hospital_price "
            f"USING (service_id, price_type, plan_class) {of_code} AND is_ambiguous ORDER BY ALL"
        )
    steps = funnel(left["stated"], changes, totals)
    is_drug = any(workspace.values(f"SELECT bool_or(is_drug) FROM service {of_code}"))
    return Comparison(typed, key, service_names().get(key), is_drug, prices, steps, ambiguous)


def _payer_names(market: ScopedMarket) -> list[str]:
    return market.workspace.values(
        "SELECT DISTINCT payer_name FROM run_plan SEMI JOIN contract USING (plan_id)"
    )


def _breakdown(market: ScopedMarket, keys: Sequence[str], by: Breakdown | None) -> list[ResultRow]:
    if by is None:
        return []
    if by == "payer":
        return market.workspace.records(
            f"SELECT {_PRICE}, payer, low, median, high, contracts AS counted, no_vote_reason, "
            "is_doubtful FROM payer_price ORDER BY ALL"
        )
    market.read_items(keys)  # The stored prices do not go down to single rates.
    if by == "contract":
        return market.workspace.records("FROM contract_source ORDER BY ALL")
    return list(_by_methodology(market))


def _by_methodology(market: ScopedMarket) -> Iterator[ResultRow]:
    """The whole comparison again, once for the rates of each methodology."""
    workspace = market.workspace
    workspace.keep(
        "rate_in_scope",
        "FROM stated_price SEMI JOIN (FROM contract SEMI JOIN hospital_price "
        "USING (service_id, price_type, plan_class)) USING (service_id, price_type, plan_id)",
    )
    # A price is doubtful by what Medicare plans pay under any methodology.
    workspace.keep("own_medicare_price", "FROM own_medicare_price")
    workspace.forget("contract", "hospital_price", "price_comparison")
    named = "coalesce(methodology, 'not stated')"
    for name in workspace.values(f"SELECT DISTINCT {named} FROM rate_in_scope ORDER BY ALL"):
        workspace.use({"stated_price": f"FROM rate_in_scope WHERE {named} = {literal(name)}"})
        yield from workspace.records(
            f"SELECT {_PRICE}, {literal(name)} AS methodology, low, median, high, counted, "
            "no_vote_reason, market_median, is_doubtful FROM price_comparison "
            "WHERE counted > 0 ORDER BY ALL"
        )
