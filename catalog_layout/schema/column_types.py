"""The column types that DuckDB, Parquet and Glue share. DuckDB's spelling is the canonical one."""

import re
from typing import NamedTuple

from catalog_layout.errors import DeclarationError

MAX_DECIMAL_PRECISION = 38
INTEGER_BITS = {"TINYINT": 8, "SMALLINT": 16, "INTEGER": 32, "BIGINT": 64}

_GLUE_NAMES = {
    "VARCHAR": "string",
    "BOOLEAN": "boolean",
    "TINYINT": "tinyint",
    "SMALLINT": "smallint",
    "INTEGER": "int",
    "BIGINT": "bigint",
    "FLOAT": "float",
    "DOUBLE": "double",
    "DATE": "date",
    "TIMESTAMP": "timestamp",
    "BLOB": "binary",
}
_SPELLINGS = (
    {name: name for name in _GLUE_NAMES}
    | {glue.upper(): name for name, glue in _GLUE_NAMES.items()}
    | {"TEXT": "VARCHAR", "BOOL": "BOOLEAN", "REAL": "FLOAT"}
)


class Digits(NamedTuple):
    before_point: int
    after_point: int


def canonical_type(spelling: str) -> str:
    """Accept a type as DuckDB or Glue spells it, in either case."""
    name = spelling.upper().replace(" ", "")
    if name in _SPELLINGS:
        return _SPELLINGS[name]
    if listed := re.fullmatch(r"(.+)\[\]|ARRAY<(.+)>", name):
        return canonical_type(listed[1] or listed[2]) + "[]"
    if decimal := re.fullmatch(r"DECIMAL\(([1-9][0-9]?),([0-9]{1,2})\)", name):
        precision, scale = int(decimal[1]), int(decimal[2])
        if scale <= precision <= MAX_DECIMAL_PRECISION:
            return f"DECIMAL({precision},{scale})"
    raise DeclarationError(
        f"Type {spelling!r} is not one that every reader of the catalog has. Use "
        f"{', '.join(_GLUE_NAMES.values())}, decimal(p,s) with p up to {MAX_DECIMAL_PRECISION}, "
        "or array<...> of one of these. Times with a zone go into a timestamp, as UTC."
    )


def widens(old: str, new: str) -> bool:
    """Whether every value of the old type is one of the new type too."""
    if old.endswith("[]") and new.endswith("[]"):
        return widens(old[:-2], new[:-2])
    if old in INTEGER_BITS and new in INTEGER_BITS:
        return INTEGER_BITS[old] <= INTEGER_BITS[new]
    if new == "DOUBLE":
        return old in ("TINYINT", "SMALLINT", "INTEGER", "FLOAT", "DOUBLE")
    if (had := decimal_digits(old)) and (has := decimal_digits(new)) and new not in INTEGER_BITS:
        return had.before_point <= has.before_point and had.after_point <= has.after_point
    return old == new


def decimal_digits(type_name: str) -> Digits | None:
    """None for a type that is neither a decimal nor an integer."""
    if type_name in INTEGER_BITS:
        return Digits(len(str(2 ** (INTEGER_BITS[type_name] - 1))), 0)
    decimal = re.fullmatch(r"DECIMAL\(([0-9]+),([0-9]+)\)", type_name)
    return Digits(int(decimal[1]) - int(decimal[2]), int(decimal[2])) if decimal else None


def glue_type(canonical: str) -> str:
    if canonical.endswith("[]"):
        return f"array<{glue_type(canonical[:-2])}>"
    return _GLUE_NAMES.get(canonical, canonical.lower())
