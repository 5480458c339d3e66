"""The DuckDB database of one build: in memory, spilling to scratch, and shared by its workers."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from catalog_layout import engine
from hospital_lakehouse.errors import HospitalError, OutOfMemoryError
from hospital_lakehouse.models.declarations import canonical_key, canonical_modifier, macros
from hospital_lakehouse.options import EngineSettings
from hospital_lakehouse.runs.manifest import EngineReport

# Every batch plans its queries anew. On so few rows, these take longer than they save.
_OPTIMIZERS_THAT_COST_MORE = (
    "statistics_propagation,common_subplan,join_filter_pushdown,late_materialization,in_clause"
)
_SESSION = "SET enable_progress_bar = false; SET streaming_buffer_size = '2MB';"


class Engine:
    def __init__(self, connection: DuckDBPyConnection, settings: EngineSettings) -> None:
        self.connection = connection
        self._requested = {
            "memory_limit": str(settings.memory_limit),
            "threads": str(settings.threads),
            "preserve_insertion_order": "false",
        }
        self._peak_buffer_bytes = 0

    def cursor(self) -> DuckDBPyConnection:
        """A connection whose temporary tables are its own, and go when it closes."""
        return self.connection.cursor().execute(_SESSION)

    def sample_memory(self, cursor: DuckDBPyConnection) -> None:
        [(used,)] = cursor.execute("SELECT sum(memory_usage_bytes) FROM duckdb_memory()").fetchall()
        self._peak_buffer_bytes = max(self._peak_buffer_bytes, used)

    def report(self) -> EngineReport:
        current = ", ".join(f"current_setting('{name}')::VARCHAR" for name in self._requested)
        [values] = self.connection.execute(f"SELECT {current}").fetchall()
        effective = dict(zip(self._requested, values, strict=True))
        return EngineReport(duckdb.__version__, self._requested, effective, self._peak_buffer_bytes)


def connect(settings: EngineSettings, scratch: Path) -> DuckDBPyConnection:
    return engine.connect(
        scratch,
        settings.memory_limit,
        settings.threads,
        preserve_insertion_order="false",
        disabled_optimizers=_OPTIMIZERS_THAT_COST_MORE,
        enable_external_file_cache="false",  # each file is read once
    )


@contextmanager
def open_engine(
    settings: EngineSettings, scratch: Path, constants: Mapping[str, object]
) -> Iterator[Engine]:
    """The models read each of the `constants` as a function without arguments."""
    try:
        with connect(settings, scratch) as connection:
            for function in (canonical_key, canonical_modifier):
                connection.create_function(function.__name__, function)
            for name, value in constants.items():
                connection.execute(f"CREATE MACRO {name}() AS {duckdb.ConstantExpression(value)}")
            connection.execute(_SESSION + macros())
            yield Engine(connection, settings)
    except duckdb.OutOfMemoryException as error:
        cause = str(error).splitlines()[0]
        raise OutOfMemoryError(
            f"The build needs more than its memory limit of {settings.memory_limit}, or more "
            f"scratch disk. Raise CIVICLAKE_MEMORY_LIMIT, or set CIVICLAKE_THREADS=1. "
            f"DuckDB says: {cause}"
        ) from error
    except duckdb.IOException as error:
        raise HospitalError(f"The build could not use its scratch folder: {error}") from error
