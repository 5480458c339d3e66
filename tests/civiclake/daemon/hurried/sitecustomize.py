"""On PYTHONPATH, this spares the tests the daemon's long pauses."""

import os

import dagster as dg
from dagster._daemon import controller, sensor

if cron := os.environ.get("HURRIED_CRON"):
    dg.ScheduleDefinition.cron_schedule = cron
_interval = dg.SensorDefinition.minimum_interval_seconds.fget


def _hurried(each):
    """Each refresh of the market is a costly run that no test waits for."""
    return _interval(each) if each.name == "hospital_market" else max(2, _interval(each) // 5)


dg.SensorDefinition.minimum_interval_seconds = property(_hurried)
sensor.MIN_INTERVAL_LOOP_TIME = 1
controller.DEFAULT_DAEMON_INTERVAL_SECONDS = 3  # between a backfill's steps, in place of 30
