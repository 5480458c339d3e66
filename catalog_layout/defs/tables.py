"""An asset for each declared table, and its checks."""

from collections.abc import Iterator, Sequence

import dagster as dg

from catalog_layout.commits.check import Kind, Problem, check_ledger
from catalog_layout.commits.ledgers import Ledger
from catalog_layout.defs.metadata import table_of
from catalog_layout.defs.resources import LakeResource
from catalog_layout.schema.tables import Table

_CHECKS = {
    "files_are_registered": Kind.FILES_WITHOUT_PARTITION,
    "partitions_have_files": Kind.PARTITION_WITHOUT_FILES,
    "schema_is_as_declared": Kind.SCHEMA_DRIFT,
}


def asset_key(table: Table) -> dg.AssetKey:
    return dg.AssetKey([table.database, table.name])


def table_asset(table: Table) -> dg.AssetsDefinition:
    columns = [dg.TableColumn(c.name, c.type, c.description or None) for c in table.all_columns]

    @dg.asset(
        key=asset_key(table),
        description=table.description or f"The Parquet files under {table.location}.",
        group_name=table.database,
        kinds={"parquet"},
        metadata={
            "dagster/table_name": str(table),
            "dagster/column_schema": dg.TableSchema(columns),
        },
    )
    def declared_table(lake: dg.ResourceParam[LakeResource]) -> dg.MaterializeResult:
        with lake.open() as opened:
            opened.catalog.declare([table])
            return dg.MaterializeResult(metadata={"partitions": opened.catalog.count(table)})

    return declared_table


def table_checks(table: Table) -> dg.AssetChecksDefinition:
    @dg.multi_asset_check(
        name=f"check_{table.database}__{table.name}",
        specs=[
            dg.AssetCheckSpec(name, asset=asset_key(table), description=f"Looks for: {kind}.")
            for name, kind in _CHECKS.items()
        ],
        can_subset=True,
    )
    def checks(
        context: dg.AssetCheckExecutionContext, lake: dg.ResourceParam[LakeResource]
    ) -> Iterator[dg.AssetCheckResult]:
        with lake.open() as opened:
            problems = check_ledger(opened, Ledger([table]))
        for key in context.selected_asset_check_keys:
            yield check_result([p for p in problems if p.kind is _CHECKS[key.name]], key.name)

    return checks


def check_result(problems: Sequence[Problem], name: str) -> dg.AssetCheckResult:
    if not problems:
        return dg.AssetCheckResult(passed=True, check_name=name)
    rows = [(problem.kind.value, problem.table, problem.detail) for problem in problems]
    return dg.AssetCheckResult(
        passed=False,
        check_name=name,
        description=", ".join(sorted({problem.kind for problem in problems})),
        metadata={"count": len(problems), "problems": table_of(("kind", "table", "detail"), rows)},
    )
