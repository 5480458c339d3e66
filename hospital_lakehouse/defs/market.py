"""The market's marts, which are refreshed together, once after a burst of loads."""

from collections.abc import Iterator
from typing import Any

import dagster as dg
import msgspec
from dagster_duckdb import DuckDBResource

from catalog_layout.defs.automation import When, follows_its_inputs
from catalog_layout.defs.checks import Verdict
from catalog_layout.defs.metadata import Metadata, listing, picture, table_metadata
from catalog_layout.defs.resources import WRITES_TO_LAKE, LakeResource
from hospital_lakehouse.defs.keys import MARTS, REGISTRATION, model_key
from hospital_lakehouse.defs.reference import MEDICARE
from hospital_lakehouse.defs.resources import HospitalResource
from hospital_lakehouse.market.tables.declarations import (
    MAIN_MART,
    MarketTable,
    fingerprint,
    marts,
    tables,
)

MIN_CLASSIFIED = 0.9


def mart_key(name: str) -> dg.AssetKey:
    return model_key(tables()[name].mart.folder)


MARKET = mart_key(MAIN_MART)


def market_marts(plan_rules_digest: str) -> dg.AssetsDefinition:
    """The digest is part of their code version, so that new rules refresh them."""

    code_version = fingerprint(*(table.query for table in marts()), plan_rules_digest)[:12]

    @dg.multi_asset(specs=[_spec(table, code_version) for table in marts()], can_subset=True)
    def market(
        context: dg.AssetExecutionContext, lake: LakeResource, hospitals: HospitalResource
    ) -> Iterator[dg.MaterializeResult[None]]:
        """Store the prices of new files, and rebuild the marts if anything has changed."""
        from hospital_lakehouse.market.pages.charts import funnel_bars
        from hospital_lakehouse.market.store.marts import refresh

        with lake.open() as opened:
            built, is_rebuilt = refresh(opened, hospitals.plan_rules())
        # Dagster wants an asset before those that depend on it.
        for name in sorted(built.rows, key=lambda name: name != MAIN_MART):
            metadata: Metadata = {
                "dagster/row_count": built.rows[name],
                "publishers": built.publishers,
                "rebuilt": is_rebuilt,
            }
            if name == MAIN_MART:
                steps, chart = msgspec.to_builtins(built.funnel), funnel_bars(built.funnel)
                metadata["funnel"] = picture("How many rates each rule left out", chart)
                metadata |= listing("funnel steps", steps, "civiclake hospital market")
            if (key := mart_key(name)) in context.selected_asset_keys:
                version = dg.DataVersion(built.inputs)
                yield dg.MaterializeResult(asset_key=key, metadata=metadata, data_version=version)

    return market


def _spec(table: MarketTable, code_version: str) -> dg.AssetSpec:
    # They are built together, and the full condition is too slow to evaluate for each of them.
    if table.name == MAIN_MART:
        inputs, condition = [REGISTRATION, MEDICARE], follows_its_inputs()
    else:
        inputs, condition = [MARKET], When.any_deps_match(When.will_be_requested())
    return dg.AssetSpec(
        mart_key(table.name),
        deps=inputs,
        group_name=MARTS,
        description=table.mart.description,
        tags=WRITES_TO_LAKE,
        kinds={"gold", "duckdb", "parquet"},
        code_version=code_version,
        automation_condition=condition,
        metadata=table_metadata(table.mart),
    )


@dg.asset_check(asset=MARKET)
def market_is_current(lake: LakeResource, hospitals: HospitalResource) -> dg.AssetCheckResult:
    """The marts were made from the current files, benchmarks and plan rules."""
    from hospital_lakehouse.market.store.marts import built_market

    with lake.open() as opened:
        built = built_market(opened, hospitals.plan_rules())
    if built is None:
        verdict = Verdict(False, "The marts are missing or behind. Materialize them.")
    else:
        verdict = Verdict(built.publishers > 0, f"They hold {built.publishers:,} publishers.")
    return verdict.result(market_is_current.check_key)


@dg.asset_check(asset=mart_key("file_score"))
def files_usable(lake: LakeResource, duckdb: DuckDBResource) -> dg.AssetCheckResult:
    """No file has so many implausible prices that it has lost its vote."""
    columns = "publisher_id, hospital_name, is_usable, round(implausible_share, 2) AS implausible"
    files = _mart_rows(lake, duckdb, "file_score", columns, "ORDER BY implausible DESC")
    unusable = [file for file in files if not file.pop("is_usable")]
    return Verdict(
        bool(files) and not unusable,
        f"{len(unusable):,} of {len(files):,} files are unusable.",
        listing("unusable files", unusable, "civiclake hospital scorecard"),
    ).result(files_usable.check_key)


@dg.asset_check(asset=mart_key("file_score"))
def plans_classified(lake: LakeResource, duckdb: DuckDBResource) -> dg.AssetCheckResult:
    """Nine in ten rates have a known plan class."""
    files = _mart_rows(lake, duckdb, "file_score", "rates, known_class_share", "WHERE rates > 0")
    known = sum(file["rates"] * file["known_class_share"] for file in files)
    share = known / max(sum(file["rates"] for file in files), 1)
    says = f"{share:.1%} of the rates have a class. `civiclake hospital payers` lists the others."
    return Verdict(share >= MIN_CLASSIFIED, says).result(plans_classified.check_key)


@dg.asset_check(asset=mart_key("price_index"))
def hospitals_ranked(lake: LakeResource, duckdb: DuckDBResource) -> dg.AssetCheckResult:
    """Most hospitals have an index of their commercial prices."""
    columns, commercial = "publisher_id, no_index_reason", "WHERE plan_class = 'commercial'"
    hospitals = _mart_rows(lake, duckdb, "price_index", columns, commercial)
    unranked = [each for each in hospitals if each["no_index_reason"]]
    return Verdict(
        2 * len(unranked) < len(hospitals),
        f"{len(hospitals) - len(unranked):,} of {len(hospitals):,} hospitals have an index.",
        listing("hospitals without an index", unranked, "civiclake hospital rank --format csv"),
    ).result(hospitals_ranked.check_key)


def _mart_rows(
    lake: LakeResource, duckdb: DuckDBResource, name: str, columns: str, clauses: str
) -> list[dict[str, Any]]:
    """There are no rows before the first refresh."""
    mart = tables()[name].mart
    with lake.open() as opened:
        if opened.catalog.find_table(mart.database, mart.name) is None:
            return []
    with lake.reader(duckdb) as reader:
        result = reader.query(f"SELECT {columns} FROM {mart} {clauses}")
        names = [column[0] for column in result.description]
        return [dict(zip(names, row, strict=True)) for row in result.fetchall()]


CHECKS = [market_is_current, files_usable, plans_classified, hospitals_ranked]

refresh_market = dg.define_asset_job(
    "refresh_hospital_market",
    dg.AssetSelection.groups(MARTS),
    description="Compare the hospitals' current prices, if any have changed.",
)

hospital_market = dg.AutomationConditionSensorDefinition(
    "hospital_market",
    target=dg.AssetSelection.groups(MARTS),
    minimum_interval_seconds=60,
    default_status=dg.DefaultSensorStatus.RUNNING,
    description="Refreshes the market once loads have paused, or hourly if they never do. A "
    "failed refresh is tried again every five minutes.",
)
