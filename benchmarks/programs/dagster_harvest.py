"""`[PORTAL ...]`: run each portal's harvest job, checks included, on the home's Dagster storage."""

import sys

from civiclake.dagster_instance import open_instance
from civiclake.home import Home
from civiclake.runner import Runner

home = Home.from_environment()
with open_instance(home) as instance:
    for portal in sys.argv[1:]:
        instance.add_dynamic_partitions("portal", [portal])
        Runner(home, instance).run_job("harvest_portal", partition_key=portal)
