"""The market of eleven real hospitals, against figures that were worked out another way."""

import pytest

from hospital_lakehouse.market.answers.scope import Scope, open_market
from hospital_lakehouse.market.answers.study import file_scores, study_of
from hospital_lakehouse.market.store import marts
from tests.hospital_lakehouse.market.examples import MART, SETTINGS, ask, figures, negotiated

# Employer plans, from plain SQL with a crude rule for exchange plans: the percent of national
# Medicare, of the hospital's own Medicare, and of national Medicare for each setting.
PAID = {
    "tampa": (286, 226, 292, 273),
    "emory": (320, 254, 358, 238),
    "adventhealth-orlando": (333, 287, 356, 284),
    "orlando-regional": (342, 281, 324, 380),
    "ucsf": (545, 288, 558, 516),
    "stanford": (820, 468, 811, 835),
    **dict.fromkeys(("unc", "banner", "md-anderson"), (None,) * 4),
}
CONTRACT = {
    "unc": (219, 167, 201, 258),
    "tampa": (257, 197, 294, 179),
    "banner": (283, 220, 320, 204),
    "emory": (235, 184, 267, 166),
    "adventhealth-orlando": (363, 304, 373, 226),
    "orlando-regional": (299, 245, 296, 304),
    "ucsf": (None, None, 245, 343),
    "stanford": (None, None, None, 668),
    "md-anderson": (None, None, None, 343),
}
PRICES = {
    "unc": (1490, 37_830),
    "tampa": (473, 40_421),
    "banner": (1025, 50_856),
    "emory": (774, 36_797),
    "adventhealth-orlando": (617, 50_035),
    "orlando-regional": (586, 43_292),
    "ucsf": (None, 66_894),
    "md-anderson": (3333, None),
}
PERCENTS = (
    "percent_of_medicare",
    "percent_of_own_medicare",
    "inpatient_percent",
    "outpatient_percent",
)


def within(share, *expected):
    return tuple(each and pytest.approx(each, rel=share) for each in expected)


def answer(real_market, method, **scope):
    with open_market(real_market.lake, SETTINGS, Scope(**scope)) as market:
        return getattr(study_of(market), method)()


def ranking(real_market, **scope):
    return {row["publisher_id"]: row for row in answer(real_market, "ranking", **scope)}


def employer_prices(real_market, code, setting):
    [comparison] = ask(real_market, code, setting=setting, plan_class="commercial").comparisons
    plain = {"price_type": "negotiated", "billing_class": "facility", "modifiers": None}
    return {price["publisher_id"]: price for price in negotiated(comparison, **plain)}


def test_the_ranking_is_that_of_the_check_table(real_market):
    found = ranking(real_market)
    for publisher, expected in PAID.items():
        paid = figures(found[publisher], *(f"paid_{name}" for name in PERCENTS))
        assert paid == within(0.05, *expected), publisher
    for publisher, expected in CONTRACT.items():
        assert figures(found[publisher], *PERCENTS) == within(0.1, *expected), publisher
    assert list(found)[:6] == list(PAID)[:6]
    assert found["adventhealth-orlando"]["missing_lines"] == ["outpatient_surgery"]
    assert found["unc"]["no_paid_reason"] == "too_few_insurers"
    assert found["md-anderson"]["no_index_reason"] == "too_few_lines"


@pytest.mark.parametrize(
    ("place", "code", "setting"), [(0, "70551", "outpatient"), (1, "MS-DRG:470", "inpatient")]
)
def test_employer_prices_are_those_of_the_check_table(real_market, place, code, setting):
    prices = employer_prices(real_market, code, setting)
    found = {key: float(price["median"]) for key, price in prices.items() if price["median"]}
    for publisher, expected in PRICES.items():
        assert (found.get(publisher),) == within(0.1, expected[place]), publisher


def test_medicare_advantage_pays_about_what_medicare_does(real_market):
    rows = ranking(real_market, plan_class="medicare").values()
    percents = list(filter(None, (row["paid_percent_of_own_medicare"] for row in rows)))
    assert len(percents) == 5
    assert all(85 <= percent <= 120 for percent in percents)


def test_a_percent_of_medicare_is_the_same_whichever_others_are_there(real_market):
    among_all = ranking(real_market)
    names = [*PERCENTS, *(f"paid_{name}" for name in PERCENTS)]
    for publishers in (["emory"], ["dmc-harper", "stanford", "unc"]):
        for publisher, row in ranking(real_market, publishers=publishers).items():
            assert figures(row, *names) == figures(among_all[publisher], *names)


