"""Each rule of the comparison, on a code of its own. Ignoring the rule would change the answer."""

import gzip
from decimal import Decimal

import pytest

from catalog_layout.lake import Lake
from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.market import mart
from hospital_lakehouse.market.table import MART
from tests.archives import zipped
from tests.hospital_lakehouse.core.loading import Loader
from tests.hospital_lakehouse.market.examples import ask, losses, medians, mri, negotiated, priced
from tests.hospital_lakehouse.price_files import ALLOWED, as_json, group, hospital, item, rate

PERCENTAGE = rate(None, plan="Share", standard_charge_percentage=50, **ALLOWED)
ML = {"drug_information": {"unit": 1, "type": "ML"}}
# For each code: its items at alder, at birch and at cedar. dogwood publishes cedar's file.
CASES = [
    ([priced("10001", 100, 300)], [priced("10001", 400)], [priced("10001", 1000)]),
    ([priced("10002", 100, PERCENTAGE)], [], []),
    ([priced("10003", 100, rate(900, methodology="per diem"))], [], []),
    (
        [priced("10004", 100), priced("10004", 900, setting="inpatient")],
        [priced("10004", 200, setting="both")],
        [priced("10004", 300)],
    ),
    ([priced("10005", 100, billing_class="facility")], [priced("10005", 2)], [priced("10005", 3)]),
    (
        [priced("10006", 100, modifier_code=["50", "tc"]), priced("10006", 900)],
        [priced("10006", 200, modifier_code=["TC", "50"])],
        [priced("10006-TC", 300, modifier_code=["50"])],
    ),
    (
        [
            priced("J0007", 100) | ML,
            priced("J0007", 900) | {"drug_information": {"unit": 9, "type": "ML"}},
        ],
        [priced("j0007", 200, kind="HCPCS") | {"drug_information": {"unit": 1.0, "type": "ml"}}],
        [priced("J0007", 300) | ML],
    ),
    ([priced("470", 1, kind="RC")], [priced("0470", 2, kind="RC")], [priced("470", 3, kind="RC")]),
    ([priced("470", 7000, kind="MS-DRG")], [priced("0470", 8000, kind="MS-DRG")], []),
    ([priced("1", 1, kind="MS-DRG")], [priced("001", 2, kind="MS-DRG")], []),
    (
        [priced("0002-8824-01", 1, kind="NDC")],
        [priced("00002882401", 2, kind="NDC")],
        [priced("00002-8824-1 [4711]", 3, kind="NDC")],
    ),
    tuple([priced("555555", n, kind="CDM", description="Parking")] for n in (1, 2, 3)),
    ([priced("10008", 100)], [priced("10008", 5, kind="CDM")], []),
    (
        [item(group(rate(100)), codes=[("10009", "CPT"), ("10009", "HCPCS"), ("0611", "RC")])],
        [],
        [],
    ),
    ([priced("10010", rate(100), rate(100), rate(100, "ALDER HEALTH"), 200, 900)], [], []),
    ([priced("10011", rate(100), 200), priced("10011", rate(5000), description="Other")], [], []),
    ([priced("10012", 0.01, 999999999, 999999999, 100, gross_charge=0.01)], [], []),
    ([priced("10013", gross_charge=70, discounted_cash=50)], [], []),
    ([priced("10014", 123456789.01, 123456789.04)], [], []),
    (
        [priced("10015", rate(100, "UHC"), rate(300, "United Healthcare [1016]"))],
        [priced("10015", rate(200, "UNITED-HEALTHCARE"), rate(9000, "United American"))],
        [priced("10015", rate(50, "Aetna"), description="Knee's 50% repair_kit")],
    ),
]


@pytest.fixture(scope="module")
def load(module_load):
    for place, (name, state) in enumerate([("alder", "OH"), ("birch", "OH"), ("cedar", "PA")]):
        items = [each for case in CASES for each in case[place]]
        document = hospital(*items, hospital_name=name, license_information={"state": state})
        module_load(document, name)
    module_load(document, "dogwood")
    return module_load


def only(load, code, **filters):
    [comparison] = ask(load, code, **filters).comparisons
    return comparison


def figures(price, *names):
    return tuple(price[name] for name in names)


