import re

import pytest

from hospital_lakehouse.market.services.common import common_services, match_services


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
