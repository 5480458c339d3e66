"""What the catalog's child processes do, and the steps at which they can be killed."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from pathlib import Path

import botocore.client
import pyarrow as pa
import sqlalchemy as sa

from catalog_layout.commits.inventory import CommitLog
from catalog_layout.commits.journal import finish_all
from catalog_layout.commits.rebuild import apply_rebuild, plan_rebuild
from catalog_layout.errors import PartitionConflictError, UnknownPartitionError
from catalog_layout.lake import Lake
from catalog_layout.writes import apply_drop, plan_drop, remove_table, write_partitions
from tests.catalog_layout.examples import COUNTS, DAILY, entry, write_counts
from tests.processes import Nursery, before_each_call


@dataclass
class Children:
    """Processes that each open the lake at `place`, with the test's environment."""

    nursery: Nursery
    place: tuple
    folder: Path

    def race(self, action, count):
        """What `action(lake, number)` returns in each of `count` processes."""
        self.nursery.race(*(self._child(action, number) for number in range(count)))
        return [json.loads(self._outcome(number).read_text()) for number in range(count)]

    def killed_at(self, step, action):
        return self.nursery.killed_at(step, _watch_persistence, self._child(action))

    def _child(self, action, *number):
        return partial(_run, dict(os.environ), self.place, self._outcome(*number), action, *number)

    def _outcome(self, number=0):
        return self.folder / f"outcome-{number}.json"


def register_own_and_shared(lake, number):
    lake.catalog.register([entry(COUNTS, f"own-{number}")])
    lake.catalog.register([entry(COUNTS, "shared", files=(f"{number}.parquet",))])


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
    write_partitions(lake, COUNTS, pa.table({"n": [3, 4], "sample": ["s", "t"]}), replace=True)


def write_shared_from_own_machine(lake, number):
    with Lake(lake._files, lake._catalog, lake._scratch / str(number)) as own:
        return write_shared(own, number)


def register_run(lake):
    lake.catalog.register([entry(DAILY, "s", "2026-01-01"), entry(COUNTS, "s")])


def drop_partition(lake):
    with suppress(UnknownPartitionError):
        apply_drop(lake, plan_drop(lake, COUNTS, {"sample": "s"}))


def drop_table(lake):
    remove_table(lake, COUNTS)


def rebuild(lake):
    finish_all(lake)
    apply_rebuild(lake, plan_rebuild(lake, [CommitLog([COUNTS])]))


def mirror_of(lake, retention=timedelta(days=7), declared=()):
    from catalog_layout.iceberg.mirror import open_mirror

    return open_mirror(lake, declared, lake._scratch.with_name("iceberg.sqlite"), retention)


def refresh_mirror(lake, retention=timedelta(days=7)):
    with mirror_of(lake, retention) as mirror:
        return mirror.refresh()


def _run(environment, place, outcome, action, *arguments):
    os.environ.update(environment)
    with Lake(*place) as lake:
        outcome.write_text(json.dumps(action(lake, *arguments)))


def _watch_persistence(take_step):
    def before_aws_call(_client, operation, *_):
        if not operation.startswith(("Get", "BatchGet", "List", "Head")):
            take_step()

    def before_statement(_connection, _cursor, statement, *_):
        if statement.lstrip().startswith(("INSERT", "UPDATE", "DELETE", "CREATE")):
            take_step()

    for name in ("link", "replace", "unlink"):
        before_each_call(os, name, lambda *_: take_step())
    before_each_call(botocore.client.BaseClient, "_make_api_call", before_aws_call)
    sa.event.listen(sa.Engine, "before_cursor_execute", before_statement)
    sa.event.listen(sa.Engine, "commit", lambda _: take_step())
