"""Settings for a process that exists to run civiclake: a command, or one of Dagster's."""

import atexit
import gc
import os

# Read as the libraries load. Arrow's allocator would hold some 80 MB that it no longer uses, and
# numpy would start threads for algebra that nothing here does.
LIBRARY_SETTINGS = {
    "MIMALLOC_PURGE_DELAY": "20",
    "MIMALLOC_ALLOW_THP": "0",
    "OPENBLAS_NUM_THREADS": "1",
}


def tune_process() -> None:
    # Imported libraries make many objects and little garbage: do not search them as they load,
    # nor once more at exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    for name, value in LIBRARY_SETTINGS.items():
        os.environ.setdefault(name, value)
