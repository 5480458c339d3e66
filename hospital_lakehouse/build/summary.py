"""Sum up a file once its rows are written: its rejections, its findings and `hospital_file`."""

from contextlib import suppress
from operator import itemgetter
from pathlib import Path

import duckdb
import msgspec
import pyarrow as pa
from duckdb import DuckDBPyConnection

from catalog_layout.engine import parquet_sql
from hospital_lakehouse.build.modeler import Modeler
from hospital_lakehouse.intake.record import ArchivedFile
from hospital_lakehouse.models.declarations import models
from hospital_lakehouse.models.findings import LOCATIONS_KEPT, Finding, Inspection, finding_kinds
from hospital_lakehouse.readers.envelope import Envelope
from hospital_lakehouse.runs.catalog import Run
from hospital_lakehouse.runs.manifest import Fault, Rejections, Repair

SHOWN_CHARACTERS = 30

_FAULTS = f"""
SELECT model, contract, count(*),
    min((source_position, row_id, place, reason, field), {LOCATIONS_KEPT})
FROM rejection
WHERE row_id = caused_by
GROUP BY model, contract, field IS NULL
"""


def count_rejections(
    connection: DuckDBPyConnection, modeler: Modeler, inspection: Inspection
) -> Rejections:
    examples = []
    for model, contract, count, first in connection.execute(_FAULTS).fetchall():
        code = next(rule.reported_as for rule in models()[model].rules if rule.contract == contract)
        places = []
        for position, row_id, place, reason, field in first:
            places.append((position, place))
            order = (position, row_id, place, reason)
            examples.append((order, Fault(model, contract, place, reason, field)))
        inspection.note(code, places, count, f"{model}.{contract}")
    [(cells,)] = connection.execute("SELECT count(field) FROM rejection").fetchall()
    rejected, kept = modeler.rejected_rows, modeler.rows
    # An item too broken to have groups still counts as one.
    groups = max(rejected("stg_charge_group"), rejected("stg_charge_item"))
    groups += rejected("stg_modifier")
    return Rejections(
        rates=rejected("stg_payer_rate"),
        of_rates=rejected("stg_payer_rate") + kept("stg_payer_rate"),
        groups=groups,
        of_groups=groups + kept("stg_charge_group") + kept("stg_modifier"),
        cells=cells,
        repairs=[
            Repair(finding.locations[0], finding.message)
            for finding in inspection.findings("")
            if finding_kinds()[finding.code].repair
        ],
        examples=[fault for _, fault in sorted(examples, key=itemgetter(0))],
    )


def inspect_unended_row(
    connection: DuckDBPyConnection,
    row: tuple[int, str],
    earlier_raw_files: list[Path],
    inspection: Inspection,
) -> None:
    """A cut in the last cell turns 18000 into 180, and only the file before can show that."""
    (number, text), earlier = row, ""
    with suppress(duckdb.InvalidInputException):  # A damaged run vouches for nothing.
        rows = connection.sql(f"FROM {parquet_sql(earlier_raw_files)}")
        [(last,)] = rows.max("source_position").fetchall()
        [(earlier,)] = rows.filter(f"source_position = {last}").max("raw_text").fetchall()
    if text != earlier:
        ends = (
            f"it ends in {text[-SHOWN_CHARACTERS:]!r}, and that in {earlier[-SHOWN_CHARACTERS:]!r}"
        )
        inspection.note("last_row_may_be_cut", [(number, f"row {number}")], detail=ends)


def inspect_whole_file(
    connection: DuckDBPyConnection, envelope: Envelope, run: Run, inspection: Inspection
) -> list[Finding]:
    for code, field, detail in envelope.oddities(run.as_of):
        inspection.note(code, [(-1, field)], detail=detail)
    if run.date_doubt:
        inspection.note("date_in_doubt", [(-1, "last_updated_on")], detail=run.date_doubt)
    [(observations, formulas)] = connection.execute(
        "SELECT sum(observation_count), sum(observation_count) FILTER (rate_kind <> 'dollar') "
        "FROM mart_file_rate_profile"
    ).fetchall()
    everywhere = [(-1, "the whole file")]
    if not observations:
        unread = [*inspection.details("unknown_column"), *inspection.details("unknown_key")]
        hint = f"these were not understood: {', '.join(unread)}" if unread else ""
        inspection.note("no_payer_rates", everywhere, detail=hint)
    elif formulas:
        share = f"{formulas / observations:.1%} of {observations:,} stated representations"
        inspection.note("rates_not_in_dollars", everywhere, formulas, share)
    findings = inspection.findings(envelope.layout)
    _register(connection, "inspection", "file_finding", msgspec.to_builtins(findings))
    return findings


def describe_file(
    connection: DuckDBPyConnection,
    run: Run,
    archived: ArchivedFile,
    envelope: Envelope,
    encoding: str,
    modeler: Modeler,
    rejections: Rejections,
) -> None:
    is_packed = run.content_sha256 != run.source_file_id
    row = {
        **msgspec.structs.asdict(envelope),
        **msgspec.structs.asdict(run),
        "last_updated_on": envelope.last_updated_on,
        "encoding": encoding,
        "source_name": archived.name,
        "source_bytes": archived.size_bytes,
        "item_count": modeler.rows("stg_charge_item"),
        "charge_group_count": modeler.rows("stg_charge_group"),
        "payer_rate_count": modeler.rows("stg_payer_rate"),
        "rejected_group_count": rejections.groups,
        "rejected_rate_count": rejections.rates,
        "unpacked_sha256": run.content_sha256 if is_packed else None,
    }
    _register(connection, "file_summary", "hospital_file", [row])


def _register(
    connection: DuckDBPyConnection, name: str, model: str, rows: list[dict[str, object]]
) -> None:
    typed = ", ".join(f"NULL::{c.type} AS {c.name}" for c in models()[model].columns)
    schema = connection.sql(f"SELECT {typed}").to_arrow_table().schema
    columns = {field.name: [row[field.name] for row in rows] for field in schema}
    connection.register(name, pa.table(columns, schema))
