"""Rows may change only with the fingerprint, or stale runs would be reused.

To record the outputs of a new fingerprint: CIVICLAKE_RECORD=1 pytest <this file>
"""

import gzip
import hashlib
import json
import os
from pathlib import Path

import pyarrow.parquet as pq

from hospital_lakehouse.errors import REFUSALS
from hospital_lakehouse.runs.identity import key_prefix, transformation_fingerprint
from tests.archives import zipped
from tests.hospital_lakehouse.price_files import (
    ALLOWED,
    as_csv,
    as_json,
    group,
    hospital,
    item,
    modifier,
    rate,
    table,
)

RECORDED = Path(__file__).with_name("recorded_outputs.json")
# These follow from the clock, the fingerprint, or how a library packs bytes.
VARYING = {
    *("run_id", "transformation_fingerprint", "admitted_at", "built_at"),
    *("source_file_id", "source_bytes"),
}

DOCUMENT = hospital(
    item(
        group(
            rate("$1,200.50", "Álder’s Health", additional_payer_notes='Two\nlines, "quoted"'),
            rate(None, standard_charge_percentage="70%", methodology="Other", **ALLOWED),
            rate(None, plan=None, standard_charge_algorithm=" By formula "),
            rate(None, "Birch", methodology=None, **ALLOWED),
            modifier_code=["50", "62"],
        ),
        group(rate("N/A"), rate("12,5"), rate(999999999), setting="Both", discounted_cash=0),
        codes=(("70551", "cpt"), ("0611", "RC")),
    ),
    item(group(rate(methodology="guess"), setting="home"), description="Visit"),
    item(description='Gauze 3.5"', drug_information={"unit": "2.0", "type": "ea"}),
    modifier_information=[modifier("50"), modifier("62|50", setting="outpatient")],
    last_updated_on="4/1/2026",
)


def samples():
    tall, wide = table(DOCUMENT, wide=False), table(DOCUMENT, wide=True)
    ragged = [["Prices"], *tall, [], [*tall[3], "surplus"], tall[4][:-1]]
    return {
        "json": as_json(DOCUMENT, indent=1),
        "json-utf-16-gzip": gzip.compress(json.dumps(DOCUMENT).encode("utf-16"), mtime=0),
        "tall-cp1252-ragged": as_csv(ragged, "cp1252", delimiter=";", lineterminator="\r"),
        "tall-padded-quotes": as_csv(tall).replace(b',"', b', "'),
        "tall-stray-byte": as_csv(tall).replace(b"Visit", b"Visit\xa0"),
        "wide-marked-zip": zipped({"a.csv": as_csv(wide, "utf-8-sig"), "readme.txt": b"Hello"}),
    }


def outputs(load, name, content):
    """A digest of each model's rows."""
    try:
        manifest = load(content, name, max_rejected=1).manifest
    except REFUSALS:
        return "refused"
    digests = {}
    for model, artifact in manifest.artifacts.items():
        stored = pq.ParquetFile(load.lake.storage.uri(artifact.path))
        columns = [column for column in stored.schema_arrow.names if column not in VARYING]
        text = "\n".join(sorted(map(repr, stored.read(columns).to_pylist())))
        text = text.replace(key_prefix(manifest.archived), "")
        digests[model] = hashlib.sha256(text.encode()).hexdigest()[:8]
    return digests


def test_rows_change_only_with_the_fingerprint(load):
    recorded = json.loads(RECORDED.read_text())
    found = {name: outputs(load, name, content) for name, content in samples().items()}
    if recorded["fingerprint"] == transformation_fingerprint():
        assert found == recorded["outputs"], "Rows have changed: raise READER_VERSION."
        return
    assert os.environ.get("CIVICLAKE_RECORD"), "The fingerprint is new: set CIVICLAKE_RECORD=1."
    record = {"fingerprint": transformation_fingerprint(), "outputs": found}
    RECORDED.write_text(json.dumps(record, indent=1) + "\n")
