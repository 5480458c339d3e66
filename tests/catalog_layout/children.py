"""Real processes that race each other, or die at a chosen step."""

import itertools
import multiprocessing
import os
import signal

from catalog_layout.errors import PartitionConflictError
from catalog_layout.lake import Lake
from catalog_layout.ledgers import Ledger
from catalog_layout.rebuild import apply_rebuild, plan_rebuild
from tests.catalog_layout.examples import COUNTS, DAILY, entry, write_counts

# Children are forked from one process that has done the slow imports, and has no threads.
_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(
    [
        __name__,
        "catalog_layout.sql_catalog",
        "catalog_layout.glue_catalog",
        "psycopg",
        "pyarrow.dataset",
        "sqlalchemy.dialects.postgresql",
        "sqlalchemy.dialects.sqlite",
    ]
)


def race(place, action, count):
    """What `action(lake, number)` returns in each of `count` processes that start together."""
    barrier, results = _context.Barrier(count), _context.Queue()
    children = [
        _context.Process(target=_racer, args=(dict(os.environ), place, action, n, barrier, results))
        for n in range(count)
    ]
    for child in children:
        child.start()
    outcomes = dict(results.get(timeout=300) for _ in children)
    for child in children:
        child.join()
    for outcome in outcomes.values():
        if isinstance(outcome, Exception):
            raise outcome
    return [outcomes[number] for number in range(count)]


def killed_at(step, place, action):
    """Run `action(lake)`, with SIGKILL just before its persistence step of that number."""
    child = _context.Process(target=_victim, args=(dict(os.environ), place, action, step))
    child.start()
    child.join()
    assert child.exitcode in (0, -signal.SIGKILL)
    return child.exitcode != 0


def register_own_and_shared(lake, number):
    lake.catalog.register([entry(COUNTS, f"own-{number}")])
    try:
        return lake.catalog.register([entry(COUNTS, "shared", files=(f"{number}.parquet",))])
    except PartitionConflictError:
        return False


def write_shared(lake, number):
    try:
        return write_counts(lake, "shared", number).status
    except PartitionConflictError:
        return "refused"


def replace_shared(lake, number):
    return write_counts(lake, "shared", number, number, replace=True).status


def increment(lake, _):
    with lake.lock("counter"):
        lake.storage.write("counter", str(int(lake.storage.read("counter")) + 1).encode())


def write_new(lake):
    write_counts(lake, "s", 3, 4, replace=True)


def register_run(lake):
    lake.catalog.register([entry(DAILY, "s", "2026-01-01"), entry(COUNTS, "s")])


def rebuild(lake):
    apply_rebuild(lake, plan_rebuild(lake, [Ledger([COUNTS])]))


def _racer(environment, place, action, number, barrier, results):
    os.environ.update(environment)
    try:
        with Lake(*place) as lake:
            barrier.wait()
            results.put((number, action(lake, number)))
    except Exception as error:
        results.put((number, RuntimeError(repr(error))))


def _victim(environment, place, action, step):
    import botocore.client
    import sqlalchemy as sa

    os.environ.update(environment)
    steps = itertools.count()

    def take_step(*_):
        if next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    def watch(owner, name, matters=lambda *_: True):
        original = getattr(owner, name)

        def watched(*arguments, **options):
            if matters(*arguments):
                take_step()
            return original(*arguments, **options)

        setattr(owner, name, watched)

    def changes_aws(_client, operation, *_):
        return not operation.startswith(("Get", "BatchGet", "List", "Head"))

    def before_statement(_connection, _cursor, statement, *_):
        if statement.lstrip().startswith(("INSERT", "DELETE", "CREATE")):
            take_step()

    for name in ("link", "replace", "fsync"):
        watch(os, name)
    watch(botocore.client.BaseClient, "_make_api_call", changes_aws)
    sa.event.listen(sa.Engine, "before_cursor_execute", before_statement)
    sa.event.listen(sa.Engine, "commit", take_step)
    with Lake(*place) as lake:
        action(lake)
