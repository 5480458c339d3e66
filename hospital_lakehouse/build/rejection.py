"""Move what a publisher got wrong out of a batch's tables, and into `rejection`.

A bad cell goes alone where its contract allows. Otherwise its row goes, with its descendants.
"""

from collections.abc import Mapping, Sequence

from duckdb import DuckDBPyConnection

from hospital_lakehouse.models.contracts import Rule
from hospital_lakehouse.models.declarations import Model, models

# Faults are first gathered in `fault`, under the key of the row that has each.
_GATHER = """
INSERT INTO fault
SELECT {key}, {rank}, $contract, {reason}, CASE WHEN is_alone THEN $field END
FROM (SELECT *, {alone_if} AS is_alone FROM ({breaching})) AS typed
JOIN {stated} AS stated USING ({ordinals})
"""
# A row is rejected for its own first fault, or else for that of its nearest faulty ancestor.
_ROWS = """
SELECT *
FROM (SELECT *, unnest([{keys}]) AS caused_by FROM {model})
JOIN (FROM fault WHERE field IS NULL) USING (caused_by)
QUALIFY row_number() OVER (PARTITION BY {key} ORDER BY length(caused_by) DESC, rank) = 1
"""
_CELLS = "FROM {model} JOIN fault ON caused_by = {key}"
_RECORD = """
INSERT INTO rejection BY NAME
WITH rejected AS MATERIALIZED ({rejected})
SELECT
    $model AS model, {key} AS row_id, {ordinal} AS ordinal, source_position, {place} AS place,
    field, contract, reason, caused_by, stated_json
FROM rejected
JOIN (SELECT {ordinals}, json_merge_patch('{{}}', to_json(stated))::VARCHAR AS stated_json
      FROM (FROM {stated} SEMI JOIN rejected USING ({ordinals})) AS stated) USING ({ordinals})
"""


def create_rejection_table(connection: DuckDBPyConnection) -> None:
    columns = ", ".join(map(str, models()["rejected_row"].columns))
    connection.execute(f"CREATE TABLE rejection ({columns})")


def reject(
    connection: DuckDBPyConnection,
    staging: Sequence[Model],
    broken: Sequence[tuple[Model, Rule]],
    places: Mapping[str, str],
) -> dict[Model, int]:
    """Returns how many rows were lost by each model that was changed."""
    connection.execute(
        "CREATE OR REPLACE TEMP TABLE fault "
        "(caused_by VARCHAR, rank INTEGER, contract VARCHAR, reason VARCHAR, field VARCHAR)"
    )
    for model, rule in broken:
        _gather(connection, model, rule)
    faulty = {model for model, _ in broken}
    touched = [model for model in staging if faulty.intersection(model.lineage)]
    lost = {model: _set_rows_aside(connection, model, places) for model in touched}
    for model in faulty:
        fields = {rule.field for owner, rule in broken if owner is model and rule.alone_if}
        _set_cells_aside(connection, model, fields, places)
    return lost


def _gather(connection: DuckDBPyConnection, model: Model, rule: Rule) -> None:
    value = f"stated.{rule.field}"
    reason = f"""$says || coalesce(', and is "' || left({value}, 100) || '"', ', and is missing')"""
    parameters = {"contract": rule.contract, "field": rule.field}
    if rule.field == "malformed":
        reason = "typed.malformed"
    else:
        parameters["says"] = f"{rule.field} {rule.says}"
    query = _GATHER.format(
        key=model.key,
        rank=model.rules.index(rule),
        reason=reason,
        alone_if=rule.alone_if or "false",
        breaching=rule.breaching_rows(model.name),
        stated=model.stated,
        ordinals=", ".join(model.ordinals),
    )
    connection.execute(query, parameters)


def _set_rows_aside(connection: DuckDBPyConnection, model: Model, places: Mapping[str, str]) -> int:
    keys = [ancestor.key for ancestor in model.lineage]
    faulty_rows = "SELECT caused_by FROM fault WHERE field IS NULL"
    is_rejected = " OR ".join(f"{key} IN ({faulty_rows})" for key in keys)
    rows = _ROWS.format(model=model.name, key=model.key, keys=", ".join(keys))
    count = _record(connection, model, rows, places)
    if count:
        connection.execute(f"DELETE FROM {model.name} WHERE {is_rejected}")
    return count


def _set_cells_aside(
    connection: DuckDBPyConnection, model: Model, fields: set[str], places: Mapping[str, str]
) -> None:
    """Record the bad cells of the rows that were kept, and set them to NULL."""
    cells = _CELLS.format(model=model.name, key=model.key)
    if fields and _record(connection, model, cells, places):
        for field in fields:
            rows = f"SELECT caused_by FROM fault WHERE field = '{field}'"
            connection.execute(
                f"UPDATE {model.name} SET {field} = NULL WHERE {model.key} IN ({rows})"
            )


def _record(
    connection: DuckDBPyConnection, model: Model, rejected: str, places: Mapping[str, str]
) -> int:
    query = _RECORD.format(
        rejected=rejected,
        key=model.key,
        ordinal=model.ordinals[-1],
        ordinals=", ".join(model.ordinals),
        place=places[model.ordinals[-1]],
        stated=model.stated or model.name,
    )
    [(count,)] = connection.execute(query, {"model": model.name}).fetchall()
    return count
