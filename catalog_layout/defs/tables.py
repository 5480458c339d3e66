"""An asset for each declared table, its checks, and registering the partitions it is sent."""

import time
from collections.abc import Iterator, Sequence

import dagster as dg

from catalog_layout.adoption import adopt_finished, announcements
from catalog_layout.commits.check import Mismatch, Problem, check_table
from catalog_layout.commits.journal import entry_keys, settled_partitions
from catalog_layout.defs.checks import ERROR, Verdict
from catalog_layout.defs.history import runs_under_way, unreported
from catalog_layout.defs.metadata import listing, table_metadata
from catalog_layout.defs.replay import Resources, StoredState, Subject
from catalog_layout.defs.resources import WRITES_TO_LAKE, LakeResource
from catalog_layout.errors import CatalogError
from catalog_layout.lake import Lake
from catalog_layout.schema.partitions import Partition
from catalog_layout.schema.tables import Table
from catalog_layout.storage.versioned import json_digest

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
RETRY_SECONDS = 600
_LAYERS = {"input-raw": "bronze", "result-raw": "bronze", "result-clean": "gold"}


def table_definitions(tables: Sequence[Table]) -> dg.Definitions:
    return dg.Definitions(
        assets=list(map(_table_asset, tables)),
        asset_checks=list(map(_table_checks, tables)),
        sensors=[_finished_partitions_sensor(tables)] if tables else [],
    )


def table_state(tables: Sequence[Table]) -> Subject:
    """What `catalog write`, `register`, `drop` and `rebuild` have done to the declared tables."""
    by_name = {str(table): table for table in tables}

    def revisions(resources: Resources) -> dict[str, str]:
        if not tables:
            return {}
        with resources.lake.open() as lake:
            return {name: _revision(lake, table) for name, table in by_name.items()}

    def state(resources: Resources, name: str) -> StoredState:
        if not (table := by_name.get(name)):  # Its declaration has gone since the sensor looked.
            return StoredState()
        with resources.lake.open() as lake:
            verdicts = _verdicts(lake, table)
            if not lake.catalog.count(table):
                return StoredState(verdicts=verdicts, emptied=[_asset_key(table)])
            return StoredState([_materialized(lake, table)], verdicts)

    return Subject("tables", revisions, state)


def verdict_on(problems: Sequence[Problem]) -> Verdict:
    if not problems:
        return Verdict(True, "No problem was found.", {"count": 0}, ERROR)
    first, records = problems[0], [problem._asdict() for problem in problems]
    others = f", and {len(problems) - 1:,} more" if problems[1:] else ""
    metadata = listing("problems", records, see="civiclake catalog check")
    says = f"{first.table or 'The lake'}: {first.detail}{others}."
    return Verdict(False, says, {"count": len(problems), **metadata}, ERROR)


def _asset_key(table: Table) -> dg.AssetKey:
    return dg.AssetKey([table.database, table.name])


def _revision(lake: Lake, table: Table) -> str:
    """The checks also depend on the declaration, and on a write that was interrupted."""
    cataloged = lake.catalog.find_table(table.database, table.name)
    rows = _data_version(lake.catalog.partitions(table))
    return json_digest([table, cataloged, rows, entry_keys(lake, table.location)[-1:]])


def _data_version(partitions: Sequence[Partition]) -> str:
    return json_digest([(each.location, each.parameters) for each in partitions])[:16]


def _materialized(lake: Lake, table: Table) -> dg.MaterializeResult:
    partitions = settled_partitions(lake, table)
    last_first = [each.named_values | {"stored in": each.location} for each in reversed(partitions)]
    shown = listing("last_partitions", last_first, see=f"civiclake catalog list {table}")
    return dg.MaterializeResult(
        asset_key=_asset_key(table),
        metadata={"partitions": len(partitions), **shown},
        data_version=dg.DataVersion(_data_version(partitions)),
    )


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
            return _materialized(opened, table)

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
    job = _registration_job(tables)

    @dg.sensor(
        job=job,
        minimum_interval_seconds=15,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Watches _finished/, where a tool announces a partition that it has written.",
    )
    def finished_partitions(
        context: dg.SensorEvaluationContext, lake: LakeResource
    ) -> dg.RunRequest | dg.SkipReason:
        with lake.open() as opened:
            flags = [flag for table in tables for flag in announcements(opened, table)]
        if not flags:
            return dg.SkipReason("No partition of a declared table is announced.")
        if runs_under_way(context.instance, job.name):
            return dg.SkipReason("Partitions are being registered.")
        # An announcement outlasts its run only if that crashed, and is then tried again later.
        return dg.RunRequest(json_digest([flags, time.time() // RETRY_SECONDS])[:32])

    return finished_partitions


def _registration_job(tables: Sequence[Table]) -> dg.JobDefinition:
    @dg.op
    def adopt_announced(context: dg.OpExecutionContext, lake: LakeResource) -> None:
        with lake.open() as opened:
            refusals = [each for table in tables for each in _adopt(context, opened, table)]
        if refusals:
            raise dg.Failure("\n".join(dict.fromkeys(refusals)), allow_retries=False)

    @dg.job
    def register_finished_partitions() -> None:
        """Register the announced partitions, and check the tables that they belong to."""
        adopt_announced()

    return register_finished_partitions


def _adopt(context: dg.OpExecutionContext, lake: Lake, table: Table) -> list[str]:
    """Returns the refusals. A materialization clears the table's checks, so they are read again."""
    outcomes = adopt_finished(lake, table)
    if written := [each for each in outcomes if not isinstance(each, CatalogError)]:
        context.log.info("\n".join(map(str, written)))
        for event in unreported(context.instance, _materialized(lake, table)):
            context.log_event(event)
    if outcomes:
        for check, verdict in _verdicts(lake, table).items():
            verdict.report(context, check)
    return [str(outcome) for outcome in outcomes if isinstance(outcome, CatalogError)]
