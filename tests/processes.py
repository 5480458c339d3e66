"""Real processes that race each other, die at a chosen step, or run under a cap.

They are forked from a nursery: one process that has done the slow imports, and runs nothing itself.
"""

import itertools
import multiprocessing
import os
import resource
import signal
import traceback
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module

MAX_DATA_BYTES = 1 << 30
MAX_CPU_SECONDS = 15


class Nursery:
    """Actions are functions without arguments that can be pickled, such as partials."""

    def __init__(self, *modules):
        spawning = multiprocessing.get_context("spawn")
        self._pool = ProcessPoolExecutor(1, spawning, _import_all, (modules,))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._pool.shutdown()

    def killed_at(self, step, watch, action):
        """SIGKILL at that call of the function which `watch` is given. False if there is none."""
        exit_code = self._pool.submit(_run_victim, step, watch, action).result()
        assert exit_code in (0, -signal.SIGKILL), "the action failed by itself"
        return exit_code != 0

    def race(self, *actions):
        """Start a process for each action at one instant. All of them must succeed."""
        assert self._pool.submit(_run_racers, actions).result() == [0] * len(actions)


def cap_memory_and_time():
    """For `preexec_fn`."""
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_DATA_BYTES, MAX_DATA_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_CPU_SECONDS, MAX_CPU_SECONDS))


def before_each_call(owner, name, observe):
    original = getattr(owner, name)

    def watched(*arguments, **options):
        observe(*arguments)
        return original(*arguments, **options)

    setattr(owner, name, watched)


def _import_all(modules):
    for module in modules:
        import_module(module)


def _run_victim(step, watch, action):
    steps = itertools.count()

    def take_step():
        if next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    return wait(fork(lambda: watch(take_step), action))


def _run_racers(actions):
    gate, opener = os.pipe()
    children = [fork(lambda: os.close(opener), lambda: os.read(gate, 1), one) for one in actions]
    os.close(opener)
    os.close(gate)
    return [wait(child) for child in children]


def fork(*calls):
    if child := os.fork():
        return child
    try:
        for call in calls:
            call()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def wait(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
