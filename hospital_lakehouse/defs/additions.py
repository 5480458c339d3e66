"""What downloads and comparisons add to the assets of a load."""

import dagster as dg

from hospital_lakehouse.defs.keys import DOWNLOAD
from hospital_lakehouse.defs.run_details import RunCheck, RunMetadata

UPSTREAM_OF_SOURCE: list[dg.AssetKey] = [DOWNLOAD]
CHECKS: list[RunCheck] = []
METADATA: list[RunMetadata] = []
