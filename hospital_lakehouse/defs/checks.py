"""Contracts and findings as asset checks. They are grouped, as each check costs a run time."""

import json
from functools import partial

from catalog_layout.defs.metadata import records_table
from catalog_layout.lake import Lake
from hospital_lakehouse.defs.answers import RATES_KEPT
from hospital_lakehouse.defs.keys import SOURCE_FILE, model_key
from hospital_lakehouse.defs.run_details import Check, RunCheck, Verdict
from hospital_lakehouse.models.declarations import Model, models
from hospital_lakehouse.models.findings import finding_kinds
from hospital_lakehouse.runs.manifest import Manifest

CONTRACTS = "contracts"
ROWS_SHOWN = 25
_POSITIONS = ("_ordinal", "_position")
_OFFENDING_ROWS = """
SELECT place, reason, contract, stated_json FROM {rejected_row}
WHERE model = ? AND row_id = caused_by ORDER BY source_position, row_id LIMIT ?
"""

FILE_ACCEPTED = Check(
    SOURCE_FILE, "file_accepted", "Fails if the file is refused, which publishes nothing."
)
FILE_IS_CURRENT = Check(
    SOURCE_FILE,
    "file_is_current",
    "Warns if the models show another of the publisher's files than the one last offered.",
)


def run_checks() -> list[RunCheck]:
    """The checks of a publisher's current run."""
    dimensions = sorted({kind.dimension for kind in finding_kinds().values()})
    return [
        *map(_contracts_check, models().values()),
        *map(_findings_check, dimensions),
        RATES_KEPT,
    ]


def _contracts_check(model: Model) -> RunCheck:
    promises = "\n".join(f"- `{name}`: {says}" for name, says in model.contracts.items())
    description = f"Warns if rows were set aside to keep these contracts.\n\n{promises}"
    return RunCheck(model_key(model.name), CONTRACTS, description, partial(_judge_contracts, model))


def _findings_check(dimension: str) -> RunCheck:
    description = f"Warns of findings about the file's {dimension}, unless they only inform."
    judge = partial(_judge_findings, dimension)
    return RunCheck(model_key("file_finding"), dimension, description, judge)


def _judge_contracts(model: Model, lake: Lake, manifest: Manifest) -> Verdict:
    metrics = manifest.models[model.name]
    broken = {contract: count for contract, count in metrics.breaches.items() if count}
    counts = {"rows_published": metrics.rows, "rows_set_aside": metrics.rejected_rows}
    if not broken:
        return Verdict(True, f"All {len(model.contracts)} contracts hold.", counts)
    rows = _offending_rows(lake, manifest, model)
    tally = ", ".join(f"{contract} ({count:,})" for contract, count in broken.items())
    return Verdict(
        False,
        f"Rows that break {tally} were set aside in hospital.rejected_row.",
        {**counts, "offending_rows": records_table(rows)},
    )


def _offending_rows(lake: Lake, manifest: Manifest, model: Model) -> list[dict[str, object]]:
    # A run that reuses a clean file never needs DuckDB.
    from catalog_layout.engine import connect, parquet_sql

    with lake.scratch() as scratch, connect(scratch) as connection:
        path = lake.storage.local_path(manifest.artifacts["rejected_row"].path, scratch)
        query = _OFFENDING_ROWS.format(rejected_row=parquet_sql([path]))
        rows = connection.execute(query, [model.name, ROWS_SHOWN]).fetchall()
    return [
        {"place": place, "reason": reason, "contract": contract, "stated": _fields(stated)}
        for place, reason, contract, stated in rows
    ]


def _fields(stated_json: str) -> list[str]:
    stated = json.loads(stated_json).items()
    return [f"{name}: {cell}" for name, cell in stated if not name.endswith(_POSITIONS)]


def _judge_findings(dimension: str, _: Lake, manifest: Manifest) -> Verdict:
    found = [finding for finding in manifest.inspection if finding.dimension == dimension]
    serious = [f"{f.code} ({f.occurrences:,})" for f in found if f.severity != "info"]
    shown = ("code", "severity", "occurrences", "message", "locations", "citations")
    records = [{name: getattr(finding, name) for name in shown} for finding in found]
    return Verdict(
        not serious,
        f"Found {', '.join(serious)}." if serious else "No error or warning.",
        {"findings": records_table(records)} if found else {},
    )
