"""`[PORTAL ...]`: run each portal's harvest job, checks included, on the home's Dagster storage."""

import sys

from civiclake.definitions import defs
from civiclake.home import Home
from civiclake.services.instance import open_instance

with open_instance(Home.from_environment()) as instance:
    for portal in sys.argv[1:]:
        instance.add_dynamic_partitions("portal", [portal])
        job = defs().resolve_job_def("harvest_portal")
        job.execute_in_process(instance=instance, partition_key=portal)
