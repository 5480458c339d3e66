"""What the models hold for a file that is in order."""

import hashlib
import json
from decimal import Decimal
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from hospital_lakehouse import options
from hospital_lakehouse.errors import OutOfMemoryError
from hospital_lakehouse.models.declarations import models
from hospital_lakehouse.models.reference import reference_page
from tests.hospital_lakehouse.price_files import (
    ALLOWED,
    as_json,
    as_tall,
    as_wide,
    group,
    hospital,
    item,
    modifier,
    rate,
)

LAYOUTS = pytest.mark.parametrize("layout", [as_json, as_tall, as_wide])


def test_there_are_13_models_with_these_edges():
    edges = {name: set(model.inputs) for name, model in models().items() if model.layer != "run"}
    items, modifiers = {"raw_hospital_items"}, {"raw_modifier_information"}
    assert edges == {
        "raw_hospital_items": set(),
        "raw_modifier_information": set(),
        "stg_charge_item": items,
        "stg_charge_code": items,
        "stg_charge_group": items,
        "stg_payer_rate": items,
        "stg_modifier": modifiers,
        "stg_modifier_payer": modifiers,
        "stg_charge_modifier": {"stg_charge_group", "stg_modifier"},
        "int_rate_observation": {"stg_payer_rate"},
        "file_finding": {name for name in edges if name.startswith("stg_")}
        | {"int_rate_observation"},
        "mart_file_rate_profile": {"int_rate_observation"},
        "mart_segmented_dollar_rate": {name for name in edges if name.startswith("stg_")}
        - {"stg_payer_rate"}
        | {"int_rate_observation"},
    }


def test_the_reference_page_is_up_to_date():
    page = Path(__file__).parents[3] / "docs/hospitals/models.md"
    assert page.read_text() == reference_page(), "run `make docs`"


def test_each_file_has_its_declared_columns_and_lies_in_its_partition(load):
    manifest = load(hospital()).manifest
    partition = (
        f"publisher_id=linden/period=2026-04/file_version=3.0.0/run_id={manifest.run.run_id}"
    )
    for name, model in models().items():
        path = manifest.artifacts[name].path
        assert path == f"{model.table.location}/{partition}/part-0.parquet"
        schema = pq.read_schema(load.lake.storage.uri(path))
        assert schema.names == [column.name for column in model.table.all_columns]


def test_raw_rows_keep_the_exact_text_of_each_element(load):
    element = '{ "description":"Caf\\u00e9 \\"]\\\\" ,\r\n\t"standard_charges" : [ ] }'
    document = as_json(hospital("here", item())).replace(b'"here"', element.encode())
    load(document)
    [first, _] = load.sql("SELECT raw_text, raw_sha256 FROM hospital.raw_hospital_items ORDER BY 1")
    assert first == (element, hashlib.sha256(element.encode()).hexdigest())


@LAYOUTS
def test_amounts_are_exact_and_round_only_past_ten_places(load, layout):
    amounts = ["1234567890123456789.1234567891", "0.1", "2.00000000005", "1.5e3"]
    document = layout(hospital(item(group(*(rate(f"@{a}@", plan=a) for a in amounts)))))
    load(document.replace(b'"@', b"").replace(b'@"', b"").replace(b"@", b""))
    found = dict(
        load.sql("SELECT plan_name, dollar_amount FROM hospital.mart_segmented_dollar_rate")
    )
    expected = [amounts[0], "0.1", "2.0000000001", "1500"]
    assert [found[amount] for amount in amounts] == list(map(Decimal, expected))


@LAYOUTS
def test_codes_keep_their_order_and_do_not_multiply_rates(load, layout):
    codes = [("0611", "RC"), ("70551", "CPT"), ("4001", "CDM")]
    load(layout(hospital(item(codes=codes))))
    [(text,)] = load.sql("SELECT codes_json FROM hospital.mart_segmented_dollar_rate")
    assert json.loads(text) == [{"code": code, "type": kind} for code, kind in codes]


@LAYOUTS
def test_dollars_percentages_and_algorithms_are_kept_apart(load, layout):
    formulas = {"standard_charge_percentage": 70.5, "standard_charge_algorithm": "APC x 2"}
    load(layout(hospital(item(group(rate(100, **formulas, **ALLOWED), rate(0.01, plan="HMO"))))))
    assert load.sql(
        "SELECT rate_kind, rate_numeric, rate_algorithm, exclusion_reason "
        "FROM hospital.int_rate_observation ORDER BY ALL"
    ) == [
        ("algorithm", None, "APC x 2", "not_a_dollar_amount"),
        ("dollar", Decimal("0.01"), None, "placeholder_amount"),
        ("dollar", 100, None, None),
        ("percentage", Decimal("70.5"), None, "not_a_dollar_amount"),
    ]
    assert load.sql(
        "SELECT dollar_amount, comparison_segment, eligible_for_comparison "
        "FROM hospital.mart_segmented_dollar_rate ORDER BY ALL"
    ) == [(Decimal("0.01"), "fee schedule", False), (100, "fee schedule", True)]
    assert load.sql("SELECT sum(observation_count) FROM hospital.mart_file_rate_profile") == [(4,)]


