"""On PYTHONPATH, this makes every schedule due at the times that $HURRIED_CRON gives."""

import os

import dagster as dg

dg.ScheduleDefinition.cron_schedule = os.environ["HURRIED_CRON"]
