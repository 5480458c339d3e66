"""Every contract can fail: by a publisher's fault into `rejected_row`, or by ours to an error."""

import json

import msgspec
import pytest

from hospital_lakehouse.errors import BrokenInvariantError, TooManyRejectedError
from hospital_lakehouse.models.declarations import models
from tests.hospital_lakehouse.price_files import (
    as_json,
    as_tall,
    as_wide,
    group,
    hospital,
    item,
    modifier,
    rate,
)


def items(*elements):
    return hospital(*elements, item(description="A sound item"))


def definitions(*elements):
    return hospital(modifier_information=list(elements))


PUBLISHER_FAULTS = {
    "stg_charge_item.well_formed": items(item(standard_charges="none")),
    "stg_charge_item.drug_type_accepted": items(item(drug_information={"unit": 1, "type": "CUP"})),
    "stg_charge_item.amounts_positive": items(item(drug_information={"unit": -1, "type": "ML"})),
    "stg_charge_code.well_formed": items(item(code_information=["70551"])),
    "stg_charge_code.code_stated": items(item(codes=[(" ", "CPT")])),
    "stg_charge_code.code_type_accepted": items(item(codes=[("1", "SKU")])),
    "stg_charge_group.well_formed": items(item(7)),
    "stg_charge_group.setting_accepted": items(item(group(setting="home"))),
    "stg_charge_group.amounts_positive": items(item(group(gross_charge=-1))),
    "stg_payer_rate.well_formed": items(item(group(None))),
    "stg_payer_rate.amounts_positive": items(item(group(rate("ask")))),
    "stg_payer_rate.methodology_accepted": items(item(group(rate(methodology="flat")))),
    "stg_payer_rate.payer_named": items(item(group(rate(payer=None)))),
    "stg_modifier.well_formed": definitions("50"),
    "stg_modifier.modifier_coded": definitions(modifier("")),
    "stg_modifier.setting_accepted": definitions(modifier("50", setting="home")),
    "stg_modifier.definitions_disjoint": definitions(modifier("50"), modifier("50")),
    "stg_modifier_payer.well_formed": definitions(modifier("50", modifier_payer_information=[1])),
}
KEEP_THEIR_PRICE = {
    *(name for name in PUBLISHER_FAULTS if name.startswith("stg_charge_code")),
    *("stg_charge_item.drug_type_accepted", "stg_charge_item.amounts_positive"),
    "stg_payer_rate.methodology_accepted",
}
DOUBLED = "FROM model UNION ALL FROM model"
# How to get each model's query wrong so that it breaks the contract.
OUR_FAULTS = {
    "raw_hospital_items.raw_hash_matches": "SELECT * REPLACE (' ' AS raw_text) FROM model",
    "raw_hospital_items.positions_unique": DOUBLED,
    "raw_hospital_items.counts_reconcile": "FROM model LIMIT 1",
    "raw_modifier_information.raw_hash_matches": "SELECT * REPLACE ('' AS raw_sha256) FROM model",
    "raw_modifier_information.positions_unique": DOUBLED,
    "stg_modifier.ordinals_gapless": "SELECT * REPLACE (7::BIGINT AS modifier_ordinal) FROM model",
    "stg_charge_code.ordinals_gapless": DOUBLED,
    "stg_charge_code.parent_exists": "SELECT * REPLACE ('x' AS item_id) FROM model",
    "stg_payer_rate.declared_types": "SELECT * REPLACE (1.5::DOUBLE AS median_amount) FROM model",
    "stg_payer_rate.counts_reconcile": "FROM model WHERE item_ordinal = 0",
    "stg_charge_modifier.definition_exists": "SELECT * REPLACE ('x' AS modifier_id) FROM model",
    "int_rate_observation.one_representation": "SELECT * REPLACE ('' AS rate_algorithm) FROM model",
    "mart_segmented_dollar_rate.only_stated_dollars": (
        "SELECT * REPLACE (gross_charge AS dollar_amount) FROM model"
    ),
    "mart_file_rate_profile.observations_all_counted": DOUBLED,
    "file_finding.codes_unique": DOUBLED,
    "file_finding.findings_cited": "SELECT * REPLACE ([]::VARCHAR[] AS citations) FROM model",
}
# These come from one piece of code for all models, so one failing model shows that they work.
GENERATED = {"declared_types", "counts_reconcile", "ordinals_gapless", "parent_exists"}


