"""Questions about the market as a whole: its hospitals, insurers, cash prices, files and plans."""

from pathlib import Path

import msgspec
from msgspec.structs import replace

from catalog_layout.engine import list_literal, literal
from catalog_layout.lake import Lake
from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.market.answers.scope import EVERYTHING, Scope, ScopedMarket, open_market
from hospital_lakehouse.market.plans.classify import PlanRules
from hospital_lakehouse.market.services.basket import Basket, common_basket
from hospital_lakehouse.market.store.packs import OnProgress
from hospital_lakehouse.market.store.prices import stored_prices
from hospital_lakehouse.market.tables.declarations import tables
from hospital_lakehouse.market.tables.workspace import ResultRow, open_workspace

INSURERS_SHOWN = 6


class Study(msgspec.Struct, frozen=True):
    """The prices of a basket's services within a scope. Each method gives rows of a view."""

    market: ScopedMarket
    basket: Basket

    @property
    def scope(self) -> Scope:
        return self.market.scope

    @property
    def plan_class(self) -> str:
        return self.scope.plan_class or "commercial"

    def ranking(self) -> list[ResultRow]:
        """`price_index`, cheapest first."""
        return self._rows("price_index", f"{self._in_class} ORDER BY price_index, publisher_id")

    def insurers(self) -> list[ResultRow]:
        """`payer_comparison`, for the payers in scope, or else those at the most hospitals."""
        workspace = self.market.workspace
        self.basket.keep_payer_pairs(workspace, f"plan_class = {literal(self.plan_class)}")
        if not self.scope.payers:
            commonest = workspace.values(
                "SELECT payer FROM payer_pair GROUP BY payer ORDER BY count(DISTINCT run_id) DESC, "
                f"sum(services) DESC, payer LIMIT {INSURERS_SHOWN}"
            )
            shown = list_literal(commonest)
            workspace.keep(
                "payer_pair", f"FROM payer_pair WHERE payer IN {shown} AND other_payer IN {shown}"
            )
        return self._rows(
            "payer_comparison", "ORDER BY publisher_id NULLS FIRST, payer, other_payer"
        )

    def cash(self) -> list[ResultRow]:
        """`cash_comparison` for the basket, by hospital, the largest saving first."""
        return self._rows(
            "cash_comparison",
            "SEMI JOIN basket USING (code_key, setting) "
            "WHERE billing_class = 'facility' AND modifiers IS NULL "
            "ORDER BY publisher_id, percent_of_commercial, code_key",
        )

    def prices(self) -> list[ResultRow]:
        """The votes on which the index rests, each beside its market's median."""
        return self.market.workspace.records(
            "SELECT code_key, setting, coalesce(name, description) AS name, publisher_id, median, "
            f"market_median FROM basket_price {self._in_class} "
            "AND no_vote_reason IS NULL AND market_median IS NOT NULL ORDER BY ALL"
        )

    def medicare_years(self) -> list[int]:
        return self.market.workspace.values(
            "SELECT DISTINCT medicare_year FROM price_comparison "
            "WHERE medicare_year IS NOT NULL ORDER BY ALL"
        )

    @property
    def _in_class(self) -> str:
        return f"WHERE plan_class = {literal(self.plan_class)}"

    def _rows(self, view: str, clauses: str) -> list[ResultRow]:
        return self.market.workspace.records(f"FROM ({tables()[view].query}) {clauses}")


def study_of(market: ScopedMarket, basket_path: Path | None) -> Study:
    """Narrow the market to a user's basket, or else to the common services."""
    if basket_path:
        from hospital_lakehouse.market.answers.baskets import read_basket

        basket = read_basket(market, basket_path)
    else:
        basket = common_basket()
    in_setting = [item for item in basket.items if market.scope.setting in (None, item.setting)]
    if not in_setting:
        raise HospitalError(f"None of the {basket.title} has a weight and is in that setting.")
    basket = replace(basket, items=in_setting)
    market.workspace.keep("basket", basket.sql)
    market.select(basket.codes)
    market.workspace.keep("service", "FROM service SEMI JOIN basket USING (code_key, setting)")
    market.compare_in_scope()
    return Study(market, basket)


def rank(
    lake: Lake, rules: PlanRules, scope: Scope = EVERYTHING, basket_path: Path | None = None
) -> list[ResultRow]:
    with open_market(lake, rules, scope) as market:
        return study_of(market, basket_path).ranking()


def file_scores(market: ScopedMarket) -> list[ResultRow]:
    """`file_score`, the best first."""
    order = "is_usable DESC, usable_share DESC, publisher_id"
    return market.workspace.records(f"FROM ({tables()['file_score'].query}) ORDER BY {order}")


def commonest_plans(
    lake: Lake, rules: PlanRules, matched: bool, limit: int, progress: OnProgress
) -> tuple[list[ResultRow], dict[str, float]]:
    """Plans that are recognised, or are not, and each class's share of all rates.

    An unknown class comes first, since it keeps a plan out of the market that it belongs in.
    """
    with open_workspace(lake) as workspace:
        workspace.use(stored_prices(workspace, rules, progress).sources(workspace.paths))
        workspace.keep("plan", tables()["plan"].query)
        plans = workspace.records(
            f"FROM plan WHERE (payer IS NOT NULL AND plan_class <> 'unknown') = {matched} "
            f"ORDER BY plan_class <> 'unknown', rates DESC, payer_name, plan_name LIMIT {limit}"
        )
        classes = workspace.records(
            "SELECT plan_class, sum(rates) / sum(sum(rates)) OVER () AS share "
            "FROM plan GROUP BY plan_class ORDER BY share DESC"
        )
    return plans, {row["plan_class"]: row["share"] for row in classes}
