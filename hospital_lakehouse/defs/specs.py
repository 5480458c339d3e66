"""The assets of a load, with their edges and schemas, derived from the models' declarations."""

import dagster as dg

from catalog_layout.defs.resources import WRITES_TO_LAKE
from hospital_lakehouse.defs.keys import (
    DOWNLOAD,
    GROUP,
    PUBLISHERS,
    REGISTRATION,
    SOURCE_FILE,
    model_key,
)
from hospital_lakehouse.models.declarations import Model, models


def asset_specs() -> list[dg.AssetSpec]:
    """Each after all that it depends on."""
    source = dg.AssetSpec(
        SOURCE_FILE,
        description="One archived copy of each price file that a publisher supplies, by SHA-256.",
        deps=[DOWNLOAD],
        kinds={"json", "csv"},
    )
    specs = [source, *map(_model_spec, models().values())]
    upstream = {dependency.asset_key for spec in specs for dependency in spec.deps}
    registration = dg.AssetSpec(
        REGISTRATION,
        description=(
            "One catalog partition per model and run, all committed together. Only then do "
            "`hospital.*` and `hospital_history.*` show the run."
        ),
        deps=[spec.key for spec in specs if spec.key not in upstream],
        tags=WRITES_TO_LAKE,
    )
    return [
        spec.replace_attributes(group_name=GROUP, partitions_def=PUBLISHERS, skippable=True)
        for spec in [*specs, registration]
    ]


def _model_spec(model: Model) -> dg.AssetSpec:
    columns = [
        dg.TableColumn(column.name, column.type, column.description)
        for column in model.table.all_columns
    ]
    return dg.AssetSpec(
        model_key(model.name),
        description=model.grain,
        deps=[model_key(name) for name in _made_from(model)] or [SOURCE_FILE],
        kinds={"duckdb", "parquet"},
        tags={"layer": model.layer},
        metadata={
            "dagster/table_name": f"hospital.{model.name}",
            "dagster/column_schema": dg.TableSchema(columns),
            "catalog_table": str(model.table),
            "sql": dg.MetadataValue.md(f"```sql\n{model.sql}\n```"),
        },
    )


def _made_from(model: Model) -> set[str]:
    """What its SQL reads and its parent. Three models are instead gathered while others build."""
    if model.name == "rejected_row":
        return {other.name for other in models().values() if other.layer == "staging"}
    if model.name == "hospital_file":
        return {"stg_charge_item", "stg_charge_group", "stg_payer_rate", "rejected_row"}
    if model.name == "file_finding":
        return {*model.inputs, "rejected_row"}
    return {*model.inputs, *([model.parent.name] if model.parent else [])}
