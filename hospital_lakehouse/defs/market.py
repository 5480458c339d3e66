"""The market asset, and the sensor that refreshes it once after a burst of loads."""

import time

import dagster as dg
import msgspec

from catalog_layout.defs.metadata import records_table
from catalog_layout.defs.resources import WRITES_TO_LAKE
from catalog_layout.defs.runs import runs_under_way
from hospital_lakehouse.defs.answers import picture
from hospital_lakehouse.defs.keys import GROUP, LOAD_JOB, REGISTRATION, model_key
from hospital_lakehouse.defs.resources import HospitalResource
from hospital_lakehouse.defs.run_details import Metadata
from hospital_lakehouse.market.steps import fingerprint
from hospital_lakehouse.market.table import MART
from hospital_lakehouse.models.declarations import models

MARKET = model_key(MART.folder)
# Loads that never pause may hold the refresh back for this long.
MAX_WAIT_SECONDS = 60 * 60

_COLUMNS = [dg.TableColumn(column.name, column.type, column.description) for column in MART.columns]


@dg.asset(
    key=MARKET,
    deps=[REGISTRATION],
    group_name=GROUP,
    description=MART.description,
    tags=WRITES_TO_LAKE,
    kinds={"duckdb", "parquet"},
    metadata={"dagster/table_name": str(MART), "dagster/column_schema": dg.TableSchema(_COLUMNS)},
)
def market(hospitals: dg.ResourceParam[HospitalResource]) -> dg.MaterializeResult[None]:
    from hospital_lakehouse.market.charts import funnel_bars
    from hospital_lakehouse.market.mart import refresh

    with hospitals.open_lake() as lake:
        built, is_rebuilt = refresh(lake)
    metadata: Metadata = {
        "funnel": picture("How many rates each rule left out", funnel_bars(built.funnel)),
        "funnel steps": records_table(msgspec.to_builtins(built.funnel)),
        "dagster/row_count": built.rows,
        "publishers": built.publishers,
        "rebuilt": is_rebuilt,
    }
    return dg.MaterializeResult(metadata=metadata, data_version=dg.DataVersion(built.inputs))


refresh_market = dg.define_asset_job("refresh_hospital_market", [market])


class _Watch(msgspec.Struct):
    state: str = ""
    waiting_since: float | None = None


@dg.sensor(
    job=refresh_market, minimum_interval_seconds=30, default_status=dg.DefaultSensorStatus.RUNNING
)
def hospital_market(
    context: dg.SensorEvaluationContext, hospitals: dg.ResourceParam[HospitalResource]
) -> dg.SensorResult:
    """Refreshes the market mart when the runs have changed, and then stayed as they are a tick."""
    from hospital_lakehouse.market.mart import is_stale

    watch = msgspec.json.decode(context.cursor or "{}", type=_Watch)
    with hospitals.open_lake() as lake:
        # Listing every run on every tick would be slow with thousands of publishers.
        latest = context.instance.fetch_materializations(REGISTRATION, limit=1).records
        runs = lake.catalog.count(models()["hospital_file"].table)
        state = f"{runs} {[event.storage_id for event in latest]} {fingerprint('rate_fate')}"
        if state == watch.state and watch.waiting_since is None:
            return dg.SensorResult(skip_reason="Nothing has been loaded since the last refresh.")
        since = watch.waiting_since or time.time()
        is_busy = state != watch.state or runs_under_way(context.instance, LOAD_JOB)
        if is_busy and time.time() - since < MAX_WAIT_SECONDS:
            return dg.SensorResult(
                skip_reason="Waiting for loads to end.", cursor=_cursor(state, since)
            )
        if not is_stale(lake):
            return dg.SensorResult(skip_reason="The market is up to date.", cursor=_cursor(state))
    return dg.SensorResult([dg.RunRequest()], cursor=_cursor(state))


def _cursor(state: str, waiting_since: float | None = None) -> str:
    return msgspec.json.encode(_Watch(state, waiting_since)).decode()
