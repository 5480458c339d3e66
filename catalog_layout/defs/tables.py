"""An asset for each declared table, its checks, and registering the partitions it is sent."""

import hashlib
from collections.abc import Iterator, Sequence

import dagster as dg

from catalog_layout.adoption import FINISHED_FOLDER, adopt_finished
from catalog_layout.commits.check import Mismatch, Problem, check_table
from catalog_layout.defs.checks import ERROR, Verdict
from catalog_layout.defs.metadata import listing, table_metadata
from catalog_layout.defs.resources import WRITES_TO_LAKE, LakeResource
from catalog_layout.errors import CatalogError
from catalog_layout.lake import Lake
from catalog_layout.schema.tables import Table

_CHECKS = {
    "files_are_registered": (
        "Every file in the table's folder belongs to a registered partition.",
        {Mismatch.FILES_WITHOUT_PARTITION, Mismatch.DAMAGED_RECORD, Mismatch.UNFINISHED},
    ),
    "partitions_have_files": (
        "Every registered partition still has its files.",
        {Mismatch.PARTITION_WITHOUT_FILES},
    ),
    "schema_is_as_declared": (
        "The catalog and the files have the declared columns.",
        {Mismatch.SCHEMA_DRIFT},
    ),
}
_LAYERS = {"input-raw": "bronze", "result-raw": "bronze", "result-clean": "gold"}


def table_definitions(tables: Sequence[Table]) -> dg.Definitions:
    return dg.Definitions(
        assets=list(map(_table_asset, tables)),
        asset_checks=list(map(_table_checks, tables)),
        sensors=[_finished_partitions_sensor(tables)] if tables else [],
    )


def verdict_on(problems: Sequence[Problem]) -> Verdict:
    if not problems:
        return Verdict(True, "No problem was found.", severity=ERROR)
    first, records = problems[0], [problem._asdict() for problem in problems]
    others = f", and {len(problems) - 1:,} more" if problems[1:] else ""
    metadata = listing("problems", records, see="civiclake catalog check")
    says = f"{first.table or 'The lake'}: {first.detail}{others}."
    return Verdict(False, says, {"count": len(problems), **metadata}, ERROR)


def _asset_key(table: Table) -> dg.AssetKey:
    return dg.AssetKey([table.database, table.name])


def _table_asset(table: Table) -> dg.AssetsDefinition:
    @dg.asset(
        key=_asset_key(table),
        description=table.description or f"The Parquet files under {table.location}.",
        group_name=table.database,
        kinds={_LAYERS.get(table.bucket or "", "silver"), "parquet"},
        tags=WRITES_TO_LAKE,
        metadata=table_metadata(table),
    )
    def declared_table(lake: LakeResource) -> dg.MaterializeResult:
        with lake.open() as opened:
            opened.catalog.declare([table])
            return dg.MaterializeResult(metadata={"partitions": opened.catalog.count(table)})

    return declared_table


def _table_checks(table: Table) -> dg.AssetChecksDefinition:
    @dg.multi_asset_check(
        name=f"check_{table.database}__{table.name}",
        specs=[
            dg.AssetCheckSpec(name, asset=_asset_key(table), description=description)
            for name, (description, _) in _CHECKS.items()
        ],
        can_subset=True,
    )
    def checks(
        context: dg.AssetCheckExecutionContext, lake: LakeResource
    ) -> Iterator[dg.AssetCheckResult]:
        with lake.open() as opened:
            verdicts = _verdicts(opened, table)
        yield from (verdicts[check].result(check) for check in context.selected_asset_check_keys)

    return checks


def _verdicts(lake: Lake, table: Table) -> dict[dg.AssetCheckKey, Verdict]:
    problems = check_table(lake, table)
    return {
        dg.AssetCheckKey(_asset_key(table), name): verdict_on(
            [problem for problem in problems if problem.kind in kinds]
        )
        for name, (_, kinds) in _CHECKS.items()
    }


def _finished_partitions_sensor(tables: Sequence[Table]) -> dg.SensorDefinition:
    folders = tuple(f"{FINISHED_FOLDER}/{table.location}/" for table in tables)

    @dg.sensor(
        job=_registration_job(tables),
        minimum_interval_seconds=15,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Watches _finished/, where a tool announces a partition that it has written.",
    )
    def finished_partitions(lake: LakeResource) -> dg.RunRequest | dg.SkipReason:
        with lake.open() as opened:
            flags = [f for f in opened.storage.list(FINISHED_FOLDER) if f.key.startswith(folders)]
        if not flags:
            return dg.SkipReason("No partition of a declared table is announced.")
        return dg.RunRequest(hashlib.sha256(repr(sorted(flags)).encode()).hexdigest()[:32])

    return finished_partitions


def _registration_job(tables: Sequence[Table]) -> dg.JobDefinition:
    @dg.op
    def adopt_announced(context: dg.OpExecutionContext, lake: LakeResource) -> None:
        with lake.open() as opened:
            refusals = [each for table in tables for each in _adopt(context, opened, table)]
        if refusals:
            raise dg.Failure("\n".join(refusals), allow_retries=False)

    @dg.job
    def register_finished_partitions() -> None:
        """Register the announced partitions, and check the tables that they belong to."""
        adopt_announced()

    return register_finished_partitions


def _adopt(context: dg.OpExecutionContext, lake: Lake, table: Table) -> list[str]:
    """Returns the refusals. A materialization clears the table's checks, so they are read again."""
    outcomes = list(adopt_finished(lake, table))
    for outcome in outcomes:
        if not isinstance(outcome, CatalogError):
            context.log_event(dg.AssetMaterialization(_asset_key(table), description=str(outcome)))
    if outcomes:
        for check, verdict in _verdicts(lake, table).items():
            verdict.report(context, check)
    return [str(outcome) for outcome in outcomes if isinstance(outcome, CatalogError)]
