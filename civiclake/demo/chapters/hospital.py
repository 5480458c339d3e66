"""Four invented hospitals, in every layout, through the inbox and the real asset graph."""

import os
import shutil
import time
from pathlib import Path

from civiclake.demo.stage import Demo
from hospital_lakehouse.defs.keys import LOAD_JOB
from hospital_lakehouse.defs.loads import LoadConfig
from hospital_lakehouse.intake.inbox.claims import claim_folders

TITLE = "Hospital price files"
SAMPLES = Path(__file__).parent.parent / "hospitals"
FLAWED = "dogwood-valley"


def play(demo: Demo) -> None:
    inbox = demo.home.inbox / "hospital"
    shutil.rmtree(inbox, ignore_errors=True)
    samples = sorted(SAMPLES.iterdir())
    demo.say(f"{len(samples)} files (JSON, tall and wide CSV, an old template) land in the inbox.")
    for order, sample in enumerate(samples):
        folder = inbox / sample.name.partition(".")[0]
        folder.mkdir(parents=True, exist_ok=True)
        written = time.time() - 60 + order  # The sensor waits for a file that has just changed.
        os.utime(shutil.copy(sample, folder), (written, written))
    while any(inbox.glob("[!_]*/*")) or claim_folders(inbox):
        demo.run_sensor("hospital_inbox", expect_failure=True)

    demo.say(f"{FLAWED} was refused for one bad rate. With a looser limit, that rate is set aside.")
    looser = LoadConfig(max_rejected=0.05)
    demo.run_job(LOAD_JOB, partition_key=FLAWED, run_config=looser.run_config())

    demo.show(
        "sql",
        "SELECT publisher_id, layout, file_version, period, payer_rate_count AS rates "
        "FROM hospital.hospital_file ORDER BY 1",
    )
    demo.show("sql", "SELECT publisher_id, place, reason FROM hospital.rejected_row")
    demo.suggest("hospital", "findings")
    demo.suggest("sql", "SELECT * FROM hospital.mart_file_rate_profile")
