"""Model batches on a few threads while the reader makes the next, with memory bounded."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from catalog_layout.storage.locks import file_lock, is_locked
from hospital_lakehouse.build.engine import Engine
from hospital_lakehouse.build.modeller import Modeller
from hospital_lakehouse.readers.batches import Batch

_BUILDING = "building.lock"


@dataclass(frozen=True)
class Workers:
    threads: int
    scratch: Path

    def batches_allowed(self) -> int:
        """Builds that run side by side share the threads. One alone keeps a batch waiting."""
        builds = sum(map(is_locked, self.scratch.parent.glob(f"*/{_BUILDING}")))
        return max(1, self.threads // builds) if builds > 1 else self.threads + 1


@contextmanager
def open_workers(threads: int, scratch: Path) -> Iterator[Workers]:
    """The lock tells this machine's other builds of this one, and goes if it dies."""
    with file_lock(scratch / _BUILDING):
        yield Workers(threads, scratch)


def model_batches(
    batches: Iterable[Batch],
    engine: Engine,
    modeller: Modeller,
    workers: Workers,
    on_progress: Callable[[float], None] | None,
) -> None:
    def model(batch: Batch) -> None:
        with engine.cursor() as cursor:
            batch.load(cursor)
            if batch.scope:
                modeller.run(cursor, batch.scope)
                engine.sample_memory(cursor)

    running: set[Future[None]] = set()
    # Each worker runs its own queries. A plan for several threads would insert rows twice.
    engine.connection.execute("SET threads = 1")
    with ThreadPoolExecutor(workers.threads) as pool:
        for batch in batches:
            while len(running) >= workers.batches_allowed():
                done, running = wait(running, return_when=FIRST_COMPLETED)
                for finished in done:
                    finished.result()
            running.add(pool.submit(model, batch))
            # The gaps that batches leave in the C heap would otherwise add up over a large file.
            pa.system_memory_pool().release_unused()
            if on_progress and batch.share_done:
                on_progress(batch.share_done)
        for task in running:
            task.result()
    engine.connection.execute(f"SET threads = {workers.threads}")
    # Each allocator would keep this stage's memory, and the next stage needs it from another.
    pa.default_memory_pool().release_unused()
    pa.system_memory_pool().release_unused()
