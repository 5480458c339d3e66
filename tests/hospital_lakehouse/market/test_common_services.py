import csv
import re

import pytest

from hospital_lakehouse.market.services.common import (
    SERVICE_LINES,
    common_services,
    match_services,
    retirement_note,
)


@pytest.mark.parametrize(
    ("words", "code"),
    [
        ("knee replacement", "27447"),
        ("Total Knee Replacement", "27447"),
        ("inpatient knee replacement", "470"),
        ("vaginal delivery", "807"),
        ("vaginal delivery with complications", "806"),
        ("mammogram", "77067"),
        ("diagnostic mammography", "77066"),
        ("c-section", "788"),
        ("C section", "788"),
        ("caesarean", "788"),
        ("MRI of the brain", "70551"),
        ("mri brain w/o contrast", "70551"),
        ("mri brain w/ contrast", "70552"),
        ("brain mri with and without contrast", "70553"),
        ("cat scan of the head", "70450"),
        ("chest xray", "71046"),
        ("ER visit level 3", "99283"),
        ("EKG", "93005"),
        ("colonoscopy", "45378"),
        ("prostate biopsy", "55707"),
        ("cataracts", "66984"),
    ],
)
def test_words_find_the_plain_form_of_a_service(words, code):
    assert match_services(words)[0].code == code


@pytest.mark.parametrize("words", ["", "the", "test", "knee replacement revision", "pembrolizumab"])
def test_words_that_no_service_has_find_none(words):
    assert match_services(words) == []


def test_every_service_is_found_by_its_name_and_has_its_code_sets_shape():
    shapes = {"CPT": r"\d{5}", "HCPCS": r"[A-Z]\d{4}", "MS-DRG": r"\d{3}"}
    for service in common_services():
        assert match_services(service.name)[0] == service
        assert re.fullmatch(shapes[service.code_type], service.code)


def test_the_list_has_the_70_shoppable_services():
    assert sum(service.shoppable for service in common_services()) == 70


def test_add_ons_global_fees_and_retired_codes_are_found_but_are_not_in_the_basket():
    left_out = {service.code for service in common_services() if not service.in_basket}
    assert left_out == {"29826", "93000", "59400", "59510", "59610", "460", "55700"}
    assert match_services("vbac")[0].code == "59610"


def test_a_retired_code_names_its_successors():
    note = "MS-DRG 460 was retired on 2024-10-01, and replaced by 448 and 451."
    assert retirement_note("MS-DRG:460") == note
    assert retirement_note("CPT:59400").endswith("replaced by 59431.")
    assert retirement_note("MS-DRG:470") is None


def test_the_service_lines_agree_with_medicares_tables(corpus):
    lines = {}
    for name in ("2025-addendum-b.txt", "2026-table-5.txt"):
        with (corpus / "medicare" / name).open(encoding="cp1252") as file:
            rows = [[cell.strip() for cell in row] for row in csv.reader(file, delimiter="\t")]
        for code, _, _, status_or_mdc, apc_or_type, *_ in (row for row in rows if row[4:]):
            if apc_or_type in ("MED", "SURG"):
                stay = "inpatient_medical" if apc_or_type == "MED" else "inpatient_surgery"
                lines[code] = "maternity" if status_or_mdc in ("14", "15") else stay
            elif status_or_mdc in ("J1", "T"):
                lines[code] = "outpatient_surgery"
            elif "5521" <= apc_or_type <= "5594":
                lines[code] = "imaging"
    ours = {service.code: service.line for service in common_services() if service.code in lines}
    assert len(ours) > 100
    assert ours == {code: lines[code] for code in ours}
    assert {service.line for service in common_services()} == SERVICE_LINES.keys()
