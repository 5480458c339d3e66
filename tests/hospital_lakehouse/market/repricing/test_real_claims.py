"""A repricing on the real market, worked out again in plain Python from what `compare` shows."""

import random
from collections import Counter

import polars as pl
import pytest

import civiclake

# Each kind of claim: its main code, the codes that may come with it, and its usual allowed amount.
CLAIMS = [
    ("MS-DRG:470", [], 45_000),
    ("MS-DRG:807", [], 18_000),
    ("MS-DRG:871", [], 50_000),
    ("CPT:45378", ["CPT:80053", "CPT:85025"], 3_000),
    ("CPT:47562", ["CPT:80053", "CPT:71046"], 16_000),
    ("CPT:99284", ["CPT:85025", "CPT:71046"], 2_500),
    ("CPT:70551", [], 1_200),
    ("CPT:80053", [], 60),
]


def invented_claims():
    """Each is a list of (code, units, allowed), with the main line first."""
    chance = random.Random(4)
    for main, others, usual in chance.choices(CLAIMS, k=400):
        beside = chance.sample(others, chance.randint(0, len(others)))
        yield [
            (main, 1, round(usual * chance.uniform(0.5, 1.5), 2)),
            *((code, chance.randint(1, 3), chance.randint(20, 200)) for code in beside),
        ]


def prices_by_hospital(lake):
    contract, paid = {}, {}
    for row in lake.compare(*{main for main, _, _ in CLAIMS}, "CPT:85025", "CPT:71046").to_dicts():
        setting = "inpatient" if "DRG" in row["code_key"] else "outpatient"
        form = [row[name] for name in ("setting", "billing_class", "modifiers", "price_type")]
        if form == [setting, "facility", None, "negotiated"] and row["plan_class"] == "commercial":
            key = row["publisher_id"], row["code_key"]
            if not row["no_vote_reason"]:
                contract[key] = float(row["median"])
            if (row["paid_code"] or "").startswith(("MS-DRG", "APC")):
                paid[key] = float(row["paid_amount"])
    return contract, paid


def test_a_repricing_equals_a_separate_calculation(real_market):
    lake, claims = civiclake.connect(real_market.path.parent), list(invented_claims())
    lines = [(number, *line) for number, claim in enumerate(claims) for line in claim]
    frame = pl.DataFrame(lines, ["claim", "code", "units", "allowed"], orient="row")
    answer = {row["publisher_id"]: row for row in lake.reprice(frame).to_dicts()}
    contract, paid = prices_by_hospital(lake)

    def costs_at(hospital):
        """For each line, its cost or None."""
        for claim in claims:
            whole = paid.get((hospital, claim[0][0]))
            for code, units, allowed in claim:
                if whole:
                    yield whole * allowed / sum(line[2] for line in claim)
                else:
                    yield contract.get((hospital, code), 0) * units or None

    usable = [key for key in answer if key != "dmc-harper"]
    costs = {key: list(costs_at(key)) for key in usable}
    compared = [key for key in usable if answer[key]["rank"]]
    shared = [all(costs[key][place] for key in compared) for place in range(len(lines))]
    assert len(compared) >= 6
    assert {answer[key]["basis"] for key in compared} >= {"contract", "mixed"}
    assert answer["dmc-harper"]["priced_cost"] is None
    for key in usable:
        expected = Counter()
        for cost, is_shared, (*_, allowed) in zip(costs[key], shared, lines, strict=True):
            if cost:
                share = allowed / frame["allowed"].sum()
                expected.update(priced_cost=cost, priced_allowed=allowed, priced_share=share)
            if is_shared and key in compared:
                expected.update(cost=cost, allowed=allowed, savings=allowed - cost)
        found = {name: float(answer[key][name]) for name in expected}
        assert found == pytest.approx(expected, rel=1e-6, abs=0.005), key
