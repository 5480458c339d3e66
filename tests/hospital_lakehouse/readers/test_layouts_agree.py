"""One random hospital gives the same rates as JSON, as tall CSV and as wide CSV."""

import random
from decimal import Decimal

import pytest

from tests.hospital_lakehouse.price_files import (
    ALLOWED,
    as_csv,
    as_json,
    group,
    hospital,
    item,
    rate,
    table,
)

WORDS = ["MRI", "knee", '3.5"', "a,b", "µg", "[kit]", "line\nbreak", "\\", "50%", "=1+1"]
PLANS = [(payer, plan) for payer in ("Alder", "Élan & Co.") for plan in ("PPO", "HMO, Gold", None)]
CODES = [("70551", "CPT"), ("0611", "RC"), ("470", "MS-DRG"), ("00093-8739", "NDC")]


def random_rate(rng):
    forms = [
        {"dollars": rng.randint(1, 10**7) / 100},
        {"standard_charge_percentage": rng.randint(1, 999) / 10, **ALLOWED},
        {"standard_charge_algorithm": rng.choice(WORDS), "additional_payer_notes": "See, also"},
    ]
    fields = {"dollars": None} | dict(zip(("payer", "plan"), rng.choice(PLANS), strict=True))
    for form in rng.sample(forms, rng.randint(1, 3)):
        fields |= form
    return rate(**fields, methodology=rng.choice(["case rate", "per diem", "other"]))


def random_item(rng):
    groups = [
        group(
            *(random_rate(rng) for _ in range(rng.randint(0, 6))),
            setting=rng.choice(["inpatient", "outpatient", "both"]),
            gross_charge=rng.choice([None, 10, 99.95]),
            modifier_code=rng.choice([None, ["50"], ["26", "LT"]]),
        )
        for _ in range(rng.randint(1, 3))
    ]
    return item(
        *groups,
        description=" ".join(rng.choices(WORDS, k=2)),
        codes=rng.sample(CODES, rng.randint(1, 3)),
        drug_information=rng.choice([None, {"unit": 2.5, "type": "ML"}]),
    )


@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(n, marks=pytest.mark.exhaustive) for n in range(3, 40))]
)
def test_the_three_layouts_give_the_same_rates(load, seed):
    rng = random.Random(seed)
    items = [random_item(rng) for _ in range(60)]
    written = [
        entry
        for element in items
        for charge in element["standard_charges"]
        for entry in charge.get("payers_information", [])
    ]
    expected = load.rates(as_json(hospital(*items)), "json")
    assert len(expected) == len(written)
    total = sum(Decimal(str(entry.get("standard_charge_dollar", 0))) for entry in written)
    assert load.sql("SELECT sum(dollar_amount) FROM hospital.mart_segmented_dollar_rate") == [
        (total,)
    ]
    for wide in (False, True):
        rows = table(hospital(*items), wide)
        shuffled = rows[:3] + rng.sample(rows[3:], len(rows) - 3)
        assert load.rates(as_csv(shuffled), f"wide-{wide}") == expected
