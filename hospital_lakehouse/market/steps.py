"""The market's SQL is a chain of steps, one file each, that read one another by name.

The views, the commands and the mart all put their queries together here.
"""

import hashlib
import re
from collections.abc import Callable, Collection, Mapping
from functools import cache
from pathlib import Path

FOLDER = Path(__file__).parent / "sql"
MODELS = (
    *("stg_charge_item", "stg_charge_code", "stg_charge_group", "stg_payer_rate"),
    *("int_rate_observation", "hospital_file"),
)

_INPUT = re.compile(r"\b(?:FROM|JOIN) (\w+)\b(?![.(])")


def chain(
    sql: str,
    model_sql: Callable[[str], str] = str,
    given: Mapping[str, str] | None = None,
    existing: Collection[str] = (),
) -> str:
    """`sql` as a whole query, after all the steps that it reads.

    Args:
        model_sql: gives the query that reads one of the `MODELS`.
        given: queries that stand in for steps. They read no other step.
        existing: steps that are tables already.
    """
    needed: dict[str, str] = {}

    def add_inputs(query: str) -> None:
        for name in _INPUT.findall(query):
            if name in needed or name in existing:
                continue
            if given and name in given:
                needed[name] = given[name]
            elif name in MODELS:
                needed[name] = model_sql(name)
            elif name in steps():
                add_inputs(steps()[name])
                needed[name] = steps()[name]

    add_inputs(sql)
    # Left to itself DuckDB stores a step that is read twice, before any filter can reach it.
    named = ",\n".join(f"{name} AS NOT MATERIALIZED ({query})" for name, query in needed.items())
    return f"WITH {named}\n{sql}" if needed else sql


@cache
def steps() -> dict[str, str]:
    return {
        path.stem: re.sub(r"(?m)^\s*--.*\n", "", path.read_text("utf-8"))
        for path in FOLDER.glob("*/*.sql")
    }


def fingerprint(*names: str) -> str:
    """Changes with the SQL of these steps, and of all that they read."""
    queries = "".join(chain(f"FROM {name}") for name in names)
    return hashlib.sha256(queries.encode()).hexdigest()


def both_sides(model: str, old: str, new: str) -> str:
    """A model of an older and a newer file, as `rate_change` reads it."""
    sides = f"SELECT *, false AS is_new FROM ({old}) UNION ALL SELECT *, true FROM ({new})"
    return sides if model == "hospital_file" else f"SELECT * EXCLUDE (is_new) FROM ({sides})"