def contexts(load, named, definitions):
    """The modifier context of one outpatient rate for each list of modifiers and payer."""
    groups = [
        group(rate(number + 1, payer), modifier_code=codes)
        for number, (codes, payer) in enumerate(named)
    ]
    load(hospital(item(*groups), modifier_information=definitions), max_rejected=1)
    query = "SELECT modifier_context_json FROM hospital.mart_segmented_dollar_rate"
    return [json.loads(text) for (text,) in load.sql(query + " ORDER BY dollar_amount")]


def test_modifiers_resolve_with_every_status(load):
    cases = {
        ("TC", "Alder Health"): ("exact", "exact"),
        (" ｔｃ ", "ALDER HEALTH"): ("canonical", "canonical"),
        ("TC", "Birch Mutual"): ("exact", "unresolved_payer_plan"),
        ("51", "Alder Health"): ("setting_mismatch", "modifier_setting_mismatch"),
        ("99", "Alder Health"): ("unresolved", "unresolved_modifier"),
        ("26", "STRASSE CARE"): ("exact", "canonical"),
    }
    definitions = [
        modifier("TC"),
        modifier("51", setting="inpatient"),
        modifier("26", ("Straße Care", "PPO"), ("Straße Care", "PPO"), setting="both"),
    ]
    found = contexts(load, [([code], payer) for code, payer in cases], definitions)
    statuses = [(one["resolution_status"], one["payer_mapping_status"]) for [one] in found]
    assert statuses == list(cases.values())
    assert found[3][0]["candidate_modifier_settings"] == ["inpatient"]


def test_the_definition_for_the_groups_setting_is_chosen(load):
    definitions = [modifier("50", setting=setting) for setting in ("inpatient", "outpatient")]
    [[found]] = contexts(load, [(["50"], "Alder Health")], definitions)
    assert found["modifier_setting"] == "outpatient"
    assert found["candidate_modifier_settings"] == ["inpatient", "outpatient"]


@pytest.mark.parametrize("settings", [(None, "inpatient"), ("both", "outpatient"), (None, None)])
def test_overlapping_definitions_are_all_rejected_and_resolve_nothing(load, settings):
    definitions = [modifier("tc", setting=settings[0]), modifier("TC", setting=settings[1])]
    [[found]] = contexts(load, [(["TC"], "Alder Health")], definitions)
    assert found["resolution_status"] == "unresolved"
    assert load.sql("SELECT model, count(*) FROM hospital.rejected_row GROUP BY 1 ORDER BY 1") == [
        ("stg_modifier", 2),
        ("stg_modifier_payer", 2),
    ]
    assert load.sql("SELECT rejected_group_count FROM hospital.hospital_file") == [(2,)]


def test_a_definition_of_the_whole_combination_comes_first(load):
    definitions = [modifier("50"), modifier("62"), modifier("50|62")]
    named = [(["62", "50"], "Alder Health"), (["50", "LT"], "Alder Health")]
    found = contexts(load, named, definitions)
    used = [[one["definition_code"] for one in context] for context in found]
    assert used == [["50|62", "50|62"], ["50", None]]


def test_a_file_with_modifiers_on_every_rate_fits_the_memory_limit(load):
    plans = [("Alder Health", f"Plan {number}") for number in range(10)]
    modified = item(group(*(rate(5, *plan) for plan in plans), modifier_code=["50", "LT"]))
    document = hospital(*[modified] * 12_000, modifier_information=[modifier("50", *plans)])
    engine = options.EngineSettings(threads=2)
    manifest = load(document, engine=engine).manifest
    assert manifest.rows["mart_segmented_dollar_rate"] == 120_000
    assert manifest.duckdb.requested["memory_limit"] == engine.attempts()[0].memory_limit


def test_a_build_that_runs_out_of_memory_gets_more_unless_the_limit_is_the_users(load, monkeypatch):
    monkeypatch.setattr(options, "BUFFER_MB_PER_THREAD", (2, 96))
    monkeypatch.setattr(options, "machine_threads", lambda: 2)
    document = hospital(*[item()] * 5000)
    with pytest.raises(OutOfMemoryError, match="memory limit of 4MB"):
        load(document, engine=options.EngineSettings("4MB"))
    manifest = load(document).manifest
    assert manifest.rows["stg_charge_item"] == 5000
    assert manifest.duckdb.requested["memory_limit"] == "192MB"