def test_a_paid_line_is_what_a_plain_calculation_from_the_models_gives(real_market):
    """From the staged rates up, with none of the market's SQL."""
    rates = real_market.sql(
        """
        SELECT payer_name, plan_name, median_amount::DOUBLE, allowed_count, 'MS-DRG:' || code
        FROM hospital.stg_payer_rate JOIN hospital.stg_charge_code AS code USING (item_id)
        WHERE code.publisher_id = 'emory' AND code_type = 'MS-DRG' AND allowed_count <> '0'
        """
    )
    medicare = dict(
        real_market.sql(
            "SELECT code_key, medicare_rate::DOUBLE FROM hospital.price_comparison "
            f"WHERE code_key IN {tuple({rate[-1] for rate in rates})} "
            "AND service_line = 'inpatient_medical' AND medicare_rate > 0"
        )
    )
    paid = expected = 0
    for payer, plan, median, count, code in rates:
        if (
            code in medicare
            and SETTINGS.rules.classify(payer, plan, "GA").plan_class == "commercial"
        ):
            claims = 3 if count == "1 through 10" else int(count)
            paid, expected = paid + claims * median, expected + claims * medicare[code]
    assert real_market.sql(
        "SELECT percent_of_medicare FROM hospital.price_level WHERE publisher_id = 'emory' "
        "AND plan_class = 'commercial' AND basis = 'paid' AND service_line = 'inpatient_medical'"
    ) == [(round(100 * paid / expected, 1),)]


def test_a_contract_without_dollars_shows_what_it_paid(real_market):
    [comparison] = ask(
        real_market, "871", by="payer", publishers=["emory"], plans=["ppo"]
    ).comparisons
    [blue] = (
        row
        for row in comparison.breakdown
        if row["payer"] == "Anthem" and row["plan_class"] == "commercial" and row["paid_claims"]
    )
    assert figures(blue, "median", "paid_claims", "paid_code") == (None, 33, "MS-DRG:871")
    assert round(blue["paid_amount"]) == 72_279


def test_united_and_cigna_pay_about_the_same_at_orlando_health(real_market):
    scope = {"publishers": ["orlando-regional"], "setting": "inpatient"}
    pairs = answer(real_market, "insurers", payers=["united", "cigna"], **scope)
    [united] = (pair for pair in pairs if pair["publisher_id"] and pair["other_payer"] == "Cigna")
    assert united["basis"] == "paid"
    assert united["percent_of_other"] == pytest.approx(104, rel=0.05)


def test_two_hospitals_are_compared_on_the_best_basis_that_both_have(real_market):
    def overall(*publishers):
        rows = answer(real_market, "head_to_head", publishers=publishers)
        return next(row for row in rows if row["service_line"] == "overall")

    assert figures(overall("emory", "ucsf"), "basis", "missing_lines") == ("paid", [])
    assert overall("emory", "ucsf")["percent_of_other"] == pytest.approx(100 * 320 / 545, rel=0.05)
    assert overall("emory", "unc")["basis"] == "contract"


def test_a_physicians_fee_is_no_part_of_a_facility_price(real_market):
    colonoscopy = employer_prices(real_market, "45378", "outpatient")["marthas-vineyard"]
    assert float(colonoscopy["median"]) == pytest.approx(2705, rel=0.1)


def test_token_prices_are_left_out_and_their_file_comes_last(real_market):
    token = employer_prices(real_market, "knee replacement", "outpatient")["dmc-harper"]
    assert figures(token, "partial_price", "no_vote_reason") == (1, "unusable_file")
    with open_market(real_market.lake, SETTINGS, Scope()) as market:
        *sound, worst = file_scores(market)
    assert figures(worst, "publisher_id", "is_usable") == ("dmc-harper", False)
    assert max(file["implausible_share"] for file in sound) < 0.02


def test_nine_in_ten_rates_have_a_payer_or_a_class(real_market):
    [(recognized, total)] = real_market.sql(
        "SELECT sum(rates) FILTER (payer IS NOT NULL OR plan_class <> 'unknown'), sum(rates) "
        "FROM hospital.plan"
    )
    stated = real_market.sql("SELECT sum(payer_rate_count) FROM hospital.hospital_file")
    assert [(total,)] == stated
    assert recognized / total >= 0.9


def test_cash_is_set_against_insurance_in_whichever_group_it_is_stated(real_market):
    compared = {row["publisher_id"] for row in answer(real_market, "cash")}
    in_one_group = real_market.sql(
        "SELECT DISTINCT publisher_id FROM hospital.mart_segmented_dollar_rate "
        "WHERE discounted_cash IS NOT NULL"
    )
    assert {"emory", "tampa"} <= compared - {publisher for (publisher,) in in_one_group}


@pytest.mark.exhaustive
def test_the_funnel_accounts_for_every_rate(real_market):
    built, _ = marts.refresh(real_market.lake, SETTINGS, marts.EVERY_CODE)
    [(stated,)] = real_market.sql("SELECT count(*) FROM hospital.stg_payer_rate")
    [(counted, rows)] = real_market.sql(
        "SELECT sum(counted) FILTER (plan_class IS NOT NULL AND no_vote_reason IS NULL "
        "AND market_median IS NOT NULL), count(*) FROM hospital.price_comparison"
    )
    assert (built.funnel[0].remaining, built.funnel[-1].remaining) == (stated, counted)
    assert [(rows,)] == real_market.sql(f"SELECT count(*) FROM {MART}")
