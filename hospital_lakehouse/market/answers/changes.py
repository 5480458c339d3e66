"""What changed between two files of a publisher."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import msgspec
from duckdb import DuckDBPyRelation

from catalog_layout.engine import list_literal
from catalog_layout.lake import Lake
from catalog_layout.query.scans import PathsSql
from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.market.plans.classify import PlanRules
from hospital_lakehouse.market.tables.declarations import Inputs, chain, tables
from hospital_lakehouse.market.tables.workspace import (
    ResultRow,
    Workspace,
    model_inputs,
    open_workspace,
    rows_sql,
)
from hospital_lakehouse.runs.catalog import Run, history, registered_runs

# Files are compared about this many rows at a time, so that memory does not grow with them.
PART_ROWS = 500_000

_PLAN_LABEL = dict.fromkeys(("payer_name", "plan_name", "payer", "plan_class"), "VARCHAR")
_LARGEST_FIRST = "abs(ln(new_amount / old_amount)) DESC NULLS LAST, COLUMNS(*)"


class PriceChanges(msgspec.Struct, frozen=True):
    old: Run
    new: Run
    _workspace: Workspace
    _inputs: Inputs

    def summary(self) -> list[ResultRow]:
        """For each kind of rate and of change: how many, and their median change in percent."""
        return self._workspace.records("FROM change_summary", self._inputs)

    def renamed(self) -> list[ResultRow]:
        """The payers and plans whose rates were matched under a new name."""
        return self._workspace.records(
            "SELECT old.payer_name AS old_payer_name, old.plan_name AS old_plan_name, "
            "new.payer_name, new.plan_name "
            "FROM matched_plan AS old JOIN matched_plan AS new USING (plan_key) "
            "WHERE old.in_one_file AND new.in_new AND NOT old.in_new ORDER BY ALL",
            self._inputs,
        )

    def largest(self, kinds: Sequence[str], limit: int | None) -> DuckDBPyRelation:
        """Rows of `rate_change`, the largest changes first. There may be millions."""
        query = (
            f"FROM ({tables()['rate_change'].query}) WHERE change IN {list_literal(kinds)} "
            f"ORDER BY {_LARGEST_FIRST} LIMIT {'ALL' if limit is None else limit}"
        )
        return self._workspace.connection.sql(chain(query, self._inputs))


@contextmanager
def open_changes(
    lake: Lake, rules: PlanRules, publisher_id: str, old: str | None = None, new: str | None = None
) -> Iterator[PriceChanges]:
    """Name a file by its month, its date, or the start of its SHA-256 or run id.

    By default the new file is the current one, and the old file the one before the new.
    """
    files = history(registered_runs(lake.catalog, [publisher_id]))
    if not files:
        raise HospitalError(f"No file has been loaded for {publisher_id}.")
    after = _named(files, new) if new else files[-1]
    if not old and after == files[0]:
        raise HospitalError(f"{publisher_id} has no file before {label(after)} to compare it with.")
    before = _named(files, old) if old else files[files.index(after) - 1]
    if before == after:
        raise HospitalError(f"{label(after)} is named twice. The files are {_listed(files)}.")
    with lake.reading(), open_workspace(lake) as workspace:
        inputs = dict(change_inputs(workspace, rules, [(before, after)], workspace.paths))
        inputs["matched_plan"] = workspace.keep("FROM matched_plan", inputs)
        inputs["rate_change"] = workspace.keep("FROM rate_change", _parts(workspace, inputs))
        yield PriceChanges(before, after, workspace, inputs)


def change_inputs(
    workspace: Workspace, rules: PlanRules, pairs: Sequence[tuple[Run, Run]], paths_sql: PathsSql
) -> Inputs:
    """What `rate_change` reads, to compare the older file of each pair with the newer."""
    runs = [run for pair in pairs for run in pair]
    sides = [
        {"run_id": run.run_id, "is_new": run == new} for old, new in pairs for run in (old, new)
    ]
    files = {"compared_file": rows_sql(sides, {"run_id": "VARCHAR", "is_new": "BOOLEAN"})}
    plans = []
    if pairs:  # Otherwise DuckDB need not be opened.
        names = "SELECT DISTINCT payer_name, plan_name FROM compared_plan WHERE in_one_file"
        plans = workspace.records(names, {**model_inputs(runs, workspace.paths), **files})
    for plan in plans:
        plan |= rules.classify(plan["payer_name"], plan["plan_name"])._asdict()
    return {**model_inputs(runs, paths_sql), **files, "plan_label": rows_sql(plans, _PLAN_LABEL)}


def _parts(workspace: Workspace, inputs: Inputs) -> Iterator[Inputs]:
    """Divide the charges and rates by their codes. They are sorted, so a part is read by itself."""
    sizes = "SELECT sum(payer_rate_count + charge_group_count) FROM hospital_file"
    count = workspace.values(sizes, inputs)[0] // PART_ROWS + 1
    if count == 1:
        yield inputs
        return
    charges = workspace.keep(
        f"SELECT *, hash(codes) % {count} AS part FROM compared_charge ORDER BY part", inputs
    )
    rates = workspace.keep(
        "SELECT compared_rate.*, part FROM compared_rate JOIN charges USING (charge_group_id) "
        "ORDER BY part",
        {**inputs, "charges": charges},
    )
    for part in range(count):
        of_part = {"compared_charge": charges, "compared_rate": rates}
        yield {**inputs, **{name: f"{rows} WHERE part = {part}" for name, rows in of_part.items()}}
    workspace.release(charges)
    workspace.release(rates)


def label(run: Run) -> str:
    return f"{run.effective_date} ({run.source_file_id[:8]})"


def _named(files: Sequence[Run], name: str) -> Run:
    # A bare year could also begin a digest.
    is_date = re.fullmatch(r"\d{4}(-\d\d){0,2}", name)
    found = [
        run
        for run in files
        if any(
            text.startswith(name.lower())
            for text in ([str(run.effective_date)] if is_date else [run.source_file_id, run.run_id])
        )
    ]
    if len(found) != 1:
        raise HospitalError(
            f"{name!r} names {len(found)} files of {files[0].publisher_id}. Give the date or the "
            f"digest of one of {_listed(files)}."
        )
    return found[0]


def _listed(files: Sequence[Run]) -> str:
    return ", ".join(map(label, files))
