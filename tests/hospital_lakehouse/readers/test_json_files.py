"""JSON as it is really published, and JSON that is broken."""

import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hospital_lakehouse.errors import REFUSALS
from hospital_lakehouse.readers.json import outline as json_outline
from hospital_lakehouse.readers.json.scan import brackets, count_keys
from source_files.unpack import SourceFile
from tests.hospital_lakehouse.price_files import as_json, group, hospital, item, modifier, rate

DOCUMENT = hospital(
    item(group(rate(100.5, "Élan Santé"), rate(7, plan="HMO"), modifier_code=["50"])),
    item(description='Screw 3.5" [kit] {x}, \\', drug_information={"unit": 2, "type": "EA"}),
    modifier_information=[modifier("50")],
)
CLEAN = as_json(DOCUMENT, indent=1, ensure_ascii=False)
SAME = {
    "keys reordered": as_json(DOCUMENT, sort_keys=True),
    "items before the envelope": as_json(dict(reversed(DOCUMENT.items()))),
    "one line": as_json(DOCUMENT, separators=(",", ":")),
    "spaces and tabs": as_json(DOCUMENT, separators=(" ,\r\n", "\t:  ")),
    "byte-order mark": b"\xef\xbb\xbf" + CLEAN,
    "gzip": gzip.compress(CLEAN),
    "UTF-16": CLEAN.decode().encode("utf-16"),
    "Windows-1252": CLEAN.decode().encode("cp1252"),
    "numbers as strings": as_json(json.loads(CLEAN, parse_float=str, parse_int=str)),
    "short version label": CLEAN.replace(b'"3.0.0"', b"3.0"),
    "letter case": CLEAN.replace(b"outpatient", b"Outpatient").replace(b"plan_name", b"Plan_Name"),
    "off-schema key": as_json(DOCUMENT).replace(b'"modifier_code": ["50"]', b'"modifiers": "50"'),
    "nulls and blanks": CLEAN.replace(
        b'"methodology"', b'"count": null, "count": null, "median_amount": "", "methodology"'
    ),
}
BROKEN = {
    "empty": (b"", "is empty"),
    "web page": (b"<!DOCTYPE html><html><body>Sign in</body></html>", "is a web page"),
    "prose": (b"Prices are available on request.\n", "not a CMS template"),
    "cut in the items": (CLEAN[: CLEAN.index(b"HMO")], "line 47, column 22 (byte"),
    "cut after the items": (CLEAN[:-30], "cut off"),
    "cut gzip": (gzip.compress(CLEAN)[:-40], "cut off"),
    "stray quote": (CLEAN.replace(b'"HMO"', b'"H"MO"'), "line 47, column"),
    "missing comma": (CLEAN.replace(b'"HMO",', b'"HMO"'), "line 48, column"),
    "fault after the items": (CLEAN.replace(b'"Modifier 50"', b"Modifier"), "line 91, column"),
    "trailing text": (CLEAN + b" thanks", "trailing characters"),
    "a last backslash": (CLEAN + b"\\", "trailing characters"),
    "two hospitals": (CLEAN + CLEAN, "not valid JSON"),
    "an array": (b"[" + CLEAN + b"]", "not an object"),
    "other JSON": (b'{"prices": []}', "not a CMS template"),
    "no items": (as_json(hospital(standard_charge_information=[])), "no prices"),
    "an insurer's": (b'{"reporting_entity_name": "Alder", "in_network": []}', "insurer's"),
    "too deep": (CLEAN.replace(b'"HMO"', b"[" * 100_000 + b"]" * 100_000), "nested over the limit"),
}


def test_how_the_json_is_saved_makes_no_difference(load):
    expected = load.rates(CLEAN, "clean")
    assert len(expected) == 3
    for number, (name, content) in enumerate(SAME.items()):
        assert load.rates(content, f"other-{number}") == expected, name
    assert load.sql("SELECT DISTINCT file_version FROM hospital.hospital_file") == [("3.0.0",)]


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_file_is_refused_with_its_place_and_cause(load, name):
    content, words = BROKEN[name]
    message = load.refusal(content)
    assert message.startswith("prices.dat")
    assert words in message


def test_unknown_keys_are_findings_with_their_places(load):
    findings = load.findings(hospital(item(), item(group(rate(contract_id=7))), pid=1))
    assert findings["unknown_key"].message.endswith("contract_id; pid.")
    assert findings["unknown_key"].locations == [
        "pid",
        "standard_charge_information[1].standard_charges[0].payers_information[0]",
    ]


def test_a_key_with_two_values_is_not_settled_by_its_order(load):
    twice = b'"standard_charge_dollar": 7, "standard_charge_dollar": 8'
    assert "appears twice" in load.refusal(CLEAN.replace(b'"standard_charge_dollar": 7', twice))


