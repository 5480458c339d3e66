"""The plans in the current files, for whoever extends the plan rules."""

from catalog_layout.lake import Lake
from hospital_lakehouse.market.plans.classify import PlanRules
from hospital_lakehouse.market.store.packs import OnProgress
from hospital_lakehouse.market.store.prices import stored_prices
from hospital_lakehouse.market.tables.declarations import tables
from hospital_lakehouse.market.tables.workspace import ResultRow, open_workspace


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
