"""`FILE PUBLISHER`: archive a price file and load it in a Dagster run, on the home's storage."""

import sys
from pathlib import Path

from civiclake.home import Home
from civiclake.services.instance import open_instance
from civiclake.services.runner import Runner
from hospital_lakehouse.defs.keys import LOAD_JOB, add_publishers
from hospital_lakehouse.defs.loads import LoadConfig
from hospital_lakehouse.intake.archive import admit

file, publisher_id = sys.argv[1:]
home = Home.from_environment()
with home.lake() as lake:
    config = LoadConfig(source_file_id=admit(lake, Path(file), publisher_id).source_file_id)
with open_instance(home) as instance:
    add_publishers(instance, [publisher_id])
    Runner(home, instance).run_job(
        LOAD_JOB, partition_key=publisher_id, run_config=config.run_config()
    )
