"""Run by an earlier release: each argument is one command line. A refusal does not stop it."""

import sys
from contextlib import suppress

from civiclake.cli.main import run

for line in sys.argv[1:]:
    with suppress(SystemExit):
        run(line.split("\t"))
