"""The DuckDB database of one build, and the few threads that model its batches.

The database is in memory, and spills to scratch.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pyarrow as pa
from duckdb import DuckDBPyConnection

from catalog_layout import engine
from catalog_layout.storage.locks import file_lock, is_locked
from hospital_lakehouse.errors import HospitalError, OutOfMemoryError
from hospital_lakehouse.models.declarations import Extent, canonical_key, canonical_modifier, macros
from hospital_lakehouse.options import EngineSettings
from hospital_lakehouse.readers.batches import Batch
from hospital_lakehouse.runs.manifest import EngineReport

# Every batch plans its queries anew. On so few rows, these take longer than they save.
_OPTIMIZERS_THAT_COST_MORE = (
    "statistics_propagation,common_subplan,join_filter_pushdown,late_materialization,in_clause"
)
_SESSION = "SET enable_progress_bar = false; SET streaming_buffer_size = '2MB';"
_MEMORY_IN_USE = "SELECT sum(memory_usage_bytes) FROM duckdb_memory()"
# This lock tells the machine's other builds of this one, and goes if it dies.
_BUILDING = "building.lock"

ModelBatch = Callable[[DuckDBPyConnection, Extent], None]


class Engine:
    def __init__(
        self, connection: DuckDBPyConnection, settings: EngineSettings, scratch: Path
    ) -> None:
        self.connection = connection
        self._settings = settings
        self._threads = settings.threads or 1
        self._scratch = scratch
        self._peak_buffer_bytes = 0
        self._share_done = 0.0

    def run_batches(
        self,
        batches: Iterable[Batch],
        model: ModelBatch,
        on_progress: Callable[[float], None] | None,
    ) -> None:
        """The workers model batches while this thread reads the next, and never far ahead."""
        running: set[Future[None]] = set()
        # Each worker runs its own queries. A plan for several threads would insert rows twice.
        self.connection.execute("SET threads = 1")
        with ThreadPoolExecutor(self._threads) as pool:
            for batch in batches:
                while len(running) >= self.batches_allowed():
                    done, running = wait(running, return_when=FIRST_COMPLETED)
                    for finished in done:
                        finished.result()
                running.add(pool.submit(self._run_batch, batch, model))
                # The gaps that batches leave in the C heap would add up over a large file.
                pa.system_memory_pool().release_unused()
                self._share_done = max(self._share_done, batch.share_done)
                if on_progress:
                    on_progress(self._share_done)
            for task in running:
                task.result()
        self.connection.execute(f"SET threads = {self._threads}")
        # Each allocator would keep this stage's memory, and the next stage needs it from another.
        pa.default_memory_pool().release_unused()
        pa.system_memory_pool().release_unused()

    def batches_allowed(self) -> int:
        """Builds that run side by side share the threads. One alone keeps a batch waiting."""
        builds = sum(map(is_locked, self._scratch.parent.glob(f"*/{_BUILDING}")))
        return max(1, self._threads // builds) if builds > 1 else self._threads + 1

    def report(self) -> EngineReport:
        requested = {
            "memory_limit": str(self._settings.memory_limit),
            "threads": str(self._settings.threads),
            "preserve_insertion_order": "false",
        }
        current = ", ".join(f"current_setting('{name}')::VARCHAR" for name in requested)
        [values] = self.connection.execute(f"SELECT {current}").fetchall()
        effective = dict(zip(requested, values, strict=True))
        return EngineReport(duckdb.__version__, requested, effective, self._peak_buffer_bytes)

    def _run_batch(self, batch: Batch, model: ModelBatch) -> None:
        # A cursor's temporary tables are its own, and go when it closes.
        with self.connection.cursor().execute(_SESSION) as cursor:
            batch.load(cursor)
            if batch.scope:
                model(cursor, batch.scope)
                [(used,)] = cursor.execute(_MEMORY_IN_USE).fetchall()
                self._peak_buffer_bytes = max(self._peak_buffer_bytes, used)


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
        with file_lock(scratch / _BUILDING), connect(settings, scratch) as connection:
            for function in (canonical_key, canonical_modifier):
                connection.create_function(function.__name__, function)
            for name, value in constants.items():
                connection.execute(f"CREATE MACRO {name}() AS {duckdb.ConstantExpression(value)}")
            connection.execute(_SESSION + macros())
            yield Engine(connection, settings, scratch)
    except duckdb.OutOfMemoryException as error:
        cause = str(error).splitlines()[0]
        raise OutOfMemoryError(
            f"The build needs more than its memory limit of {settings.memory_limit}, or more "
            f"scratch disk. Raise CIVICLAKE_MEMORY_LIMIT, or set CIVICLAKE_THREADS=1. "
            f"DuckDB says: {cause}"
        ) from error
    except duckdb.IOException as error:
        raise HospitalError(f"The build could not use its scratch folder: {error}") from error
