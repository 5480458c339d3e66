"""Each rule of the comparison, on a code of its own. Ignoring the rule would change the answer."""

import gzip
from decimal import Decimal
from pathlib import Path

import pytest

from catalog_layout.lake import Lake
from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.market.answers.compare import Question, compare
from hospital_lakehouse.market.answers.search import separate_queries
from hospital_lakehouse.market.plans.classify import PlanRules
from hospital_lakehouse.market.settings import MarketSettings
from hospital_lakehouse.market.store import marts
from hospital_lakehouse.market.tables import declarations
from hospital_lakehouse.market.tables.reference import reference_page
from tests.archives import zipped
from tests.hospital_lakehouse.market.examples import (
    MART,
    SETTINGS,
    MarketLoader,
    ask,
    figures,
    losses,
    medians,
    mri,
    negotiated,
    priced,
)
from tests.hospital_lakehouse.price_files import ALLOWED, as_json, group, hospital, item, rate


def aetna(dollars, plan="PPO", **fields):
    return rate(dollars, "Aetna", plan, **fields)


PERCENTAGE = aetna(None, "Share", standard_charge_percentage=50, count="0")
ONLY_ALLOWED = aetna(None, "Formula", standard_charge_algorithm="By the case", **ALLOWED)
CASE_RATE = aetna(300, methodology="case rate", additional_payer_notes="With implants")
BY_NAME = aetna(500, "PPO_Inpatient"), aetna(300, "PPO_Outpatient"), aetna(40, "PPO_Professional")
CIGNA, NETWORK = rate(1000, "Cigna"), rate(5000, "MultiPlan")
ML = {"drug_information": {"unit": 1, "type": "ML"}}
# For each code: its items at alder, at birch and at cedar. dogwood publishes cedar's file.
CASES = [
    ([priced("10001", 100, 300)], [priced("10001", 400)], [priced("10001", 1000)]),
    ([priced("10002", 100, PERCENTAGE, ONLY_ALLOWED)], [], []),
    ([priced("10003", aetna(100), CASE_RATE, 500, aetna(900, methodology="per diem"))], [], []),
    (
        [priced("10004", 100), priced("10004", 900, setting="inpatient")],
        [priced("10004", 200, setting="both")],
        [priced("10004", 300)],
    ),
    (
        [priced("10005", 4, billing_class="facility")],
        [priced("10005", 2), priced("10005", 1, billing_class="professional")],
        [priced("10005", 3, billing_class="institutional")],
    ),
    (
        [priced("10006", 100, modifier_code=["50", "52"]), priced("10006", 900)],
        [priced("10006", 200, modifier_code=["52", "LT", "50"])],
        [priced("10006-52", 300, modifier_code=["50", "360", "tc"])],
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
    ([priced("470", 7000, kind="MS-DRG")], [priced("0470", 8000, kind="MS-DRG") | ML], []),
    ([priced("470", 6000, kind="APR-DRG")], [], []),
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
    ([priced("10010", aetna(100), aetna(100), aetna(100, "ppo"), 200, 900)], [], []),
    ([priced("10011", aetna(100), 200), priced("10011", aetna(301), description="Other")], [], []),
    ([priced("10016", *map(aetna, (100, 100, 100, 120, 300)))], [], []),
    (
        [priced("10017", 700, aetna(260, "Medicare Advantage"), aetna(150, "Medicaid"))],
        [priced("10017", 800, rate(9, "Nobody Knows", "Plan B"))],
        [priced("10017", 900)],
    ),
    ([priced("10018", 1)], [priced("10018", 900)], [priced("10018", 1000)]),
    tuple([priced("J0019", dollars) | ML] for dollars in (60, 70, 700)),
    (
        [priced("10020", 5, description="Hammer toe repair"), priced("TOES", 1, description="Toe")],
        [priced("10020", 6, description="Repair of hammer toe")],
        [priced("10021", 7, description="Hammer toe repair kit with screws and plates")],
    ),
    tuple([priced("J0022", dollars) | ML] for dollars in (1, 70, 700)),
    (
        *(
            [priced("J0023", 9) | {"drug_information": {"unit": 1, "type": t}}]
            for t in ("GR", "GM")
        ),
        [],
    ),
    ([priced("10024", *BY_NAME, setting="both")], [], []),
    (
        [priced("10025", *(aetna(n * 100, f"HMO {n}") for n in (1, 2, 3)), CIGNA, NETWORK)],
        [priced("10025", NETWORK)],
        [],
    ),
    ([priced("10026", rate(1, "BCBS"))], [], [priced("10026", rate(2, "BCBS"))]),
    ([priced("460", 30_000, kind="MS-DRG")], [], []),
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
        address = {"OH": "1 Elm St, Columbus, OH 43004", "PA": "1 Elm St, Erie, PA 16501"}[state]
        document = hospital(
            *items,
            hospital_name=name,
            hospital_address=[address],
            license_information={"state": state},
        )
        module_load(document, name)
    module_load(document, "dogwood")
    return module_load


def only(load, code, **filters):
    [comparison] = ask(load, code, **filters).comparisons
    return comparison


def test_each_hospital_votes_once_and_a_shared_file_once(load):
    comparison = only(load, "10001")
    alder, _, cedar, dogwood = negotiated(comparison)
    assert figures(alder, "low", "median", "high", "counted") == (100, 200, 300, 2)
    percentiles = [f"market_{name}" for name in ("hospitals", "p10", "p25", "median", "p75", "p90")]
    assert figures(alder, *percentiles) == (3, 240, 300, 400, 700, 880)
    assert (cedar["same_file_as"], dogwood["same_file_as"]) == (None, "cedar")
    assert (cedar["no_vote_reason"], dogwood["no_vote_reason"]) == (None, "same_hospital")
    assert losses(comparison.funnel) == {"stated": 5, "shared_file": -1}


def test_the_rules_together_account_for_every_rate(tmp_path):
    def plans(*rates):
        return mri(*(aetna(dollars, f"PPO {plan}") for plan, dollars in rates))

    cedar = mri(1000, aetna(260, "Medicare Advantage"), hospital_name="Cedar")
    share = aetna(None, "PPO C", standard_charge_percentage=60, count="0")
    files = {
        "alder": mri(aetna(100), aetna(100), 300, share),
        "birch": plans(("A", 300), ("A", 500), ("B", 350), ("B", 1100), ("C", 0.01)),
        "cedar": cedar,
        "dogwood": cedar,
        "elm": mri(1),
    }
    with Lake.in_folder(tmp_path / "home") as lake:
        load = MarketLoader(lake, tmp_path)
        for publisher, document in files.items():
            load(document, publisher)
        comparison = only(load, "70551")
    prices = negotiated(comparison, plan_class="commercial")
    assert [price["median"] for price in prices if not price["no_vote_reason"]] == [200, 400, 1000]
    assert figures(prices[0], "market_p10", "market_median", "market_p90") == (240, 400, 880)
    remaining = [step.remaining for step in comparison.funnel if step.change]
    assert remaining == [14, 13, 12, 10, 8, 7, 5, 4]


def test_a_shared_file_votes_once_however_it_is_packed(tmp_path):
    shared = as_json(mri(100))
    files = {
        "alder": gzip.compress(shared),
        "birch": shared,
        "cedar": zipped({"cedar.json": shared, "ReadMe.txt": "Cedar's prices"}),
        "dogwood": zipped({"dogwood.json": as_json(mri(200, hospital_name="Dogwood"))}),
    }
    voters = {"alder": None, "birch": "alder", "cedar": "alder", "dogwood": None}
    with Lake.in_folder(tmp_path / "home") as lake:
        load = MarketLoader(lake, tmp_path)
        for publisher, content in files.items():
            load(content, publisher)
        prices = negotiated(only(load, "70551"))
        in_view = load.sql("SELECT publisher_id, same_file_as FROM hospital.price_comparison")
    assert {price["publisher_id"]: price["same_file_as"] for price in prices} == voters
    assert dict(in_view) == voters
    assert {price["market_hospitals"] for price in prices} == {2}


def test_a_hospital_under_two_ids_votes_once_with_its_newest_file(tmp_path):
    with Lake.in_folder(tmp_path / "home") as lake:
        load = MarketLoader(lake, tmp_path)
        load(mri(100, hospital_name="Elm", last_updated_on="2026-01-01"), "alder")
        load(mri(200, hospital_name="ELM"), "birch")
        load(mri(300, hospital_name="Elm", type_2_npi=["1987654328"]), "cedar")
        load(mri(400, hospital_name="Fir"), "dogwood")
        load(mri(500, hospital_name="Fir", type_2_npi=None, last_updated_on="2025-01-01"), "elder")
        voters = [price["same_file_as"] for price in negotiated(only(load, "70551"))]
    assert voters == ["birch", None, None, None, "dogwood"]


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
    assert losses(comparison.funnel)["stated"] == sum(p["stated"] for p in negotiated(comparison))


def test_an_allowed_amount_is_a_type_of_its_own_and_a_percentage_is_no_price(load):
    comparison = only(load, "10002")
    prices = {price["price_type"]: price["median"] for price in negotiated(comparison)}
    assert prices == {"negotiated": 100, "allowed": 90}
    assert losses(comparison.funnel)["not_in_dollars"] == -1


def test_methodologies_are_pooled_but_for_per_diems(load):
    prices = {figures(p, "price_type", "median") for p in negotiated(only(load, "10003"))}
    assert prices == {("negotiated", 350), ("per diem", 900)}


def test_a_price_breaks_down_by_methodology_and_to_its_source(load):
    rows = only(load, "10003", by="methodology").breakdown
    by_methodology = {row["methodology"]: row["median"] for row in rows}
    assert by_methodology == {"fee schedule": 300, "case rate": 300, "per diem": 900}
    rates = only(load, "10003", by="contract").breakdown
    [noted] = [row for row in rates if row["notes"]]
    assert len(rates) == 4
    assert figures(noted, "contract_price", "amount", "notes") == (200, 300, "With implants")
    assert load.sql(
        "SELECT DISTINCT source_position FROM hospital.stg_payer_rate WHERE methodology = ?",
        "case rate",
    ) == [(noted["source_position"],)]


def test_plan_classes_are_apart(load):
    comparison = only(load, "10017")
    at_alder = {p["plan_class"]: p["median"] for p in negotiated(comparison, publisher_id="alder")}
    assert at_alder == {"commercial": 700, "medicare": 260, "medicaid": 150}
    assert {p["market_median"] for p in negotiated(comparison, plan_class="commercial")} == {800}
    assert medians(load, "10017", plan_class="unknown") == {"birch": 9}
    assert losses(only(load, "10017", plan_class="medicare").funnel)["other_classes"] == -6


def test_an_implausible_price_is_shown_and_has_no_vote(load):
    comparison = only(load, "10018")
    alder, birch, *_ = negotiated(comparison)
    assert figures(alder, "median", "no_vote_reason") == (1, "far_below_market")
    assert figures(birch, "no_vote_reason", "market_hospitals") == (None, 2)
    assert losses(comparison.funnel)["implausible"] == -1


def test_one_hospitals_wrong_unit_does_not_void_a_drugs_market(load):
    alder, _, cedar, _ = negotiated(only(load, "J0019"))
    assert figures(alder, "no_vote_reason", "market_hospitals") == (None, 2)
    assert figures(cedar, "median", "no_vote_reason") == (700, "units_differ")


def test_a_drug_has_no_market_if_most_hospitals_units_differ(load):
    assert {p["no_vote_reason"] for p in negotiated(only(load, "J0022"))} == {"units_differ"}


def test_both_codes_for_grams_are_one_unit(load):
    assert {
        figures(p, "drug_unit", "market_hospitals") for p in negotiated(only(load, "J0023"))
    } == {("1 GM", 2)}


def test_a_plans_name_settles_what_its_columns_leave_open(load):
    comparison = only(load, "10024")
    assert {figures(p, "setting", "billing_class", "median") for p in negotiated(comparison)} == {
        ("inpatient", "facility", 500),
        ("outpatient", "facility", 300),
        ("inpatient", "professional", 40),
        ("outpatient", "professional", 40),
    }
    assert losses(comparison.funnel)["stated"] == 3


def test_each_insurer_counts_once_and_the_large_ones_decide_an_employer_price(load):
    alder, birch = negotiated(only(load, "10025"))
    assert figures(alder, "median", "insurers", "low", "high") == (600, 2, 100, 5000)
    assert figures(birch, "median", "insurers") == (5000, 1)


def test_plans_are_chosen_by_the_words_in_their_names(load):
    assert medians(load, "10025", payers=["cigna ppo"]) == {"alder": 1000}
    assert medians(load, "10025", plans=["hmo"]) == {"alder": 200}
    assert medians(load, "10025", payers=["aetna"], plans=["HMO 3", "hmo 2"]) == {"alder": 250}
    assert ask(load, "10025", payers=["cigna"]).notes[-1].endswith("these plans: Cigna PPO.")
    with pytest.raises(HospitalError, match="No plan of that payer has 'hmo'"):
        ask(load, "10025", payers=["cigna"], plans=["hmo"])


def test_anthem_is_the_blue_plan_of_a_state_where_it_is_the_licensee(load):
    assert medians(load, "10026", payers=["anthem"]) == {"alder": 1}  # In Ohio, not Pennsylvania.


def test_a_retired_code_names_its_successors(load):
    assert "451" in only(load, "MS-DRG:460").note
    with pytest.raises(HospitalError, match="55707"):
        ask(load, "55700")


def test_settings_are_apart_and_both_serves_either(load):
    assert medians(load, "10004", setting="inpatient") == {"alder": 900, "birch": 200}
    comparison = only(load, "10004")
    assert {p["market_median"] for p in negotiated(comparison, setting="outpatient")} == {200}
    assert losses(comparison.funnel)["both_settings"] == 1
    assert losses(only(load, "10004", setting="inpatient").funnel)["other_setting"] == -4


def test_an_absent_billing_class_is_facility(load):
    comparison = only(load, "10005")
    assert {p["market_median"] for p in negotiated(comparison, billing_class="facility")} == {3}
    assert [p["median"] for p in negotiated(comparison, billing_class="professional")] == [1]


def test_a_unit_makes_no_new_service_of_a_stay(load):
    prices = negotiated(only(load, "MS-DRG:470"))
    assert [figures(price, "drug_unit", "market_hospitals") for price in prices] == [(None, 2)] * 2


@pytest.mark.parametrize(
    ("code", "context"), [("10006", {"modifiers": "50|52"}), ("cpt:j0007", {"drug_unit": "1 ML"})]
)
def test_modifiers_and_drug_units_are_apart_whatever_their_spelling(load, code, context):
    comparison = only(load, code)
    assert [p["median"] for p in negotiated(comparison, **context)] == [100, 200, 300, 300]
    assert [p["market_median"] for p in negotiated(comparison, median=900)] == [None]


def test_a_bare_number_shows_its_code_sets_apart(load):
    found = {each.code_key: len(negotiated(each)) for each in ask(load, "470").comparisons}
    assert found == {"APR-DRG:470": 1, "MS-DRG:470": 2}


def test_a_revenue_code_has_no_market(load):
    comparison = only(load, "RC:470")
    assert "department" in comparison.note
    assert figures(negotiated(comparison)[0], "median", "no_vote_reason", "market_median") == (
        1,
        "revenue_code",
        None,
    )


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


def test_a_contracts_price_is_the_median_of_its_distinct_amounts(load):
    [price] = negotiated(only(load, "10016"))
    assert figures(price, "median", "counted", "repeats") == (120, 1, 4)


def test_a_contract_whose_amounts_are_over_three_times_apart_is_left_out(load):
    comparison = only(load, "10011")
    assert figures(*negotiated(comparison), "low", "high", "ambiguous") == (200, 200, 2)
    assert figures(*comparison.ambiguous, "plan_name", "low", "high") == ("PPO", 100, 301)


def test_placeholders_are_left_out(load):
    prices = {p["price_type"]: p for p in only(load, "10012").prices}
    assert figures(prices["negotiated"], "low", "high", "placeholders") == (100, 100, 3)
    assert prices["gross charge"]["median"] is None


def test_list_prices_show_without_a_negotiated_rate(load):
    prices = {p["price_type"]: p["median"] for p in only(load, "10013").prices}
    assert prices == {"gross charge": 70, "cash price": 50}


def test_medians_are_exact(load):
    assert medians(load, "10014") == {"alder": Decimal("123456789.025")}


def test_a_payer_is_found_under_its_names_and_no_others(load):
    assert medians(load, "10015", payers=["unitedhealthcare"]) == {"alder": 200, "birch": 200}
    assert medians(load, "10015", payers=["united american"]) == {"birch": 9000}
    mine = MarketSettings(PlanRules({"Mine": ["UHC", "United American"]}))
    moved = ask(load, "10015", mine, payers=["Mine"])
    assert moved.payer_names == ["UHC", "United American"]
    assert losses(moved.comparisons[0].funnel)["other_payers"] == -4
    with pytest.raises(HospitalError, match="No file names the payer 'Humana'"):
        ask(load, "10015", payers=["Humana"])


def test_a_price_breaks_down_by_payer(load):
    rows = only(load, "10015", by="payer", publishers=["alder"]).breakdown
    assert [figures(row, "payer", "median", "counted") for row in rows] == [
        ("UnitedHealthcare", 200, 2)
    ]


def test_words_take_the_code_that_fits_at_most_hospitals_and_has_its_sets_shape(load):
    answer = ask(load, "toe")
    assert answer.comparisons[0].code_key == "CPT:10020"
    assert [match["code_key"] for match in answer.other_matches] == ["CPT:10021"]


def test_each_phrase_of_a_question_finds_its_own_code(load):
    answer = compare(load.lake, SETTINGS, Question(["hammer toe", "repair_kit knee"]))
    assert [each.code_key for each in answer.comparisons] == ["CPT:10020", "CPT:10015"]


@pytest.mark.parametrize(
    ("arguments", "queries"),
    [
        (["70551", "DRG", "470", "knee mri"], ["70551", "DRG 470", "knee mri"]),
        (["er", "visit", "level", "3"], ["er visit level 3"]),
        (["vitamin", "b12"], ["vitamin b12"]),
    ],
)
def test_arguments_are_several_codes_or_one_phrase(arguments, queries):
    assert separate_queries(arguments) == queries


def test_words_are_text(load):
    assert only(load, "50% KNEE'S").code_key == "CPT:10015"
    for words in ("k%e", "repair_k_t", "'; DROP TABLE current_file; --", "(kn.e"):
        with pytest.raises(HospitalError, match="Try fewer"):
            ask(load, words)


def test_a_search_may_have_a_hundred_words(load):
    assert only(load, "50% KNEE'S " * 50).code_key == "CPT:10015"
    with pytest.raises(HospitalError, match="limited to 100 words"):
        ask(load, "knee " * 101)


def test_a_code_that_no_file_has_brings_suggestions(load):
    with pytest.raises(HospitalError, match="Codes like it: CPT:10001"):
        ask(load, "10091")


def test_the_reference_page_is_up_to_date():
    page = Path(__file__).parents[4] / "docs/hospitals/market-tables.md"
    assert page.read_text() == reference_page(), "run `make docs`"


def test_the_mart_the_view_and_the_command_agree(load):
    marts.refresh(load.lake, SETTINGS)
    market, _ = marts.refresh(load.lake, SETTINGS, marts.EVERY_CODE)
    in_view = load.sql("FROM hospital.price_comparison ORDER BY ALL")
    assert market.rows["price_comparison"] == len(in_view)
    for table in declarations.of_kind("mart"):
        in_both = (f"FROM {name} ORDER BY ALL" for name in (table.table, f"hospital.{table.name}"))
        assert load.sql(next(in_both)) == load.sql(next(in_both))
    asked = {tuple(price.values()) for price in only(load, "10004").prices}
    assert asked == {row for row in in_view if row[0] == "CPT:10004"}

    [(stated,)] = load.sql("SELECT count(*) FROM hospital.stg_payer_rate")
    [(voting,)] = load.sql(
        f"SELECT sum(counted) FROM {MART} WHERE market_median > 0 AND no_vote_reason IS NULL "
        "AND plan_class IS NOT NULL"
    )
    assert (market.funnel[0].remaining, market.funnel[-1].remaining) == (stated, voting)
    added = {"local_codes_only": -5, "further_codes": 1, "both_settings": 2}
    assert added.items() <= losses(market.funnel).items()
