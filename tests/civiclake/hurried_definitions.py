"""The real definitions, with every schedule due at the times that $HURRIED_CRON gives."""

import os

import dagster as dg

from civiclake.definitions import defs as defs

dg.ScheduleDefinition.cron_schedule = os.environ["HURRIED_CRON"]
