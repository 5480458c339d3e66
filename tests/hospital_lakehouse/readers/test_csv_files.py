"""CSV as it is really saved, and CSV that is broken."""

import csv
import gzip
import io
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hospital_lakehouse.errors import UnreadableFileError
from hospital_lakehouse.readers.csv import index as csv_index
from hospital_lakehouse.readers.csv import rows as csv_rows
from tests.archives import zipped
from tests.hospital_lakehouse.price_files import (
    as_csv,
    as_json,
    as_tall,
    as_wide,
    group,
    hospital,
    item,
    modifier,
    rate,
    table,
)

DOCUMENT = hospital(
    item(
        group(rate(1200, "Élan Santé"), rate(7.25, plan="HMO"), modifier_code=["50", "LT"]),
        group(rate(300), setting="inpatient"),
    ),
    item(description='Screw, 3.5"\nlong', codes=[("278", "RC"), ("C1713", "HCPCS")]),
    modifier_information=[modifier("50")],
)


def ways_to_save(rows):
    clean, top, body = as_csv(rows), rows[:3], rows[3:]
    padded = [[f" {cell} " if cell is not None else " " for cell in row] for row in rows]
    return {
        "semicolons": as_csv(rows, delimiter=";"),
        "tabs, all quoted": as_csv(rows, delimiter="\t", quoting=csv.QUOTE_ALL),
        "CR line ends": as_csv(rows, lineterminator="\r", quoting=csv.QUOTE_ALL),
        "no last line end": clean.rstrip(),
        "Windows-1252": as_csv(rows, "cp1252"),
        "UTF-16": as_csv(rows, "utf-16"),
        "gzip": gzip.compress(clean),
        "zip with clutter": zipped({"a/p.csv": clean, "__MACOSX/._p.csv": "x", "ReadMe": "a,b"}),
        "a title and empty rows": as_csv([["Our prices"], [], *top, [None] * 5, *body, []]),
        "padded cells": as_csv(padded).replace(b"|negotiated", b" | negotiated"),
        "space before quotes": as_csv(rows, delimiter="\x01").replace(b"\x01", b", "),
        "Title Case": clean.replace(b"fee schedule", b"Fee Schedule")
        .replace(b"standard_charge", b"Standard_Charge")
        .replace(b"CPT", b"cpt"),
        "dollar signs": clean.replace(b",1200,", b',"$1,200.00",'),
        "rows reversed": as_csv([*top, *reversed(body)]),
        "columns reversed": as_csv(row[::-1] for row in rows),
        "a comma after each row": as_csv([*top, *([*row, None] for row in body)]),
        "empty cells dropped": as_csv(rows, lineterminator="\n").replace(b",\n", b"\n"),
    }


@pytest.mark.parametrize("wide", [False, True])
def test_how_the_csv_is_saved_makes_no_difference(load, wide):
    expected = load.rates(as_json(DOCUMENT), "json")
    assert len(expected) == 4
    for number, (name, content) in enumerate(ways_to_save(table(DOCUMENT, wide)).items()):
        assert load.rates(content, f"other-{number}") == expected, name
    counts = "SELECT DISTINCT period, item_count, charge_group_count FROM hospital.hospital_file"
    assert load.sql(counts) == [("2026-04", 2, 3)]


