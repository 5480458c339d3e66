"""Visiting a portal's due resources, several at a time."""

import threading
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryDirectory

from openarg_assets.database import connect, explained
from openarg_assets.harvest.lanes import Lane, occupy
from openarg_assets.harvest.records import Harvest, Outcome
from openarg_assets.harvest.visit import Due, Stopped, Visitor
from openarg_assets.live_views import catch_up
from source_files.download.downloader import Downloader

Report = Callable[[Outcome], object]


def land_due(
    harvest: Harvest, lane: Lane, limit: int | None = None, report: Report = lambda _: None
) -> list[Outcome]:
    """Visit up to `limit` of the resources that are due in a lane, telling `report` of each."""
    with (
        connect(harvest.postgres_url) as db,
        explained(f"cannot harvest {harvest.portal_id}"),
        Downloader(harvest.policy) as downloader,
    ):
        occupy(db, harvest.portal_id, lane)
        visitor = Visitor(harvest, lane, downloader, threading.Event())
        due = visitor.due(db, limit)
        # Whatever was being read when a harvest died goes last and alone: if it kills this one
        # too, the others are done, and none of them shares the blame.
        suspects = [resource for resource in due if resource.unfinished_reads]
        others = [resource for resource in due if not resource.unfinished_reads]
        outcomes = _visit_all(visitor, others, lane.workers, report)
        outcomes += _visit_all(visitor, suspects, 1, report)
        catch_up(db, harvest.portal_id)
    return outcomes


def _visit_all(visitor: Visitor, due: list[Due], workers: int, report: Report) -> list[Outcome]:
    waiting: SimpleQueue[Due] = SimpleQueue()
    for resource in due:
        waiting.put(resource)
    outcomes = []

    def work() -> None:
        with (
            connect(visitor.harvest.postgres_url) as db,
            TemporaryDirectory(dir=visitor.harvest.scratch) as folder,
            suppress(Empty, Stopped),
        ):
            while not visitor.stopping.is_set():
                outcome = visitor.visit(db, waiting.get_nowait(), Path(folder, "download"))
                outcomes.append(outcome)
                report(outcome)

    with ThreadPoolExecutor(workers) as pool:
        try:
            running = [pool.submit(work) for _ in due[:workers]]
            for finished in wait(running, return_when=FIRST_EXCEPTION).done:
                finished.result()
        except BaseException:
            visitor.stopping.set()
            raise
    return outcomes
