"""Real processes that race each other, or die at a chosen step.

They are forked from one worker that has done the slow imports, and that runs nothing itself.
"""

import itertools
import os
import signal
from importlib import import_module

import psycopg

from tests.openarg_assets.landing.layer import Layer
from tests.processes import before_each_call, fork, wait


def warm_up():
    import_module("source_files.tables.read")
    for module in ("landing.bulk_copy", "marts.export", "migrations.upgrade"):
        import_module(f"openarg_assets.{module}")
    for module in (
        "catalog_layout.backends.sql_catalog",
        "sqlalchemy.dialects.sqlite",
        "pyarrow.dataset",
    ):
        import_module(module)


def killed_at(step, url, folder, action):
    """Run `action(layer)`, with SIGKILL before its step of that number. True if it died."""

    def victim():
        with Layer(url, folder) as layer:
            _die_before(step)
            action(layer)

    exit_code = wait(fork(victim))
    assert exit_code in (0, -signal.SIGKILL)
    return exit_code != 0


def race(url, folder, actions):
    """Start a process for each `action(layer)` at one instant, and return their exit codes."""
    gate, opener = os.pipe()

    def racer(action):
        os.close(opener)
        os.read(gate, 1)
        with Layer(url, folder) as layer:
            action(layer)

    children = [fork(lambda action=action: racer(action)) for action in actions]
    os.close(opener)
    os.close(gate)
    return [wait(child) for child in children]


def _die_before(step):
    """A step is any exchange with Postgres, or any call that makes a file durable or visible."""
    steps = itertools.count()

    def take_step(*_):
        if next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    before_each_call(psycopg.Connection, "wait", take_step)
    for name in ("link", "replace", "fsync"):
        before_each_call(os, name, take_step)
