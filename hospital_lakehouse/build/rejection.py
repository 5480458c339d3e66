"""Move the rows that a publisher got wrong, with their descendants, out of a batch's tables."""

from collections.abc import Mapping, Sequence

from duckdb import DuckDBPyConnection

from hospital_lakehouse.models.contracts import Rule
from hospital_lakehouse.models.declarations import Model, models

# A model's faults are first gathered in `fault`, under the key of the row that each condemns.
_GATHER = """
INSERT INTO fault
SELECT {condemned}, {key}, {rank}, $contract, {reason}
FROM ({breaching}) AS typed JOIN {stated} AS stated USING ({ordinals})
"""
# A row goes for its own first fault, or else for the nearest condemned ancestor's.
_SET_ASIDE = """
INSERT INTO rejection BY NAME
SELECT
    $model AS model, {key} AS row_id, {ordinal} AS ordinal, source_position, place,
    contract, reason, caused_by, stated_json
FROM (SELECT *, {place} AS place, unnest([{keys}]) AS condemned FROM {model})
JOIN fault USING (condemned)
JOIN (SELECT {ordinals}, json_merge_patch('{{}}', to_json(stated))::VARCHAR AS stated_json
      FROM (FROM {stated} SEMI JOIN ({doomed}) USING ({ordinals})) AS stated) USING ({ordinals})
QUALIFY row_number() OVER (
    PARTITION BY {key} ORDER BY caused_by <> {key}, length(condemned) DESC, rank, caused_by) = 1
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
    """Returns how many rows were lost by each model that could lose any."""
    connection.execute(
        "CREATE OR REPLACE TEMP TABLE fault "
        "(condemned VARCHAR, caused_by VARCHAR, rank INTEGER, contract VARCHAR, reason VARCHAR)"
    )
    for model, rule in broken:
        _gather(connection, model, rule)
    condemned = {_condemned(model) for model, _ in broken}
    touched = [model for model in staging if condemned.intersection(model.lineage)]
    return {model: _set_aside(connection, model, places) for model in touched}


def _condemned(faulty: Model) -> Model:
    return faulty.lineage[-2] if faulty.header.get("fault_rejects_parent") else faulty


def _gather(connection: DuckDBPyConnection, model: Model, rule: Rule) -> None:
    value = f"stated.{rule.field}"
    reason = f"""$says || coalesce(', and is "' || left({value}, 100) || '"', ', and is missing')"""
    parameters = {"contract": rule.contract, "says": f"{rule.field} {rule.says}"}
    if rule.field == "malformed":
        reason, parameters = value, {"contract": rule.contract}
    query = _GATHER.format(
        condemned=_condemned(model).key,
        key=model.key,
        rank=model.rules.index(rule),
        reason=reason,
        breaching=rule.breaching_rows(model.name),
        stated=model.stated,
        ordinals=", ".join(model.ordinals),
    )
    connection.execute(query, parameters)


def _set_aside(connection: DuckDBPyConnection, model: Model, places: Mapping[str, str]) -> int:
    keys = [ancestor.key for ancestor in model.lineage]
    is_doomed = " OR ".join(f"{key} IN (SELECT condemned FROM fault)" for key in keys)
    query = _SET_ASIDE.format(
        model=model.name,
        key=model.key,
        keys=", ".join(keys),
        ordinal=model.ordinals[-1],
        ordinals=", ".join(model.ordinals),
        place=places[model.ordinals[-1]],
        stated=model.stated or model.name,
        doomed=f"FROM {model.name} WHERE {is_doomed}",
    )
    [(count,)] = connection.execute(query, {"model": model.name}).fetchall()
    connection.execute(f"DELETE FROM {model.name} WHERE {is_doomed}")
    return count
