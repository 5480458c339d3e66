"""What child processes do besides loading: watch their own writes, fill disks and run queries."""

import os
import resource
import shutil
import sys
import time
from pathlib import Path

import sqlalchemy as sa

from catalog_layout.errors import CatalogError
from hospital_lakehouse.errors import HospitalError
from tests.hospital_lakehouse.sources import examples
from tests.hospital_lakehouse.sources.examples import JANUARY, JUNE, dollars, load, seen
from tests.processes import before_each_call

CLEAR_ERRORS = (HospitalError, CatalogError)


def watch_persistence(take_step):
    """A step comes before each change of a name in the lake, and each commit.

    Of several syncs or statements in a row only the first is one, as the rest leave the same.
    """
    last = [None]

    def step(kind, *, each=True):
        if each or last[0] != kind:
            last[0] = kind
            take_step()

    def removal(path, *_):
        if "/files/hospital/" in str(path):
            step("removal", each=str(path).endswith((".parquet", ".json")))

    def statement(_connection, _cursor, sql, *_):
        if sql.lstrip().startswith(("INSERT", "DELETE", "CREATE")):
            step("statement", each=False)

    before_each_call(os, "link", lambda *_: step("link"))
    before_each_call(os, "replace", lambda *_: step("replace"))
    before_each_call(os, "fsync", lambda *_: step("sync", each=False))
    before_each_call(os, "unlink", removal)
    before_each_call(os, "rmdir", lambda path: last[0] == "removal" and step("rmdir"))
    sa.event.listen(sa.Engine, "before_cursor_execute", statement)
    sa.event.listen(sa.Engine, "commit", lambda _: last[0] == "statement" and step("commit"))


def load_and_note(folder, content, publisher_id="elm", **options):
    outcome = load(folder, content, publisher_id, **options)
    (folder.parent / f"{'reused' if outcome.reused else 'built'}-{os.getpid()}").touch()


def keep_querying(folder, allowed, until):
    while not until.exists():
        assert dollars(folder) in allowed


def keep_cleaning(folder, soak, until):
    while not until.exists():
        examples.clean_up(folder, soak)
        time.sleep(0.01)


def in_turn(actions, then_create):
    try:
        for action in actions:
            action()
    finally:
        then_create.touch()


def load_under_size_limit(folder, limit):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    try:
        load(folder, JUNE)
    except CLEAR_ERRORS:
        return
    raise AssertionError(f"the load wrote no file of over {limit} bytes")


def load_on_ever_emptier_disk(disk, step_bytes):
    """Prints how many loads failed for want of space, before one fitted."""
    folder, ballast = disk / "lake", disk / "ballast"
    load(folder, JANUARY)
    old = seen(folder)
    for failures, free in enumerate(range(0, shutil.disk_usage(disk).free, step_bytes)):
        ballast.write_bytes(b"x" * max(0, shutil.disk_usage(disk).free - free))
        try:
            load(folder, JUNE)
        except CLEAR_ERRORS as error:
            print(free, error, file=sys.stderr)
        else:
            print(failures)
            break
        finally:
            ballast.unlink()
        if seen(folder) != old:  # Only the last rewrite of the manifest found no room.
            assert dollars(folder) == [200, 300]
            print(failures + 1)
            break
        examples.clean_up(folder)
        assert examples.strays(folder) == []
    load(folder, JUNE)
    assert dollars(folder) == [200, 300]
    examples.assert_sound(folder)


if __name__ == "__main__":
    load_on_ever_emptier_disk(Path(sys.argv[1]), int(sys.argv[2]))
