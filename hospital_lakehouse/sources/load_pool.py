"""Loads that run side by side in one process, within its threads and its memory limit."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from msgspec.structs import replace

from catalog_layout.lake import Lake
from hospital_lakehouse.errors import OutOfMemoryError
from hospital_lakehouse.ingest import LoadResult
from hospital_lakehouse.options import EngineSettings, LoadOptions
from hospital_lakehouse.runs.identity import transformation_fingerprint


class LoadPool(ThreadPoolExecutor):
    """Submit tasks to it, and have each task pass its loads through `load`.

    The builds share the threads by themselves, so the last one at work gets them all.
    """

    def __init__(self, lake: Lake, engine: EngineSettings, most: int) -> None:
        """`most` is the number of tasks that there may be."""
        self._size = engine.loads_at_once(most)
        super().__init__(self._size)
        self._free_shares = threading.Semaphore(self._size)
        self._taking = threading.Lock()
        self._is_stopping = False
        _ = lake.storage, lake.catalog, transformation_fingerprint()  # before threads race for them

    def load(self, load: Callable[[LoadOptions], LoadResult], options: LoadOptions) -> LoadResult:
        """Run a load in a share of the memory limit or, if that is too little, alone in all."""
        report = options.on_progress

        def on_progress(share: float) -> None:
            if self._is_stopping:
                raise KeyboardInterrupt
            if report:
                report(share)

        options = replace(options, on_progress=on_progress)
        on_progress(0)
        shared = options.engine.shared_among(self._size)
        try:
            with self._shares(1):
                return load(replace(options, engine=shared))
        except OutOfMemoryError:
            if shared == options.engine:
                raise
        with self._shares(self._size):
            return load(options)

    def __exit__(self, *_: object) -> None:
        """After Ctrl-C or an error, the loads at work stop at their next batch."""
        self._is_stopping = True
        self.shutdown(cancel_futures=True)

    @contextmanager
    def _shares(self, count: int) -> Iterator[None]:
        with self._taking:  # Two loads that each took half would wait for each other forever.
            for _ in range(count):
                self._free_shares.acquire()
        try:
            yield
        finally:
            self._free_shares.release(count)
