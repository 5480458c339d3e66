"""The column types that DuckDB, Parquet and Glue share. DuckDB's spelling is the canonical one."""

import re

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
        "or array<...> of one of these."
    )


def glue_type(canonical: str) -> str:
    if canonical.endswith("[]"):
        return f"array<{glue_type(canonical[:-2])}>"
    return _GLUE_NAMES.get(canonical, canonical.lower())
