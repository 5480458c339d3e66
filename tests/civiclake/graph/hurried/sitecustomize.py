"""On PYTHONPATH, this spares a test the daemon's long pauses.

Sensors keep their intervals: ticking more often, they would start more runs.
"""

import os

import dagster as dg
from dagster._daemon import controller

dg.ScheduleDefinition.cron_schedule = os.environ["HURRIED_CRON"]
controller.DEFAULT_DAEMON_INTERVAL_SECONDS = 3  # between a backfill's steps, in place of 30
