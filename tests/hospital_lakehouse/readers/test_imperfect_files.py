"""Every price that can be read is kept: respellings, fillers, bad cells, and small hospitals."""

import pytest

from tests.hospital_lakehouse.price_files import (
    ALLOWED,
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

LAYOUTS = pytest.mark.parametrize("layout", [as_json, as_tall, as_wide])
PERCENT = "percent of total billed charges"
DOLLARS = "SELECT dollar_amount FROM hospital.mart_segmented_dollar_rate ORDER BY 1"
REJECTED = "SELECT model, field FROM hospital.rejected_row ORDER BY ALL"


def spelled(method, blank, zero, algorithm, setting, code_type, drug_type):
    rates = [
        rate(1, plan="A", methodology=method, standard_charge_percentage=blank),
        rate(2, plan="B", standard_charge_algorithm=blank, median_amount=zero),
        rate(zero, plan="C", **algorithm),
    ]
    charges = group(*rates, setting=setting, discounted_cash=zero, minimum=blank)
    drug = {"unit": 1, "type": drug_type}
    return hospital(item(charges, codes=[("470", code_type)], drug_information=drug))


@LAYOUTS
def test_plain_respellings_give_the_clean_files_rates_and_a_finding(load, layout):
    formula = "105% of Medicare"
    clean = spelled(
        PERCENT, None, None, {"standard_charge_algorithm": formula}, "inpatient", "MS-DRG", "EA"
    )
    expected = load.rates(layout(clean), "clean")
    for blank, zero in (("N/A", "$0"), ("–", 0), ("-", "0.00")):
        odd = spelled(
            "PERCENTAGE OF TOTAL BILLED CHARGES",
            *(blank, zero, {"standard_charge_percentage": formula}, "IP", "MS DRG", "Each"),
        )
        assert load.rates(layout(odd), "linden") == expected
    manifest = load(layout(odd)).manifest
    respelled = {
        f"{name}_respelled" for name in ("methodology", "setting", "code_type", "drug_type")
    }
    found = {finding.code for finding in manifest.inspection}
    assert found >= {*respelled, "filler_for_blank", "percentage_is_algorithm"}
    assert manifest.rows["rejected_row"] == 0


@pytest.mark.parametrize(
    "fault",
    [
        {"methodology": None},
        {"methodology": "Per-Diem"},
        {"median_amount": "N/A"},
        {"median_amount": "?"},
    ],
)
def test_a_limit_of_zero_allows_no_repair_also_on_reuse(load, fault):
    document = hospital(item(group(rate(5, **fault))))
    assert "--max-rejected 0.001" in load.refusal(document, max_rejected=0)
    load(document)
    assert load.sql(DOLLARS) == [(5,)]
    assert "payers_information[0]" in load.refusal(document, max_rejected=0)


@LAYOUTS
def test_a_bad_cell_is_set_aside_alone_where_its_row_still_has_a_price(load, layout):
    rates = [rate(1, plan="A", median_amount="ask"), rate(2, plan="B", methodology="guess")]
    charges = group(*rates, setting="home", gross_charge="call us", maximum=-1)
    drug = {"unit": "some", "type": "CUP"}
    bad = item(charges, codes=[("70551", "CPT"), ("1", "SKU")], drug_information=drug)
    manifest = load(layout(hospital(bad))).manifest
    assert (load.sql(DOLLARS), manifest.rejections.share) == ([(1,), (2,)], 0)
    assert load.sql(REJECTED) == [
        ("stg_charge_code", None),
        *(("stg_charge_group", field) for field in ("gross_charge", "maximum", "setting")),
        *(("stg_charge_item", field) for field in ("drug_type", "drug_unit")),
        *(("stg_payer_rate", field) for field in ("median_amount", "methodology")),
    ]
    assert load.sql(
        "SELECT comparison_segment, setting, gross_charge, drug_unit, codes_json "
        "FROM hospital.mart_segmented_dollar_rate WHERE dollar_amount = 2"
    ) == [(None, None, None, None, '[{"code":"70551","type":"CPT"}]')]
    assert "minimum_above_maximum" not in {finding.code for finding in manifest.inspection}


def test_unreadable_amounts_are_no_placeholders(load):
    rates = [rate("ask"), rate(-3), rate(5, median_amount="ask"), rate(0.01)]
    findings = load.findings(hospital(item(group(*rates, gross_charge="?"))), max_rejected=1)
    assert findings["placeholder_amount"].occurrences == 1
    assert "placeholder_list_price" not in findings


@LAYOUTS
@pytest.mark.parametrize(
    "cells",
    [
        {"standard_charge_percentage": "Per Diem", "methodology": None},
        {"methodology": "812.50"},
        {
            "standard_charge_percentage": 200,
            "methodology": None,
            "additional_payer_notes": "case rate",
        },
    ],
)
def test_a_row_whose_cells_have_shifted_is_rejected_whole(load, layout, cells):
    noted = rate(7, plan="HMO", methodology=None, additional_payer_notes="Per diem")
    load(layout(hospital(item(group(rate(1, **cells), noted)))), max_rejected=1)
    [(reason,)] = load.sql("SELECT reason FROM hospital.rejected_row")
    assert "shifted" in reason
    assert load.sql(DOLLARS) == [(7,)]


def test_a_long_row_gets_no_repair_unless_all_rows_are_as_long(load):
    rates = [rate(dollars, methodology=None) for dollars in (5, 1200)]
    rows = table(hospital(item(group(*rates))), wide=False)
    load(as_csv([*rows[:3], *([*row, None] for row in rows[3:])]))
    assert load.sql(DOLLARS) == [(5,), (1200,)]
    load(as_csv(rows).replace(b",1200,", b",1,200,"), max_rejected=1)
    assert load.sql(DOLLARS) == [(5,)]


def test_a_wide_block_is_a_rate_by_its_allowed_amounts_and_not_by_a_filler(load):
    rates = [rate(None, plan="A", **ALLOWED), rate("N/A", plan="B"), rate(0, plan="C")]
    load(as_wide(hospital(item(group(*rates)))))
    assert load.sql("SELECT plan_name, median_amount FROM hospital.stg_payer_rate") == [("A", 90)]


def test_a_bar_after_a_payer_without_a_plan_makes_no_other_block(load):
    content = as_wide(hospital(item(group(rate(plan=None, **ALLOWED)))))
    load(content.replace(b"median_amount|Alder Health", b"median_amount|Alder Health|"))
    amounts = "SELECT standard_charge_dollar, median_amount FROM hospital.stg_payer_rate"
    assert load.sql(amounts) == [(100, 90)]


def test_a_modifier_defined_for_each_setting_applies_to_a_group_of_both(load):
    definitions = [modifier("50", setting=setting) for setting in ("inpatient", "outpatient")]
    definitions.append(modifier("LT", setting="outpatient"))
    charges = group(rate(), setting="both", modifier_code=["50", "LT"])
    load(hospital(item(charges), modifier_information=definitions))
    statuses = load.sql("SELECT code, resolution_status FROM hospital.stg_charge_modifier")
    assert dict(statuses) == {"50": "exact", "LT": "setting_mismatch"}


def test_a_file_that_a_spreadsheet_split_at_its_bars_is_refused_for_that(load):
    split = as_tall(hospital()).replace(b"|", b"\t")
    assert "a spreadsheet split the file at its | signs" in load.refusal(split)


RATES = "SELECT count(*), count(methodology) FROM hospital.stg_payer_rate"
SMALL_HOSPITALS = {
    "lake-martin.v2.wide.csv": (
        f"SELECT count(*), count_if(methodology = '{PERCENT}') FROM hospital.stg_payer_rate",
        (12_987, 2860),
    ),
    "bayhealth-emergency.v2.wide.csv": (RATES, (1443, 1443 - 37)),
    "rockford.v2.tall.csv": ("SELECT count(*) FROM hospital.stg_payer_rate", (1094,)),
    "na-in-percentage.csv": ("SELECT count(*) FROM hospital.mart_segmented_dollar_rate", (500,)),
    "one-zero-cash-price.csv": (
        "SELECT count(*), count(discounted_cash) FROM hospital.mart_segmented_dollar_rate",
        (501, 500),
    ),
    "allowed-amounts-only.wide.csv": (
        "SELECT median_amount, allowed_count, additional_payer_notes FROM hospital.stg_payer_rate "
        "JOIN hospital.stg_charge_code USING (item_id) WHERE code = '36415'",
        (12.5, "40", "paid with the visit"),
    ),
    "billing-classes.csv": (
        "SELECT count(*), list(DISTINCT billing_class) FILTER (billing_class IS NOT NULL) "
        "FROM hospital.mart_segmented_dollar_rate",
        (3, ["facility"]),
    ),
}


@pytest.mark.parametrize("name", SMALL_HOSPITALS)
def test_a_small_hospitals_file_loads_whole(load, corpus, name):
    query, expected = SMALL_HOSPITALS[name]
    assert load((corpus / "small-hospitals" / name).read_bytes()).manifest.rejections.share == 0
    assert load.sql(query) == [expected]


def test_small_hospitals_files_without_readable_rates_say_why(cli, corpus):
    def ingest(name, **expected):
        path = corpus / "small-hospitals" / name
        return cli("hospital", "ingest", path, "--publisher", name, **expected).stderr

    assert "a spreadsheet split" in ingest("bayhealth-emergency.damaged.txt", exit_code=1)
    warning = ingest("payers-as-columns.csv")
    assert "warning: No payer-specific rate was read" in warning
    assert "Acme PPO, Zenith HMO" in warning
