"""What comparing adds to a publisher's partition: a chart, and a check against its last file."""

import dagster as dg

from catalog_layout.lake import Lake
from hospital_lakehouse.defs.keys import model_key
from hospital_lakehouse.defs.run_details import Metadata, RunCheck, Verdict
from hospital_lakehouse.errors import DamagedRunError
from hospital_lakehouse.runs.catalog import registered_runs
from hospital_lakehouse.runs.manifest import Manifest
from hospital_lakehouse.runs.verification import read_manifest
from hospital_lakehouse.runs.views import previous

LARGE_LOSS = 0.25
PROFILE = "mart_file_rate_profile"


def picture(description: str, image: str) -> dg.MetadataValue:
    return dg.MetadataValue.md(f"![{description}]({image})")


def profile_chart(lake: Lake, manifest: Manifest) -> Metadata:
    import pyarrow.parquet as pq

    from hospital_lakehouse.market.charts import rate_profile

    with lake.scratch() as scratch:
        path = lake.storage.local_path(manifest.artifacts[PROFILE].path, scratch)
        rows = pq.ParquetFile(path).read().to_pylist()
    return {"rate profile": picture("Stated rates by methodology", rate_profile(rows))}


def _rates_kept(lake: Lake, manifest: Manifest) -> Verdict:
    publisher = manifest.run.publisher_id
    before = next(iter(previous(registered_runs(lake.catalog, [publisher]))), None)
    if before is None:
        return Verdict(True, "This is the publisher's first file.")
    try:
        had = read_manifest(lake, before).manifest.rows["stg_payer_rate"]
    except DamagedRunError as error:
        return Verdict(False, f"The file before cannot be counted. {error}")
    has = manifest.rows["stg_payer_rate"]
    lost = max(had - has, 0) / max(had, 1)
    says = f"The file has {has:,} rates, and the one of {before.effective_date} had {had:,}."
    if lost >= LARGE_LOSS:
        says += f" {lost:.0%} are lost. See `civiclake hospital changes {publisher}`."
    return Verdict(lost < LARGE_LOSS, says, {"rates": has, "before": had, "share lost": lost})


RATES_KEPT = RunCheck(
    model_key("stg_payer_rate"),
    "rates_kept",
    f"The file has lost less than {LARGE_LOSS:.0%} of the rates of the publisher's file before it.",
    _rates_kept,
)