CLEAN = as_tall(DOCUMENT)
BROKEN = {
    "cut between cells": (CLEAN[: CLEAN.index(b"HMO")], "row 5: the file is cut off"),
    "cut in a quoted cell": (CLEAN[: CLEAN.index(b"long")], "row 7: the file is cut off"),
    "only a header": (as_csv(table(DOCUMENT, False)[:3]), "no items"),
    "a chargemaster": (b"Charge #,Description,Amount\n1,ROOM,7000\n", "not a CMS template"),
    "a column twice": (CLEAN.replace(b"standard_charge|min", b"standard_charge|gross"), "twice"),
    "an unquoted comma": (CLEAN.replace(b",1200,", b",1,200,"), "row 4"),
    "decimal commas": (CLEAN.replace(b"7.25", b'"7,25"'), 'and is "7,25"'),
    "several files": (zipped({"north": CLEAN, "south": as_json(DOCUMENT)}), "several price files"),
    "no file": (zipped({"a": "a,b", "b": "c,d"}), "no CMS price file"),
    "too wide": (as_csv([["x"] * 20_001]), "over the limit of 20,000"),
    "an endless row": (CLEAN + b'"' + b"x" * (20 << 20), "longer than the limit"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_file_is_refused_with_its_place_and_cause(load, name):
    content, words = BROKEN[name]
    message = load.refusal(content)
    assert message.startswith("prices.dat")
    assert words in message


def test_raw_rows_are_unaltered_and_rates_know_theirs(load):
    content = CLEAN.replace(b"\r\nMRI", b"\r\n\r\n MRI", 1)
    load(content)
    [(number, text)] = load.sql(
        "SELECT source_position, raw_text FROM hospital.stg_payer_rate "
        "JOIN hospital.raw_hospital_items USING (source_position) "
        "WHERE standard_charge_dollar = 1200"
    )
    assert (number, text.encode()) == (5, content.split(b"\r\n")[4])


@pytest.mark.parametrize("layout", [as_tall, as_wide])
def test_modifier_rows_define_modifiers_and_are_never_prices(load, layout):
    definition = modifier("50 | 62", ("Alder Health", "PPO"), ("Birch Mutual", "HMO"))
    definition["modifier_payer_information"][0]["standard_charge_percentage"] = 150
    rows = load(layout(hospital(modifier_information=[definition]))).manifest.rows
    assert (rows["int_rate_observation"], rows["stg_modifier"]) == (1, 1)
    assert load.sql(
        "SELECT code, payer_name, adjustment FROM hospital.stg_modifier_payer "
        "JOIN hospital.stg_modifier USING (modifier_id) ORDER BY mapping_ordinal"
    ) == [("50|62", "Alder Health", "150%"), ("50|62", "Birch Mutual", None)]


def test_a_payer_block_without_a_plan_loads_with_a_finding(load):
    findings = load.findings(as_wide(hospital(item(group(rate(plan=None))))))
    assert findings["plan_missing"].locations == ["row 4, Alder Health"]
    assert load.sql("SELECT payer_name, plan_name FROM hospital.stg_payer_rate") == [
        ("Alder Health", None)
    ]


def test_a_tall_rows_notes_belong_to_its_rate_or_else_to_its_group(load):
    rows = table(hospital(item(group(rate(additional_payer_notes="Per visit")), group())), False)
    rows[-1][-1] = "List price"
    load(as_csv(rows))
    assert load.sql(
        "SELECT additional_payer_notes, additional_generic_notes FROM hospital.stg_payer_rate "
        "JOIN hospital.stg_charge_group USING (charge_group_id)"
    ) == [("Per visit", "List price")]


def test_odd_rows_among_many_are_each_found_in_their_place(load):
    rows = table(hospital(*(item(description=f"Item {n}") for n in range(200))), wide=False)
    rows[69].pop()
    rows[149] += ["1", "2"]
    found = load.findings(as_csv(rows), max_rejected=0.01)["row_length_differs"]
    assert found.locations == ["row 70", "row 150"]
    assert load.sql("SELECT source_position, reason FROM hospital.rejected_row") == [
        (150, f"the row has {len(rows[149])} cells, and the header has {len(rows[2])}")
    ]
    assert load.sql("SELECT count(*) FROM hospital.stg_payer_rate") == [(199,)]


def test_five_thousand_columns(load):
    rates = [rate(number + 1, plan=f"Plan {number}") for number in range(560)]
    assert load(as_wide(hospital(item(group(*rates))))).manifest.rows["stg_payer_rate"] == 560


@pytest.mark.parametrize("layout", [as_tall, as_wide])
@pytest.mark.parametrize("batch_rates", [8, 1000])
def test_an_item_may_be_larger_than_a_piece_or_a_batch(load, monkeypatch, layout, batch_rates):
    monkeypatch.setattr(csv_index, "PIECE_BYTES", 300)
    monkeypatch.setattr(csv_index, "CSV_BATCH_RATES", batch_rates)
    groups = [group(*(rate(n + 1) for n in range(25)), gross_charge=gross) for gross in (1, 2)]
    load(layout(hospital(item(description="A"), item(*groups), item(description="B"))))
    assert load.sql(
        "SELECT item_ordinal, group_ordinal, max(rate_ordinal), sum(standard_charge_dollar) "
        "FROM hospital.stg_payer_rate GROUP BY ALL ORDER BY ALL"
    ) == [(0, 0, 0, 100), (1, 0, 24, 325), (1, 1, 24, 325), (2, 0, 0, Decimal(100))]


def check_against_the_standard_library(text, block_size):
    dialect, content = csv_rows.RowParser(",", "fuzz"), text.encode()
    blocks = [content[start : start + block_size] for start in range(0, len(content), block_size)]
    # After an open quote, a further line is still part of the last cell.
    *rows, last = csv.reader(io.StringIO(text + "\nend", newline=""), skipinitialspace=True)
    try:
        texts = [row for found in dialect.split(blocks) for row in found.texts.to_pylist()]
    except UnreadableFileError:
        assert last != ["end"]
        return
    assert last == ["end"]
    filled = [row for row in rows if "".join(row).strip('", \r\n')]
    assert list(map(dialect.cells, texts)) == filled
    for row, cells in zip(texts, filled, strict=True):
        if columns := dialect.columns(row, 1, len(cells), range(len(cells))):
            fast = [column[0].as_py() or "" for column in columns.values()]
            assert list(map(str.strip, fast)) == list(map(str.strip, cells))


fuzzed = given(st.text('a,"\r\n é', max_size=24), st.integers(1, 24))


@fuzzed
def test_rows_are_split_as_the_standard_library_splits_them(text, block_size):
    check_against_the_standard_library(text, block_size)


@pytest.mark.exhaustive
@settings(max_examples=20_000)
@fuzzed
def test_many_more_rows(text, block_size):
    check_against_the_standard_library(text, block_size)
