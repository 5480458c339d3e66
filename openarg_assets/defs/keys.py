"""The names by which the raw layer's definitions refer to each other."""

import dagster as dg

PORTALS = dg.DynamicPartitionsDefinition(name="portal")

# The groups, as they stand from left to right.
SOURCES = "openarg_sources"
LANDING = "openarg_landing"
MARTS = "openarg_marts"

CATALOGUE = dg.AssetKey(["openarg", "catalogue"])
RAW_TABLES = dg.AssetKey(["openarg", "raw_tables"])
HEAVY_TABLES = dg.AssetKey(["openarg", "heavy_tables"])
OVERVIEW = dg.AssetKey(["openarg", "overview"])

BATCH_JOB = "land_portal_batch"


def mart_key(mart_id: str) -> dg.AssetKey:
    return dg.AssetKey(["openarg", "mart", mart_id])
