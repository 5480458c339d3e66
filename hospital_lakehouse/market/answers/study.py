"""Questions about the market as a whole: its hospitals, insurers, cash prices, files and plans."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from catalog_layout.engine import list_literal, literal
from catalog_layout.lake import Lake
from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.market.answers.scope import ScopedMarket, open_prices
from hospital_lakehouse.market.services.basket import Basket, BasketItem, common_basket
from hospital_lakehouse.market.services.codes import Codes, named_codes
from hospital_lakehouse.market.services.common import SERVICE_LINES
from hospital_lakehouse.market.settings import MarketSettings
from hospital_lakehouse.market.store.partitions import OnProgress, batches
from hospital_lakehouse.market.store.prices import alone
from hospital_lakehouse.market.tables.declarations import NO_ROWS, Inputs, chain, tables
from hospital_lakehouse.market.tables.workspace import ResultRow
from hospital_lakehouse.runs.catalog import Run

if TYPE_CHECKING:
    import pyarrow

INSURERS_SHOWN = 6

REASONS = {
    "no_medicare_tables": "Medicare's tables are not loaded",
    "no_claims": "its file reports no paid claims by MS-DRG or APC",
    "too_few_claims": "its file reports too few paid claims",
    "too_few_insurers": "fewer than two insurers have 100 paid claims",
    "no_prices": "its file states no dollar prices for these services",
    "too_few_services": "its file prices too few of these services",
    "too_few_lines": "its file covers too few service lines",
    "no_other_hospital": "there is no other hospital to compare it with",
    "whole_visit": "a claim covers the whole visit, which Medicare's rate does not",
    "unusable_file": "too many of its prices are implausible",
    "same_hospital": "another file is counted for this hospital",
}
WITHOUT_MEDICARE = (
    "Medicare's tables for stays and outpatient services are not both loaded, so the index sets "
    "contract prices for the common services against these hospitals' average. With them, each "
    "hospital gets a percent of Medicare from its own file alone, on every MS-DRG and on what its "
    "claims were really paid. See `civiclake hospital benchmark list`."
)
WITHOUT_SERVICE_LINES = (
    "The Medicare tables that are loaded have only codes and amounts, so these figures cover only "
    "the common services, and most paid claims are not used. To use them, add OPPS Addendum B and "
    "IPPS Table 5 as CMS ships them, even if you have added them before."
)

_PARTS = list_literal([*SERVICE_LINES, "inpatient", "outpatient", "overall"])
_LINE_ORDER = f"list_position({_PARTS}, service_line)"
_HOSPITAL = "publisher_id, display_name, city, state"


class Study:
    """A basket's prices within a scope. Each method gives rows for the scope's plan class."""

    def __init__(self, market: ScopedMarket, basket: Basket, has_own_basket: bool) -> None:
        self.market = market
        self.scope = market.scope
        self.plan_class = market.scope.plan_class or "commercial"
        self.basket = basket
        self.has_own_basket = has_own_basket
        self._in_class = f"WHERE plan_class = {literal(self.plan_class)}"
        self._records = market.workspace.records

    def ranking(self) -> list[ResultRow]:
        """`price_index`: those ranked on paid amounts, then on contracts, the lowest first."""
        order = "paid_rank, contract_rank, inpatient_index, outpatient_index, publisher_id"
        return self._rows("price_index", f"{self._in_class} ORDER BY {order}", self._levels)

    def levels(self) -> list[ResultRow]:
        """`price_level`."""
        order = f"publisher_id, basis DESC, {_LINE_ORDER}"
        return self._rows("price_level", f"{self._in_class} ORDER BY {order}", self._levels)

    def head_to_head(self) -> list[ResultRow]:
        """Two hospitals on the services that both price, for all insurers and then for each."""
        if len(self.market.hospitals) != 2:
            return []
        inputs = {**self._inputs(self._codes), "$pairs_payers": "false"}
        query = (
            f"SELECT * EXCLUDE (plan_class) FROM head_to_head {self._in_class} "
            f"ORDER BY payer, {_LINE_ORDER}"
        )
        overall = self._records(query, inputs)
        return overall + self._records(query, {**inputs, "$by_payer": "true"})

    def insurers(self) -> list[ResultRow]:
        """`payer_comparison`, for the payers in scope, or else those at the most hospitals."""
        # What is stored of two insurers holds whichever others are left out.
        is_stored = not (self.has_own_basket or self.scope.setting or self.scope.plans)
        pairs = self._per_hospital("payer_pair", is_stored and not self._filters_within_payer)
        inputs = {**self._inputs(self._codes), "payer_pair": pairs}
        if self.scope.payers:
            shown = [plan["payer"] or plan["payer_name"] for plan in self.market.chosen_plans]
        else:
            shown = self.market.workspace.values(
                "SELECT payer FROM payer_pair GROUP BY payer ORDER BY count(DISTINCT publisher_id) "
                f"DESC, sum(claims) DESC, sum(services) DESC, payer LIMIT {INSURERS_SHOWN}",
                inputs,
            )
        payers = list_literal(set(shown))
        clauses = (
            f"WHERE payer IN {payers} AND other_payer IN {payers} "
            "ORDER BY publisher_id NULLS FIRST, payer, other_payer"
        )
        return self._rows("payer_comparison", clauses, inputs)

    def insurer_levels(self) -> list[ResultRow]:
        """Each insurer's percent of Medicare at each hospital."""
        large = self.market.settings.rules.large_insurers()
        rows = self._records(
            f"SELECT {_HOSPITAL}, payer, basis, service_line, percent_of_medicare, "
            "percent_of_own_medicare, claims::BIGINT AS claims, services::BIGINT AS services, "
            "missing_lines FROM level WHERE percent_of_medicare IS NOT NULL "
            "AND service_line IN ('inpatient', 'outpatient', 'overall') "
            f"ORDER BY publisher_id, payer, basis DESC, {_LINE_ORDER}",
            {**self._totals("insurer_total"), "market_total": NO_ROWS},
        )
        for row in rows:
            row["is_large"] = (row["payer"], None) in large or (row["payer"], row["state"]) in large
        return rows

    def prices(self) -> list[ResultRow]:
        """`price_comparison` for the basket's services, with their names."""
        columns = tables()["price_comparison"].query.rpartition(" FROM ")[0]
        return self._records(
            f"{columns}, coalesce(name, description) AS name FROM basket_price {self._in_class} "
            f"ORDER BY {_LINE_ORDER}, basket_price.name, code_key, median, publisher_id",
            self._prices,
        )

    def cash(self) -> list[ResultRow]:
        """`cash_comparison` for the basket, by hospital, the largest saving first."""
        return self._records(
            "SELECT cash.*, coalesce(name, description) AS name "
            f"FROM ({tables()['cash_comparison'].query}) AS cash "
            "JOIN basket USING (code_key, setting) "
            "WHERE billing_class = 'facility' AND modifiers IS NULL "
            "ORDER BY publisher_id, percent_of_commercial, code_key",
            self._prices,
        )

    def notes(self) -> list[str]:
        prices, advice = self.market.prices, WITHOUT_MEDICARE
        if prices.has_medicare:
            advice = "" if prices.medicare_coverage["has_service_lines"] else WITHOUT_SERVICE_LINES
        notes = [*self.market.notes(self.plan_class), self.market.medicare.years_note, advice]
        return list(filter(None, notes))

    @property
    def _codes(self) -> Codes:
        return self.basket.codes if self.has_own_basket else named_codes("common")

    @property
    def _filters_within_payer(self) -> bool:
        """Whether the scope takes only some of an insurer's plans, as `cigna ppo` does."""
        if not self.market.filters_plans:
            return False
        chosen = self.market.chosen_plans
        insurers = {plan["payer"] or plan["payer_name"] for plan in chosen}
        theirs = [p for p in self.market.all_plans if (p["payer"] or p["payer_name"]) in insurers]
        return len(theirs) > len(chosen)

    @cached_property
    def _basket_inputs(self) -> Inputs:
        return self.market.basket_inputs(self.basket)

    def _inputs(self, codes: Codes, runs: Sequence[Run] | None = None) -> Inputs:
        """For the service lines' codes at these hospitals, or else for the user's whole basket."""
        setting = {"$setting": literal(self.scope.setting) if self.scope.setting else "NULL"}
        if not self.has_own_basket:
            return {**self.market.inputs(codes, runs), **setting}
        weights = {
            "$has_basket": "true",
            "$weights_are_counts": str(self.basket.weights_are_counts),
        }
        return {**self._basket_inputs, **setting, **weights}

    def _per_hospital(self, name: str, is_stored: bool) -> str:
        """The class's rows of a stored table: as stored, or else computed for this study."""
        query, workspace = f"FROM ({tables()[name].query}) {self._in_class}", self.market.workspace
        if is_stored:
            return workspace.keep(query, self.market.unfiltered_inputs(self._codes))
        runs = self.market.prices.runs
        parts = (
            {key: value for key, value in self._inputs(self._codes, batch).items() if key != name}
            | dict(alone(tables()[name]))
            for batch in ([runs] if self.has_own_basket else batches(runs, workspace.gigabytes))
        )
        return workspace.keep(query, parts)

    def _totals(self, name: str) -> Inputs:
        is_stored = not (self.has_own_basket or self.market.filters_plans)
        totals = self._per_hospital(name, is_stored)
        return {**self._inputs(self.basket.codes), "line_total": totals}

    @cached_property
    def _levels(self) -> Inputs:
        workspace, inputs = self.market.workspace, dict(self._totals("line_total"))
        uncovered = "SELECT count(*) FROM studied_service WHERE medicare_rate IS NULL"
        if self.has_own_basket and workspace.values(uncovered, inputs) != [0]:
            inputs["$yardstick"] = "'market'"  # The index then leaves out none of the basket.
        else:
            inputs |= self.market.prices.level_inputs(inputs)
        return {**inputs, "price_level": workspace.keep("FROM price_level", inputs)}

    @cached_property
    def _prices(self) -> Inputs:
        inputs = self._basket_inputs
        kept = self.market.workspace.keep(
            f"FROM price_comparison WHERE plan_class IN ('commercial', {literal(self.plan_class)}) "
            "OR price_type = 'cash price'",
            inputs,
        )
        return {**inputs, "price_comparison": kept}

    def _rows(self, view: str, clauses: str, inputs: Inputs) -> list[ResultRow]:
        return self._records(f"FROM ({tables()[view].query}) {clauses}", inputs)


