"""The market's assets, which are refreshed once after a burst of loads."""

import dagster as dg
import msgspec

from catalog_layout.defs.automation import follows_its_inputs
from catalog_layout.defs.metadata import Metadata, listing, picture
from catalog_layout.defs.resources import WRITES_TO_LAKE, LakeResource
from hospital_lakehouse.defs.keys import MARTS, REGISTRATION, model_key
from hospital_lakehouse.market.steps import fingerprint
from hospital_lakehouse.market.table import MART

MARKET = model_key(MART.folder)

_COLUMNS = [dg.TableColumn(column.name, column.type, column.description) for column in MART.columns]


@dg.asset(
    key=MARKET,
    deps=[REGISTRATION],
    group_name=MARTS,
    description=MART.description,
    tags=WRITES_TO_LAKE,
    kinds={"gold", "duckdb", "parquet"},
    code_version=fingerprint("rate_fate")[:12],
    automation_condition=follows_its_inputs(),
    metadata={"dagster/table_name": str(MART), "dagster/column_schema": dg.TableSchema(_COLUMNS)},
)
def market(lake: LakeResource) -> dg.MaterializeResult[None]:
    from hospital_lakehouse.market.charts import funnel_bars
    from hospital_lakehouse.market.mart import refresh

    with lake.open() as opened:
        built, is_rebuilt = refresh(opened)
    metadata: Metadata = {
        "funnel": picture("How many rates each rule left out", funnel_bars(built.funnel)),
        **listing("funnel steps", msgspec.to_builtins(built.funnel), "civiclake hospital market"),
        "dagster/row_count": built.rows,
        "publishers": built.publishers,
        "rebuilt": is_rebuilt,
    }
    return dg.MaterializeResult(metadata=metadata, data_version=dg.DataVersion(built.inputs))


refresh_market = dg.define_asset_job(
    "refresh_hospital_market",
    dg.AssetSelection.groups(MARTS),
    description="Compare the hospitals' current prices, if any have changed.",
)

hospital_market = dg.AutomationConditionSensorDefinition(
    "hospital_market",
    target=dg.AssetSelection.groups(MARTS),
    default_status=dg.DefaultSensorStatus.RUNNING,
    description="Refreshes the market once loads have paused, or hourly if they never do. A "
    "failed refresh is tried again every five minutes.",
)
