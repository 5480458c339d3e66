"""The Medicare benchmarks as a reference asset. A lake may have none."""

from datetime import UTC, datetime
from decimal import Decimal

import dagster as dg
from pydantic import Field

from catalog_layout.commits.check import check_table
from catalog_layout.defs.checks import Verdict
from catalog_layout.defs.metadata import listing
from catalog_layout.defs.resources import WRITES_TO_LAKE, LakeResource
from catalog_layout.defs.tables import verdict_on
from hospital_lakehouse.defs.keys import REGISTRATION, SOURCES, model_key
from hospital_lakehouse.errors import REFUSALS
from hospital_lakehouse.market.medicare.rates import MEDICARE_RATE, current_rates

MEDICARE = model_key(MEDICARE_RATE.folder)
_NONE_ADDED = "No benchmark has been added, so prices have no percent of Medicare."


class BenchmarkConfig(dg.Config):
    source: str = Field(
        "", description="A path or URL to add: OPPS Addendum B, IPPS Table 5, or codes and amounts."
    )
    base_rate: float | None = Field(None, ge=1, le=1e6, description="For Table 5, in dollars.")
    year: int | None = Field(None, ge=1983, le=2099, description="If the file does not say it.")


@dg.asset(
    key=MEDICARE,
    group_name=SOURCES,
    kinds={"bronze", "parquet"},
    tags=WRITES_TO_LAKE,
    metadata={"dagster/table_name": str(MEDICARE_RATE)},
)
def medicare_rate(config: BenchmarkConfig, lake: LakeResource) -> dg.MaterializeResult:
    """One row per code and setting: what Medicare pays, national and unadjusted."""
    from hospital_lakehouse.market.medicare.benchmarks import add_benchmark, benchmarks

    with lake.open() as opened:
        if config.source:
            base_rate = Decimal(str(config.base_rate)) if config.base_rate else None
            try:
                add_benchmark(opened, config.source, base_rate=base_rate, year=config.year)
            except (*REFUSALS, OSError) as error:
                raise dg.Failure(str(error), allow_retries=False) from error
        stored, version = benchmarks(opened), current_rates(opened).version
    records = [benchmark._asdict() for benchmark in reversed(stored)]
    return dg.MaterializeResult(
        data_version=dg.DataVersion(version),
        metadata={
            "dagster/row_count": sum(benchmark.rates for benchmark in stored),
            **listing("benchmarks", records, "civiclake hospital benchmark list"),
        },
    )


@dg.asset_check(asset=MEDICARE)
def benchmarks_intact(lake: LakeResource) -> dg.AssetCheckResult:
    """Every benchmark that was added is registered, and has its file."""
    with lake.open() as opened:
        problems = check_table(opened, MEDICARE_RATE)
    return verdict_on(problems).result(benchmarks_intact.check_key)


@dg.asset_check(asset=MEDICARE)
def benchmarks_recent(lake: LakeResource) -> dg.AssetCheckResult:
    """No benchmark in use is from before last year."""
    with lake.open() as opened:
        years = {
            name: int(year) for name, year in (p.values for p in current_rates(opened).partitions)
        }
    last_year = datetime.now(UTC).year - 1
    old = [name for name, year in years.items() if year < last_year]
    in_use = ", ".join(f"{name} {year}" for name, year in years.items())
    says = f"In use: {in_use}." if years else _NONE_ADDED
    if old:
        says += f" Add a newer {' and '.join(old)}, with the run config `source`."
    return Verdict(not old, says).result(benchmarks_recent.check_key)


show_benchmarks = dg.define_asset_job(
    "show_medicare_benchmarks", [MEDICARE], description="List the benchmarks as they are now."
)


@dg.sensor(
    job=show_benchmarks,
    minimum_interval_seconds=60,
    default_status=dg.DefaultSensorStatus.RUNNING,
    description="Shows the benchmarks that were added or removed on the command line.",
)
def medicare_benchmarks(context: dg.SensorEvaluationContext, lake: LakeResource) -> dg.SensorResult:
    with lake.open() as opened:
        rates = current_rates(opened)
    # The market follows this asset, and a lake without hospitals has no market to refresh.
    is_unused = not (context.cursor or rates.partitions or _has_hospitals(context.instance))
    if is_unused or rates.version == context.cursor:
        return dg.SensorResult(skip_reason="The benchmarks have not changed.")
    return dg.SensorResult(run_requests=[dg.RunRequest()], cursor=rates.version)


def _has_hospitals(instance: dg.DagsterInstance) -> bool:
    return instance.get_latest_materialization_event(REGISTRATION) is not None
