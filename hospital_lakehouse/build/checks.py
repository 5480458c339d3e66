"""Check one model's contracts, and count its findings, in a single scan of its rows."""

from collections.abc import Mapping, Sequence

import msgspec
from duckdb import DuckDBPyConnection

from hospital_lakehouse.errors import BrokenInvariantError
from hospital_lakehouse.models.contracts import Rule
from hospital_lakehouse.models.declarations import Model
from hospital_lakehouse.models.findings import LOCATIONS_KEPT, Inspection, finding_kinds

ROWS_SHOWN = 10


class Checked(msgspec.Struct, frozen=True):
    expected_rows: int
    broken: dict[Rule, int]
    """The publisher's rules that some rows break, and how many."""
    found: dict[str, int]


def check(connection: DuckDBPyConnection, model: Model, rules: Sequence[Rule]) -> Checked:
    """Raises if one of our own rules is broken."""
    kinds = finding_kinds().items()
    findings = {code: kind for code, kind in kinds if kind.model == model.name and kind.when}
    counts = [
        f"({model.expected_rows})",
        *(rule.breach_count for rule in rules),
        *(_count(model, kind.when) for kind in findings.values()),
    ]
    # count(*) makes it one row, even where every other count is a subquery.
    scan = f", count(*) FROM {model.name}" if rules or findings else ""
    [(expected, *counted)] = connection.execute(f"SELECT {', '.join(counts)}{scan}").fetchall()
    broken = {rule: count for rule, count in zip(rules, counted, strict=False) if count}
    for rule in broken:
        if not rule.field:
            raise invariant_error(connection, model, rule)
    found = zip(findings, counted[len(rules) :], strict=False)
    return Checked(expected or 0, broken, {code: count for code, count in found if count})


def _count(model: Model, condition: str) -> str:
    """A condition that looks at other rows is far cheaper as a filter, which becomes a join."""
    if "SELECT" in condition:
        return f"(SELECT count(*) FROM {model.name} WHERE {condition})"
    return f"count_if({condition})"


def invariant_error(
    connection: DuckDBPyConnection, model: Model, rule: Rule
) -> BrokenInvariantError:
    rows = connection.sql(rule.breaching_rows(model.name)).limit(ROWS_SHOWN).to_arrow_table()
    return BrokenInvariantError(model.name, rule.contract, rows.to_pylist())


def locate_findings(
    connection: DuckDBPyConnection,
    model: Model,
    found: Mapping[str, int],
    places: Mapping[str, str],
    inspection: Inspection,
) -> None:
    if not found:
        return
    [(start,)] = connection.execute(f"SELECT min(source_position) FROM {model.name}").fetchall()
    for code, occurrences in found.items():
        if inspection.has_places_before(code, start):
            inspection.note(code, [], occurrences)
            continue
        first = connection.execute(
            f"SELECT source_position, {places[model.ordinals[-1]]} FROM ("
            f"FROM {model.name} WHERE {finding_kinds()[code].when} "
            f"ORDER BY source_position, {', '.join(model.ordinals)} LIMIT {LOCATIONS_KEPT})"
        )
        inspection.note(code, first.fetchall(), occurrences)
