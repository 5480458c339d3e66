"""Model batches on a few threads while the reader makes the next, with memory bounded."""

from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

import pyarrow as pa

from hospital_lakehouse.build.engine import Engine
from hospital_lakehouse.build.modeller import Modeller
from hospital_lakehouse.readers.batches import Batch


def model_batches(
    batches: Iterable[Batch],
    engine: Engine,
    modeller: Modeller,
    threads: int,
    on_progress: Callable[[float], None] | None,
) -> None:
    def model(batch: Batch) -> None:
        with engine.cursor() as cursor:
            batch.load(cursor)
            if batch.scope:
                modeller.run(cursor, batch.scope)
                engine.sample_memory(cursor)

    running: set[Future[None]] = set()
    with engine.run_by_workers(), ThreadPoolExecutor(threads) as pool:
        for batch in batches:
            if len(running) > threads:
                done, running = wait(running, return_when=FIRST_COMPLETED)
                for finished in done:
                    finished.result()
            running.add(pool.submit(model, batch))
            if on_progress and batch.share_done:
                on_progress(batch.share_done)
        for task in running:
            task.result()
    # Each allocator would keep this stage's memory, and the next stage needs it from another.
    pa.default_memory_pool().release_unused()
    pa.system_memory_pool().release_unused()
