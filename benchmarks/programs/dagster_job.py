"""`JOB OPTIONS`: run a job on the home's Dagster storage, with `run_job`'s options as JSON."""

import json
import sys

from civiclake.home import Home
from civiclake.services.instance import open_instance
from civiclake.services.runner import Runner

job, options = sys.argv[1:]
home = Home.from_environment()
with open_instance(home) as instance:
    Runner(home, instance).run_job(job, **json.loads(options))
