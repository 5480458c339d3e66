"""`FILE PUBLISHER`: archive a price file and load it in a Dagster run, on the home's storage."""

import sys
from pathlib import Path

from civiclake.definitions import build_definitions
from civiclake.home import Home
from civiclake.services.instance import open_instance
from hospital_lakehouse.defs.keys import LOAD_JOB, add_publishers
from hospital_lakehouse.defs.loads import LoadConfig
from hospital_lakehouse.intake.archive import admit

file, publisher_id = sys.argv[1:]
home = Home.from_environment()
with home.lake() as lake:
    config = LoadConfig(source_file_id=admit(lake, Path(file), publisher_id).source_file_id)
with open_instance(home) as instance:
    add_publishers(instance, [publisher_id])
    job = build_definitions(home).resolve_job_def(LOAD_JOB)
    quiet = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
    job.execute_in_process(config.run_config() | quiet, instance, partition_key=publisher_id)