def test_template_v2_is_told_by_its_shape(load):
    rates = [rate(None, standard_charge_percentage=50, estimated_amount=70), rate(None, plan="HMO")]
    document = hospital(
        item(group(*rates), drug_information={"unit": "one vial", "type": "EA"}),
        **dict.fromkeys(["location_name", "type_2_npi", "attestation"]),
        hospital_location=["Linden North"],
        affirmation={"confirm_affirmation": True},
        version="",
    )
    assert "payer_without_charge" not in load.findings(document)
    assert load.sql(
        "SELECT file_version, location_names, attestation_confirmed FROM hospital.hospital_file"
    ) == [("2.0.0", ["Linden North"], True)]
    assert load.sql(
        "SELECT estimated_amount, median_amount FROM hospital.stg_payer_rate ORDER BY rate_ordinal"
    ) == [(70, None), (None, None)]
    assert load.sql("SELECT drug_unit, drug_unit_text FROM hospital.stg_charge_item") == [
        (None, "one vial")
    ]


def test_an_endless_item_is_refused(load, monkeypatch):
    monkeypatch.setattr(json_outline, "MAX_ELEMENT_BYTES", 1 << 20)
    assert "longer than the limit" in load.refusal(hospital(item(description="x" * (3 << 20))))


texts = st.text('"\\[]{}:, aé\n', max_size=8)
values = st.recursive(
    texts | st.integers(0, 9),
    lambda inner: st.lists(inner) | st.dictionaries(texts, inner),
    max_leaves=12,
)


def containers(value):
    children = value.values() if isinstance(value, dict) else value
    return (
        [value, *(c for v in children for c in containers(v))]
        if isinstance(value, dict | list)
        else []
    )


@given(values, st.integers(1, 70))
def test_the_scan_sees_only_what_is_outside_strings(value, block_size):
    text = json.dumps(value, ensure_ascii=False).encode()
    blocks = [text[start : start + block_size] for start in range(0, len(text), block_size)]
    opens = [opened for found in brackets(blocks) for opened in found.opens]
    assert (sum(opens), len(opens)) == (len(containers(value)), 2 * len(containers(value)))
    assert count_keys(text) == sum(len(c) for c in containers(value) if isinstance(c, dict))


def check_against_the_standard_library(path, edits):
    text = bytearray(as_json(DOCUMENT))
    for position, length, inserted in edits:
        text[position : position + length] = inserted.encode()
    path.write_bytes(text)
    try:
        expected = json.loads(text)["standard_charge_information"]
    except (ValueError, KeyError, TypeError):
        expected = None
    try:
        runs = json_outline.Outline(SourceFile(path), "utf-8").runs(json_outline.EXACT_TEXTS)
        found = [json.loads(bytes(element)) for elements, _, _ in runs for element in elements]
    except REFUSALS:
        found = None
    assert found == (expected if isinstance(expected, list) else None)


edits = st.lists(
    st.tuples(st.integers(0, len(as_json(DOCUMENT))), st.integers(0, 40), texts), max_size=3
)


@given(edits)
def test_damaged_json_is_read_as_the_standard_library_reads_it_or_refused(tmp_path_factory, edits):
    check_against_the_standard_library(tmp_path_factory.getbasetemp() / "damaged.json", edits)


@pytest.mark.exhaustive
@settings(max_examples=20_000)
@given(edits)
def test_much_more_damaged_json(tmp_path_factory, edits):
    check_against_the_standard_library(tmp_path_factory.getbasetemp() / "damaged.json", edits)


@pytest.mark.parametrize("key, stated", [("modifiers", "50"), ("modifier_code", ["50"])])
def test_modifiers_on_an_item_apply_to_its_groups(load, key, stated):
    groups = group(rate(1)), group(rate(2), modifiers="LT"), group(rate(3), modifier_code=["50"])
    found = load.findings(hospital(item(group(rate(4))), item(*groups, **{key: stated})))
    assert found["modifier_on_item"].locations == ["standard_charge_information[1]"]
    assert load.sql(
        "SELECT modifier_codes FROM hospital.stg_charge_group ORDER BY item_ordinal, group_ordinal"
    ) == [([],), (["50"],), (["50", "LT"],), (["50"],)]


def test_a_percentage_that_looks_like_a_fraction_is_reported_and_kept(load):
    rates = (rate(None, plan=str(n), standard_charge_percentage=n) for n in (0.405, 40.5))
    found = load.findings(hospital(item(group(*rates))))
    assert found["percentage_looks_like_fraction"].occurrences == 1
    least = "SELECT min(standard_charge_percentage)::DOUBLE FROM hospital.stg_payer_rate"
    assert load.sql(least) == [(0.405,)]
