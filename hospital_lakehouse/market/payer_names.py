"""The payer names in the current files, for whoever extends the aliases."""

from catalog_layout.lake import Lake
from hospital_lakehouse.market.payers import Aliases, alias_sql
from hospital_lakehouse.market.workspace import Record, open_workspace
from hospital_lakehouse.runs.catalog import current, registered_runs


def commonest_names(lake: Lake, aliases: Aliases, *, matched: bool, limit: int) -> list[Record]:
    with open_workspace(lake) as workspace:
        workspace.read(list(current(registered_runs(lake.catalog)).values()))
        workspace.given["payer_alias"] = alias_sql(aliases)
        return workspace.records(
            "FROM payer WHERE (payer IS NOT NULL) = $matched "
            "ORDER BY hospitals DESC, rates DESC, payer_name LIMIT $limit",
            {"matched": matched, "limit": limit},
        )
