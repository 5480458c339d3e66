"""A single-sample report: a consumer that finds its tables exactly, and binds its parameter."""

from pathlib import Path

import dagster as dg
from dagster_duckdb import DuckDBResource

from catalog_layout.defs.resources import LakeResource
from catalog_layout.schema import names

TRIBUTARY = "seqauto"
INPUTS = {
    "meta": ("input-clean", "meta"),
    "manifest": ("input-clean", "manifest"),
    "software_versions": ("result-clean", "software_versions"),
    "sourmash": ("result-clean", "sourmash-gtdb-rs207-k31"),
    "amrfinderplus": ("result-clean", "amrfinderplus"),
    "stoplight": ("result-clean", "caerbannog_stoplight"),
}
DATABASE = names.database_name(TRIBUTARY)


class Sample(dg.Config):
    sample_id: str = "S-001"


@dg.asset(
    key=[TRIBUTARY, "single_sample_report"],
    deps=[dg.AssetKey([DATABASE, names.table_name(*place)]) for place in INPUTS.values()],
    group_name=DATABASE,
    kinds={"gold", "duckdb"},
)
def single_sample_report(
    config: Sample, lake: LakeResource, duckdb: DuckDBResource
) -> dg.MaterializeResult:
    """One sample's sequencing runs, species, resistance genes, screening results and software."""
    with lake.open() as opened:
        tables = {role: opened.catalog.table(TRIBUTARY, *place) for role, place in INPUTS.items()}
    query = Path(__file__).with_name("report.sql").read_text().format_map(tables)
    with lake.reader(duckdb) as reader:
        rows = reader.frame(query, {"sample_id": config.sample_id}).to_dicts()
    facts = rows[0] if rows else {"result": f"Sample {config.sample_id} has no rows in any table."}
    shown = {name: "no rows" if fact is None else str(fact) for name, fact in facts.items()}
    return dg.MaterializeResult(metadata={"sample_id": config.sample_id, **shown})
