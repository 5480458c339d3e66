"""What downloads and comparisons add to the assets of a load."""

import dagster as dg

from hospital_lakehouse.defs.answers import PROFILE_CHART, RATES_KEPT
from hospital_lakehouse.defs.keys import DOWNLOAD
from hospital_lakehouse.defs.run_details import RunCheck, RunMetadata

UPSTREAM_OF_SOURCE: list[dg.AssetKey] = [DOWNLOAD]
CHECKS: list[RunCheck] = [RATES_KEPT]
METADATA: list[RunMetadata] = [PROFILE_CHART]
