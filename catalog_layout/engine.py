"""DuckDB as every part of civiclake opens it, and users' text and paths as SQL for it."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path

import duckdb

from catalog_layout.errors import CatalogError

# For DuckDB's buffers, which spill to scratch beyond it.
DEFAULT_MEMORY_LIMIT = "1GB"
# Each thread needs a share of that limit, so more of them would run out.
DEFAULT_MAX_THREADS = 8
# Nothing is downloaded, and a query cannot name the caller's Python variables.
SETTINGS = {"autoinstall_known_extensions": "false", "python_enable_replacements": "false"}


def connect(
    scratch: Path | None,
    memory_limit: str | None = None,
    threads: int | None = None,
    *,
    database: Path | str = ":memory:",
    **settings: str,
) -> duckdb.DuckDBPyConnection:
    """A database that spills to the folder `scratch`, or with None not at all."""
    config = {
        **SETTINGS,
        "temp_directory": str(scratch / f"spill-{os.urandom(4).hex()}") if scratch else "",
        "memory_limit": memory_limit or DEFAULT_MEMORY_LIMIT,
        "threads": str(threads or min(DEFAULT_MAX_THREADS, os.cpu_count() or 1)),
        **settings,
    }
    try:
        return duckdb.connect(database, config={**config}).execute("SET enable_progress_bar = 0")
    except duckdb.Error as error:
        raise CatalogError(
            f"DuckDB cannot start with memory_limit {config['memory_limit']!r} and threads "
            f"{config['threads']}: {cause(error)}"
        ) from error


def cause(error: duckdb.Error) -> str:
    """DuckDB's message, without its category and the SQL that the user never wrote."""
    return str(error).partition("\n")[0].split(" Error: ", 1)[-1]


def literal(text: str) -> str:
    """Any text, as SQL. Quotes cannot hold a NUL, which a file's text may."""
    if "\0" in text:
        return f"({' || chr(0) || '.join(map(literal, text.split(chr(0))))})"
    return "'" + text.replace("'", "''") + "'"


def list_literal(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(literal, texts))}]::VARCHAR[]"


def paths_literal(paths: Iterable[Path | str]) -> str:
    """Files to read. DuckDB takes every path for a pattern.

    It splits a pattern at each backslash, so that one matches nothing however it is escaped. It
    then tries the text as a plain path.
    """
    return list_literal(path if "\\" in path else glob.escape(path) for path in map(str, paths))


def parquet_sql(paths: Iterable[Path | str]) -> str:
    """What follows FROM to read these files. No column is guessed from their folders' names."""
    return f"read_parquet({paths_literal(paths)}, hive_partitioning := false)"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