def study_of(market: ScopedMarket, basket: Basket | None = None) -> Study:
    """Of a user's basket, or else of the service lines and their common services."""
    chosen = basket or common_basket()
    in_setting = [item for item in chosen.items if market.scope.setting in (None, item.setting)]
    if not in_setting:
        raise HospitalError(f"None of the {chosen.title} has a weight and is in that setting.")
    return Study(market, replace(chosen, items=in_setting), has_own_basket=basket is not None)


def unit_prices(
    market: ScopedMarket, services: Sequence[tuple[str, str]], by_payer: bool = False
) -> "pyarrow.Table":
    """Each hospital's or insurer's price and paid amount, for any codes in their settings."""
    basket = Basket("", [BasketItem(*service, 1, None) for service in set(services)])
    inputs = {**market.basket_inputs(basket), "$by_payer": str(by_payer)}
    plan_class = literal(market.scope.plan_class or "commercial")
    query = f"SELECT * EXCLUDE (plan_class) FROM unit_price WHERE plan_class = {plan_class}"
    return market.workspace.connection.sql(chain(query, inputs)).to_arrow_table()


def file_scores(market: ScopedMarket) -> list[ResultRow]:
    """`file_score`, the best first."""
    order = "is_usable DESC, usable_share DESC, publisher_id"
    return market.workspace.records(
        f"FROM ({tables()['file_score'].query}) ORDER BY {order}",
        market.unfiltered_inputs(named_codes("services")),
    )


def commonest_plans(
    lake: Lake, settings: MarketSettings, matched: bool, limit: int, progress: OnProgress
) -> tuple[list[ResultRow], dict[str, float]]:
    """Plans that are recognized, or are not, and each class's share of all rates.

    An unknown class comes first, since it keeps a plan out of the market that it belongs in.
    """
    with open_prices(lake, settings, progress=progress) as prices:
        workspace = prices.workspace
        kept = workspace.keep(tables()["plan"].query, prices.inputs(named_codes("common")))
        plans = workspace.records(
            f"FROM plan WHERE (payer IS NOT NULL AND plan_class <> 'unknown') = {matched} "
            f"ORDER BY plan_class <> 'unknown', rates DESC, payer_name, plan_name LIMIT {limit}",
            {"plan": kept},
        )
        classes = workspace.records(
            "SELECT plan_class, sum(rates) / sum(sum(rates)) OVER () AS share "
            "FROM plan GROUP BY plan_class ORDER BY share DESC",
            {"plan": kept},
        )
    return plans, {row["plan_class"]: row["share"] for row in classes}
