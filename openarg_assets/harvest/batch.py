"""Visiting a portal's due resources, several at a time."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, takewhile
from queue import SimpleQueue
from threading import Thread

from msgspec.structs import replace

from openarg_assets.database import connect
from openarg_assets.harvest.due import DueResource, due_resources
from openarg_assets.harvest.lanes import LIGHT, Lane
from openarg_assets.harvest.outcomes import Harvest, Outcome
from openarg_assets.harvest.visit import Fetched, Stopped, Visitor
from openarg_assets.landing.live_views import catch_up

SECONDS_TO_FINISH = 1
GROUP_FILES = 40
GROUP_BYTES = 1 << 20
GROUP_SECONDS = 1

VisitProgress = Callable[[int, int], object]


def land_due(
    harvest: Harvest,
    lane: Lane,
    limit: int | None = None,
    progress: VisitProgress = lambda *_: None,
) -> list[Outcome]:
    """Visit up to `limit` of the resources that are due in a lane, telling `progress` of each."""
    with Visitor.open(harvest, lane, f"cannot harvest {harvest.portal_id}") as visitor:
        due = due_resources(visitor, limit)
        # Whatever was being read when a harvest died goes last and alone: if it kills this one
        # too, the others are done, and none of them shares the blame.
        suspects = [resource for resource in due if resource.unfinished_reads]
        others = [resource for resource in due if not resource.unfinished_reads]
        outcomes: list[Outcome] = []

        def report(outcome: Outcome) -> None:
            outcomes.append(outcome)
            progress(len(outcomes), len(due))

        _visit_all(visitor, others, lane.workers, report)
        _visit_all(visitor, suspects, 1, report)
        catch_up(visitor.db, harvest.portal_id)
    return outcomes


def _visit_all(
    visitor: Visitor, due: list[DueResource], workers: int, report: Callable[[Outcome], None]
) -> None:
    remaining = iter(due)  # The threads share it: a list's iterator gives each item once.
    endings: SimpleQueue[Exception | None] = SimpleQueue()

    def work() -> None:
        waiting = takewhile(lambda _: not visitor.stopping.is_set(), remaining)
        try:
            with connect(visitor.harvest.postgres_url) as db, suppress(Stopped):
                for outcome in _visits(replace(visitor, db=db, unchanged=[]), waiting):
                    report(outcome)
        except Exception as error:
            endings.put(error)
        else:
            endings.put(None)

    # Unlike an executor's, these threads cannot hold up Ctrl-C while they wait on a silent server.
    threads = [Thread(target=work, daemon=True) for _ in due[:workers]]
    for thread in threads:
        thread.start()
    try:
        for _ in threads:
            if error := endings.get():
                raise error
    except BaseException:
        visitor.stopping.set()
        for thread in threads:
            thread.join(SECONDS_TO_FINISH)
        raise


def _visits(visitor: Visitor, dues: Iterator[DueResource]) -> Iterator[Outcome]:
    """Small files that arrive in quick succession land together."""
    # A crawl can run beside the heavy lane, and could deadlock with a write to several resources.
    seconds = GROUP_SECONDS if visitor.lane is LIGHT else 0
    for first in dues:
        group: list[Fetched] = []
        deadline = time.monotonic() + seconds
        for due in chain([first], dues):
            fetched = visitor.fetch(due)
            if isinstance(fetched, Outcome):
                yield fetched
            elif visitor.is_worth_grouping(fetched):
                group.append(fetched)
            else:
                yield from visitor.land([fetched])
            if _is_full(group) or time.monotonic() >= deadline:
                break
        visitor.record_unchanged()
        if group:
            yield from visitor.land(group)


def _is_full(group: list[Fetched]) -> bool:
    size = sum(fetched.download.size_bytes for fetched in group)
    return len(group) == GROUP_FILES or size >= GROUP_BYTES
