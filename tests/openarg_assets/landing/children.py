"""Real processes that race each other, or die at a chosen step.

They are forked from one worker that has done the slow imports, and that runs nothing itself.
"""

import itertools
import os
import signal
import traceback
from importlib import import_module

import psycopg

from tests.openarg_assets.landing.layer import Layer


def warm_up():
    for module in ("readers.read", "readers.postgres", "marts.export", "migrations.upgrade"):
        import_module(f"openarg_assets.{module}")
    for module in ("catalog_layout.sql_catalog", "sqlalchemy.dialects.sqlite", "pyarrow.dataset"):
        import_module(module)


def killed_at(step, url, folder, action):
    """Run `action(layer)`, with SIGKILL before its step of that number. True if it died."""

    def victim():
        with Layer(url, folder) as layer:
            _die_before(step)
            action(layer)

    exit_code = _wait(_fork(victim))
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

    children = [_fork(lambda action=action: racer(action)) for action in actions]
    os.close(opener)
    os.close(gate)
    return [_wait(child) for child in children]


def _die_before(step):
    """A step is any exchange with Postgres, or any call that makes a file durable or visible."""
    steps = itertools.count()

    def watch(owner, name):
        original = getattr(owner, name)

        def watched(*arguments, **options):
            if next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)
            return original(*arguments, **options)

        setattr(owner, name, watched)

    watch(psycopg.Connection, "wait")
    for name in ("link", "replace", "fsync"):
        watch(os, name)


def _fork(work):
    if child := os.fork():
        return child
    try:
        work()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def _wait(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
