"""A publisher's checks as asset checks, each with the rows or findings behind its result."""

import json
import re
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager

import dagster as dg

from catalog_layout.defs.checks import ERROR, WARN, Verdict
from catalog_layout.defs.metadata import MAX_ROWS_SHOWN, Metadata, listing
from catalog_layout.errors import CatalogError
from catalog_layout.reader import Reader
from hospital_lakehouse.checks import Check, PublisherState, checks, refused_rows
from hospital_lakehouse.defs.keys import DOWNLOAD, LOAD_OP, PUBLISHERS, URL, model_key
from hospital_lakehouse.models.findings import Finding

OpenReader = Callable[[], AbstractContextManager[Reader]]

_POSITIONS = ("_ordinal", "_position")
_OFFENDING_ROWS = """
SELECT place, reason, contract, stated_json, count(*) OVER () AS total FROM hospital.rejected_row
WHERE publisher_id = ? AND model = ? AND row_id = caused_by
ORDER BY source_position, row_id LIMIT ?
"""


def check_specs() -> list[dg.AssetCheckSpec]:
    return [
        dg.AssetCheckSpec(
            check.name,
            asset=model_key(check.asset),
            description=check.description,
            partitions_def=PUBLISHERS,
            additional_deps=[DOWNLOAD] if model_key(check.asset) == URL else None,
        )
        for check in checks()
    ]


def verdicts(
    state: PublisherState,
    open_reader: OpenReader,
    selected: Collection[dg.AssetCheckKey] | None = None,
) -> dict[dg.AssetCheckKey, Verdict]:
    """Of every check, unless some are selected."""
    found = {}
    for check in checks():
        key = dg.AssetCheckKey(model_key(check.asset), check.name)
        if selected is None or key in selected:
            outcome, details = check.judge(state), _details(check, state, open_reader)
            severity = ERROR if outcome.is_error else WARN
            found[key] = Verdict(outcome.passed, with_run_config(outcome.says), details, severity)
    return found


def with_run_config(message: str) -> str:
    """A refusal advises an option, but the UI's editor of the run config opens empty."""
    if not (advised := re.search(r"--max-rejected ([\d.]+\d|\d)|--replace\b", message)):
        return message
    option = f"max_rejected: {advised[1]}" if advised[1] else "replace: true"
    return f"{message} The run config is: ops: {{{LOAD_OP}: {{config: {{{option}}}}}}}"


def _details(check: Check, state: PublisherState, open_reader: OpenReader) -> Metadata:
    if check.name == "download_succeeded":
        return {"url": state.url.url} if state.url else {}
    if check.name == "file_accepted":
        rows = _refused_rows(state, state.refusal.rows if state.refusal else [])
        file = state.record.offered
        return {"file": file.name, "source_file_id": file.source_file_id, **rows} if file else rows
    if check.name == "contracts":
        return _contract_details(state, check.asset, open_reader)
    if check.asset == "file_finding" and state.manifest:
        found = [each for each in state.manifest.inspection if each.dimension == check.name]
        see = f"civiclake hospital findings {state.publisher_id}"
        return listing("findings", list(map(_finding_record, found)), see)
    return {}


def _contract_details(state: PublisherState, model: str, open_reader: OpenReader) -> Metadata:
    if rows := refused_rows(state, model):
        return _refused_rows(state, rows)
    if not (metrics := state.manifest.models.get(model) if state.manifest else None):
        return {}
    counts: Metadata = {"rows_published": metrics.rows, "rows_set_aside": metrics.rejected_rows}
    if any(metrics.breaches.values()):
        counts |= _offending_rows(state, model, open_reader)
    return counts


def _refused_rows(state: PublisherState, rows: list[dict[str, str]]) -> Metadata:
    if not rows:
        return {}
    see = f"load the file with a higher max_rejected, then: {_rejected_rows_command(state)}"
    note = f"Only the first few of each contract are kept. To list them all, {see}"
    return {"offending_rows_left_out": note, **listing("offending_rows", rows, see)}


def _rejected_rows_command(state: PublisherState) -> str:
    query = f"SELECT * FROM hospital.rejected_row WHERE publisher_id = '{state.publisher_id}'"
    return f'civiclake sql "{query}"'


def _offending_rows(state: PublisherState, model: str, open_reader: OpenReader) -> Metadata:
    parameters = [state.publisher_id, model, MAX_ROWS_SHOWN]
    try:
        with open_reader() as reader:
            rows = reader.query(_OFFENDING_ROWS, parameters).fetchall()
    except CatalogError as error:
        return {"offending_rows": f"They cannot be read: {error}"}
    records = [
        {"place": place, "reason": reason, "contract": contract, "stated": _fields(stated)}
        for place, reason, contract, stated, _ in rows
    ]
    total = rows[0][-1] if rows else 0
    return listing("offending_rows", records, _rejected_rows_command(state), total)


def _fields(stated_json: str) -> list[str]:
    stated = json.loads(stated_json).items()
    return [f"{name}: {cell}" for name, cell in stated if not name.endswith(_POSITIONS)]


def _finding_record(finding: Finding) -> dict[str, object]:
    shown = ("code", "severity", "occurrences", "message", "locations", "citations")
    record = {name: getattr(finding, name) for name in shown}
    if finding.locations and (others := finding.occurrences - len(finding.locations)) > 0:
        record["locations"] = [*finding.locations, f"and {others:,} more"]
    return record