def test_every_contract_has_a_test_that_makes_it_fail():
    tested = {*PUBLISHER_FAULTS, *OUR_FAULTS}
    declared = {f"{name}.{c}" for name, model in models().items() for c in model.contracts}
    assert {name.split(".")[1] for name in declared - tested} <= GENERATED
    assert {name.split(".")[1] for name in tested} >= GENERATED


@pytest.mark.parametrize("name", PUBLISHER_FAULTS)
def test_a_publishers_fault_is_set_aside(load, name):
    model, contract = name.split(".")
    manifest = load(PUBLISHER_FAULTS[name], max_rejected=1).manifest
    own = "SELECT DISTINCT model, contract FROM hospital.rejected_row WHERE row_id = caused_by"
    assert load.sql(own) == [(model, contract)]
    assert manifest.models[model].breaches[contract] > 0
    assert manifest.rows["mart_segmented_dollar_rate"] == 1 + (name in KEEP_THEIR_PRICE)
    assert any(name in finding.message for finding in manifest.inspection)


@pytest.mark.parametrize("name", OUR_FAULTS)
def test_a_fault_of_ours_fails_whatever_the_threshold(load, monkeypatch, name):
    model, contract = name.split(".")
    wrong = f"WITH model AS ({models()[model].sql}) {OUR_FAULTS[name]}"
    monkeypatch.setitem(models(), model, msgspec.structs.replace(models()[model], sql=wrong))
    named = item(group(rate(), modifier_code=["50"]), odd_key=1)
    with pytest.raises(BrokenInvariantError) as broken:
        load(hospital(named, item(), modifier_information=[modifier("50")]), max_rejected=1)
    assert (broken.value.model, broken.value.contract) == (model, contract)
    assert broken.value.rows
    assert not load.published()


def test_no_bad_amount_becomes_null_or_another_number(load):
    bad = ["ask", True, -5, 1e40, 1e-11, "12,5", "1_000", "1,2,3", "50%", "NaN", [1], {"a": 1}]
    rates = [rate(value, plan=f"Plan {number}") for number, value in enumerate(bad)]
    load(hospital(item(group(*rates, rate("$1,200.50")))), max_rejected=1)
    assert load.sql("SELECT standard_charge_dollar FROM hospital.stg_payer_rate") == [(1200.5,)]
    reasons = load.sql("SELECT reason FROM hospital.rejected_row ORDER BY ordinal")
    assert len(reasons) == len(bad)
    assert reasons[0] == ('standard_charge_dollar must be a positive number, and is "ask"',)


def test_a_rejected_item_takes_its_descendants_along(load):
    charges = group(rate(), rate(plan="HMO", median_amount="ask"), modifier_code=["50"])
    load(hospital(item(), item(charges, code_information="70551")), max_rejected=1)
    assert dict(load.sql("SELECT model, count(*) FROM hospital.rejected_row GROUP BY 1")) == {
        "stg_charge_item": 1,
        "stg_charge_group": 1,
        "stg_charge_modifier": 1,
        "stg_payer_rate": 2,
    }


@pytest.mark.parametrize(
    ("layout", "place"),
    [
        (as_json, "standard_charge_information[1].code_information[1]"),
        (as_tall, "row 5"),
        (as_wide, "row 5"),
    ],
)
def test_a_rejected_row_has_its_place_and_its_stated_values(load, layout, place):
    load(layout(hospital(item(), item(codes=[("70551", "CPT"), ("1", "SKU")]))))
    [(found, stated)] = load.sql("SELECT place, stated_json FROM hospital.rejected_row")
    assert (found, json.loads(stated)["code_type"]) == (place, "SKU")


def test_the_threshold_is_a_share_and_is_checked_on_reuse_too(load):
    document = hospital(item(group(rate(-1), *(rate(plan=f"P{n}") for n in range(999)))))
    assert "--max-rejected 0.002" in load.refusal(document, max_rejected=0.0009)
    built = load(document)
    assert (built.manifest.rejections.rates, built.manifest.rows["stg_payer_rate"]) == (1, 999)
    with pytest.raises(TooManyRejectedError, match=r"payers_information\[0\].*1 of 1,000 rates"):
        load(document, max_rejected=0)
    assert load(document, max_rejected=0.5).reused


def test_groups_have_a_share_of_their_own(load):
    document = hospital(
        item(group(gross_charge="ask"), group(*(rate(plan=f"P{n}") for n in range(9))))
    )
    assert "1 of 2 charge groups" in load.refusal(document, max_rejected=0.4)