def test_each_hospital_votes_once_and_a_shared_file_once(load):
    comparison = only(load, "10001")
    alder, _, cedar, dogwood = negotiated(comparison)
    assert figures(alder, "low", "median", "high", "counted") == (100, 200, 300, 2)
    percentiles = [f"market_{name}" for name in ("hospitals", "p10", "p25", "median", "p75", "p90")]
    assert figures(alder, *percentiles) == (3, 240, 300, 400, 700, 880)
    assert (cedar["same_file_as"], dogwood["same_file_as"]) == (None, "cedar")
    assert losses(comparison.funnel) == {"stated": 5, "shared_file": -1}


def test_a_shared_file_votes_once_however_it_is_packed(tmp_path):
    shared = as_json(mri(100))
    files = {
        "alder": gzip.compress(shared),
        "birch": shared,
        "cedar": zipped({"cedar.json": shared, "ReadMe.txt": "Cedar's prices"}),
        "dogwood": zipped({"dogwood.json": as_json(mri(200))}),
    }
    voters = {"alder": None, "birch": "alder", "cedar": "alder", "dogwood": None}
    with Lake.in_folder(tmp_path / "home") as lake:
        load = Loader(lake, tmp_path)
        for publisher, content in files.items():
            load(content, publisher)
        prices = negotiated(only(load, "70551"))
        in_view = load.sql("SELECT publisher_id, same_file_as FROM hospital.price_comparison")
    assert {price["publisher_id"]: price["same_file_as"] for price in prices} == voters
    assert dict(in_view) == voters
    assert {price["market_hospitals"] for price in prices} == {2}


def test_a_shared_file_votes_under_whichever_publisher_is_chosen(load):
    comparison = only(load, "10001", publishers=["alder", "birch", "dogwood"])
    assert {price["market_median"] for price in negotiated(comparison)} == {400}


@pytest.mark.parametrize(
    "filters", [{"states": ["oh"]}, {"publishers": ["alder", "cedar", "dogwood"]}]
)
def test_two_files_make_no_market(load, filters):
    comparison = only(load, "10001", **filters)
    assert {figures(p, "market_hospitals", "market_median") for p in comparison.prices} == {
        (2, None)
    }
    assert comparison.funnel[-1].remaining == 0


def test_only_dollars_count(load):
    comparison = only(load, "10002")
    assert [price["low"] for price in negotiated(comparison)] == [100]
    assert losses(comparison.funnel)["not_in_dollars"] == -1


def test_methodologies_are_apart(load):
    prices = {figures(p, "price_type", "median") for p in negotiated(only(load, "10003"))}
    assert prices == {("fee schedule", 100), ("per diem", 900)}


def test_settings_are_apart_and_both_serves_either(load):
    assert medians(load, "10004", setting="inpatient") == {"alder": 900, "birch": 200}
    comparison = only(load, "10004")
    assert {p["market_median"] for p in negotiated(comparison, setting="outpatient")} == {200}
    assert losses(comparison.funnel)["both_settings"] == 1
    assert losses(only(load, "10004", setting="inpatient").funnel)["other_setting"] == -3


def test_an_absent_billing_class_is_its_own_segment(load):
    prices = negotiated(only(load, "10005"))
    assert [price["market_hospitals"] for price in prices] == [1, 2, 2, 2]


@pytest.mark.parametrize(
    ("code", "context"), [("10006", {"modifiers": "50|TC"}), ("cpt:j0007", {"drug_unit": "1 ML"})]
)
def test_modifiers_and_drug_units_are_apart_whatever_their_spelling(load, code, context):
    comparison = only(load, code)
    assert [p["median"] for p in negotiated(comparison, **context)] == [100, 200, 300, 300]
    assert [p["market_median"] for p in negotiated(comparison, median=900)] == [None]


def test_a_bare_number_shows_its_code_sets_apart(load):
    found = {each.code_key: len(negotiated(each)) for each in ask(load, "470").comparisons}
    assert found == {"RC:0470": 4, "MS-DRG:470": 2}


@pytest.mark.parametrize("typed", ["MS-DRG:1", "msdrg 001", "DRG: 01", "001"])
def test_drgs_are_padded(load, typed):
    assert medians(load, typed) == {"alder": 1, "birch": 2}


