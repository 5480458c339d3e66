"""Real hospitals' files, and CMS's examples, give their known answers under default settings."""

import json
import os
from decimal import Decimal
from pathlib import Path

import pytest

FOLDER = os.environ.get("CIVICLAKE_CORPUS")
ANSWERS = {
    f"{listing.parent.name}/{name}": answer
    for listing in (sorted(Path(FOLDER).glob("*/expected.json")) if FOLDER else [])
    for name, answer in json.loads(listing.read_text()).items()
}
GRAINS = {"hospital/marthas-vineyard.tall.csv.gz": (2170, 3534)}


@pytest.mark.parametrize("name", ANSWERS)
def test_a_real_file_gives_its_answer(load, corpus, name):
    expected, content = ANSWERS[name], (corpus / name).read_bytes()
    if "refused" in expected:
        assert expected["refused"] in load.refusal(content)
        return
    manifest = load(content).manifest
    kinds = load.sql("SELECT rate_kind, count(*) FROM hospital.int_rate_observation GROUP BY ALL")
    [(total,)] = load.sql("SELECT sum(dollar_amount) FROM hospital.mart_segmented_dollar_rate")
    assert dict(kinds) == {
        kind: expected[kind] for kind in ("dollar", "percentage", "algorithm") if expected[kind]
    }
    assert round(total, 2) == Decimal(expected["dollar_sum"])
    assert manifest.rejections.rates == expected.get("rejected", 0)
    if name in GRAINS:
        assert (manifest.rows["stg_charge_item"], manifest.rows["stg_charge_group"]) == GRAINS[name]
