"""The names by which the raw layer's definitions refer to each other."""

import dagster as dg

PORTALS = dg.DynamicPartitionsDefinition(name="portal")
GROUP = "openarg"
CATALOGUE = dg.AssetKey([GROUP, "catalogue"])
RAW_TABLES = dg.AssetKey([GROUP, "raw_tables"])
HEAVY_TABLES = dg.AssetKey([GROUP, "heavy_tables"])