@pytest.mark.parametrize("typed", ["00002882401", "NDC:0002-8824-01"])
def test_ndcs_match_with_and_without_hyphens(load, typed):
    assert medians(load, typed) == {"alder": 1, "birch": 2, "cedar": 3, "dogwood": 3}


def test_local_codes_never_match_across_hospitals(load):
    comparisons = ask(load, "CDM:555555").comparisons
    assert [len(negotiated(each, market_hospitals=1)) for each in comparisons[:3]] == [1, 1, 1]
    assert medians(load, "10008") == {"alder": 100}
    assert medians(load, "parking") == {"alder": 1}
    assert medians(load, "CDM:555555@birch") == {"birch": 2}


def test_several_codes_do_not_multiply_an_item(load):
    assert losses(only(load, "10009").funnel) == {"stated": 1, "too_few_hospitals": -1}


def test_repeats_collapse(load):
    [price] = negotiated(only(load, "10010"))
    assert figures(price, "median", "repeats", "counted") == (200, 2, 3)


def test_a_contract_with_several_amounts_is_shown_and_left_out(load):
    comparison = only(load, "10011")
    assert figures(*negotiated(comparison), "low", "high", "ambiguous") == (200, 200, 2)
    assert figures(*comparison.ambiguous, "plan_name", "low", "high") == ("PPO", 100, 5000)


def test_placeholders_are_left_out(load):
    prices = {p["price_type"]: p for p in only(load, "10012").prices}
    assert figures(prices["fee schedule"], "low", "high", "placeholders") == (100, 100, 3)
    assert prices["gross charge"]["median"] is None


def test_list_prices_show_without_a_negotiated_rate(load):
    prices = {p["price_type"]: p["median"] for p in only(load, "10013").prices}
    assert prices == {"gross charge": 70, "cash price": 50}


def test_medians_are_exact(load):
    assert medians(load, "10014") == {"alder": Decimal("123456789.025")}


def test_payers_match_by_alias_and_never_by_substring(load):
    assert medians(load, "10015", payers=["unitedhealthcare"]) == {"alder": 200, "birch": 200}
    assert medians(load, "10015", payers=["united american"]) == {"birch": 9000}
    moved = ask(load, "10015", {"Mine": ["UHC", "United American"]}, payers=["Mine"])
    assert moved.payer_names == ["UHC", "United American"]
    assert losses(moved.comparisons[0].funnel)["other_payers"] == -4


def test_words_are_text(load):
    assert only(load, "50% KNEE'S").code_key == "CPT:10015"
    for words in ("k%e", "repair_k_t", "'; DROP TABLE voter; --", "(kn.e"):
        with pytest.raises(HospitalError, match="Try fewer"):
            ask(load, words)


def test_a_search_may_have_a_hundred_words(load):
    assert only(load, "50% KNEE'S " * 50).code_key == "CPT:10015"
    with pytest.raises(HospitalError, match="limited to 100 words"):
        ask(load, "knee " * 101)


def test_a_code_that_no_file_has_brings_suggestions(load):
    with pytest.raises(HospitalError, match="Codes like it: CPT:10001"):
        ask(load, "10091")


def test_the_mart_the_view_and_the_command_agree(load):
    market, _ = mart.refresh(load.lake)
    in_view = load.sql("FROM hospital.price_comparison ORDER BY ALL")
    assert load.sql(f"FROM {MART} ORDER BY ALL") == in_view
    assert market.rows == len(in_view)
    declared = [(column.name, column.type) for column in MART.columns]
    assert [row[:2] for row in load.sql("DESCRIBE hospital.price_comparison")] == declared
    asked = {tuple(price.values()) for price in only(load, "10004").prices}
    assert asked == {row for row in in_view if row[0] == "CPT:10004"}

    [(stated,)] = load.sql("SELECT count(*) FROM hospital.stg_payer_rate")
    [(voting,)] = load.sql(
        f"SELECT sum(counted) FROM {MART} WHERE market_median > 0 AND same_file_as IS NULL "
        "AND price_type NOT IN ('gross charge', 'cash price')"
    )
    assert (market.funnel[0].remaining, market.funnel[-1].remaining) == (stated, voting)
    added = {"local_codes_only": -5, "further_codes": 1, "both_settings": 1}
    assert added.items() <= losses(market.funnel).items()
