"""The ranking's method, on invented hospitals whose prices are known multiples of Medicare's."""

from decimal import Decimal

import pytest

from catalog_layout.lake import Lake
from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.market.answers.scope import Scope, open_market
from hospital_lakehouse.market.answers.study import file_scores, study_of, unit_prices
from hospital_lakehouse.market.directory.kinds import DIRECTORY
from hospital_lakehouse.market.medicare.kinds import MEDICARE
from hospital_lakehouse.market.reference.adding import Stated, add_reference
from hospital_lakehouse.market.services.basket import Basket, BasketItem
from hospital_lakehouse.market.services.common import common_services
from hospital_lakehouse.market.settings import MarketSettings
from tests.hospital_lakehouse.market.directory.lists import write_directory
from tests.hospital_lakehouse.market.examples import (
    SETTINGS,
    MarketLoader,
    ask,
    figures,
    negotiated,
    priced,
)
from tests.hospital_lakehouse.price_files import group, hospital, item, rate

# Each line's Medicare rate, and its columns in Table 5 or Addendum B.
LINES = {
    "inpatient_surgery": (20_000, "08,SURG,2"),
    "inpatient_medical": (10_000, "05,MED,1"),
    "maternity": (10_000, "14,MED,1"),
    "outpatient_surgery": (2000, "J1,5114,2000"),
    "imaging": (200, "S,5523,200"),
    "emergency": (400, "J2,5023,400"),
}
APCS = {"outpatient_surgery": "5114", "imaging": "5523", "emergency": "5023"}
OUTPATIENT = ("outpatient_surgery", "imaging")
SERVICES = [each for each in common_services() if each.in_basket and each.line in LINES]


def add_medicare(load, tables=("inpatient", "outpatient")):
    headers = {
        "inpatient": "MS-DRG,MDC,TYPE,Weights",
        "outpatient": "HCPCS Code,SI,APC,Payment Rate",
    }
    for setting in tables:
        rows = (f"{s.code},{LINES[s.line][1]}" for s in SERVICES if s.setting == setting)
        (path := load.path.with_name(f"{setting}.csv")).write_text(
            "\n".join([headers[setting], *rows])
        )
        base_rate = Decimal(10_000) if setting == "inpatient" else None
        add_reference(load.lake, MEDICARE, [path], Stated(year=2026, base_rate=base_rate))


def contracts(multiple, payer="Aetna", plan="PPO", lines=LINES, **charge):
    """Every common service of the lines, at a multiple of Medicare's rate."""
    return [
        priced(
            each.code,
            rate(multiple * LINES[each.line][0], payer, plan),
            kind=each.code_type,
            setting=each.setting,
            gross_charge=None,
            **charge,
        )
        for each in SERVICES
        if each.line in lines
    ]


def claims(multiple, payer, count="40", lines=LINES):
    """What a percent-of-charge plan paid for each MS-DRG and APC."""
    codes = [(s.code, "MS-DRG", s.line, s.setting) for s in SERVICES if s.setting == "inpatient"]
    codes += [(apc, "APC", line, "outpatient") for line, apc in APCS.items()]

    def paid(line):
        amounts = dict.fromkeys(
            ("median_amount", "10th_percentile", "90th_percentile"), multiple * LINES[line][0]
        )
        return rate(None, payer, "PPO", standard_charge_percentage=60, count=count, **amounts)

    return [
        priced(code, paid(line), kind=kind, setting=setting, gross_charge=None)
        for code, kind, line, setting in codes
        if line in lines
    ]


HOSPITALS = {
    "alder": [
        *contracts(2, lines=set(LINES) - set(OUTPATIENT)),
        *contracts(4, lines=OUTPATIENT, discounted_cash=1600),
        *contracts(1.2, "Ambetter", "Marketplace"),
        *claims(3, "Aetna"),
        *claims(4, "Cigna", "120"),
    ],
    "birch": [
        *contracts(3),
        *contracts(0.5, "Cigna"),  # Partial prices.
        *claims(5, "Aetna"),
        *claims(5, "UHC"),
        *claims(9, "Cigna", "0"),
    ],
    # Aetna's paid amounts look like billed charges, which leaves one insurer.
    "cedar": [*contracts(4), *contracts(5, "Cigna"), *claims(11, "Aetna"), *claims(5, "Cigna")],
    "dogwood": contracts(6, lines=OUTPATIENT),
    "tokens": contracts(0.001),
}


def loaded(folder, publishers):
    load = MarketLoader(Lake.in_folder(folder / "home"), folder)
    for publisher in publishers:
        load(hospital(*HOSPITALS[publisher]), publisher)
    return load


@pytest.fixture(scope="module")
def market(tmp_path_factory):
    load = loaded(tmp_path_factory.mktemp("study"), HOSPITALS)
    add_medicare(load)
    with load.lake:
        yield load


def answer(load, method, basket=None, settings=SETTINGS, **scope):
    with open_market(load.lake, settings, Scope(**scope)) as market:
        return getattr(study_of(market, basket), method)()


def ranked(load, *columns, **scope):
    return {row["publisher_id"]: figures(row, *columns) for row in answer(load, "ranking", **scope)}


def test_each_basis_is_ranked_by_itself_and_a_gap_has_its_reason(market):
    paid = ranked(market, "paid_rank", "paid_percent_of_medicare", "no_paid_reason")
    assert list(paid.items()) == [
        ("alder", (1, 375, None)),  # 40 claims at 300% and 120 at 400%.
        ("birch", (2, 500, None)),
        ("cedar", (None, None, "too_few_insurers")),
        ("dogwood", (None, None, "no_claims")),
        ("tokens", (None, None, "unusable_file")),
    ]
    assert ranked(
        market, "contract_rank", "percent_of_medicare", "price_index", "no_index_reason"
    ) == {
        "alder": (1, 264, 88, None),  # 68% of the mix at 200%, and 32% at 400%.
        "birch": (2, 300, 100, None),
        "cedar": (3, 450, 150, None),
        "dogwood": (None, None, None, "too_few_lines"),
        "tokens": (None, None, None, "unusable_file"),
    }


def test_a_hospital_says_what_its_figures_lack_and_leave_out(market):
    found = ranked(
        market, "outpatient_percent", "missing_lines", "insurers_left_out", "plans_without_dollars"
    )
    assert found["dogwood"] == (600, ["inpatient_medical", "inpatient_surgery", "maternity"], [], 0)
    assert found["cedar"][2] == ["Aetna"]
    assert found["alder"][3] == 1


def test_the_view_has_each_line_and_emergency_claims_give_only_dollars(market):
    rows = market.sql(
        "SELECT service_line, percent_of_medicare, dollars_per_claim, claims, insurers "
        "FROM hospital.price_level WHERE (publisher_id, plan_class, basis) = "
        "('alder', 'commercial', 'paid')"
    )
    lines = {line: tuple(rest) for line, *rest in rows}
    assert lines.keys() == {*LINES, "inpatient", "outpatient", "overall"}
    assert lines["imaging"] == (375, 750, 160, 2)
    assert lines["emergency"] == (None, 1500, 160, 2)


def test_the_filters_and_the_mix_apply(market):
    def alder(**scope):
        return ranked(market, "percent_of_medicare", "paid_percent_of_medicare", **scope)["alder"]

    assert alder(plan_class="exchange") == (120, None)
    assert alder(setting="outpatient") == (400, 375)
    assert alder(payers=["cigna"]) == (None, 400)
    assert alder(settings=MarketSettings(mix={"maternity": 1, "imaging": 3})) == (350, 375)
    with pytest.raises(HospitalError, match="'xray' is not one of"):
        MarketSettings(mix={"xray": 1})


def test_a_baskets_weights_are_counts_or_shares_of_spending(market):
    items = [
        BasketItem("CPT:70551", "outpatient", 100, None),
        BasketItem("MS-DRG:470", "inpatient", 1, None),
    ]

    def alder(**kind):
        return ranked(market, "percent_of_medicare", basket=Basket("", items, **kind))["alder"]

    assert alder() == (300,)  # $80,000 and $40,000, against $20,000 each.
    assert alder(weights_are_counts=False) == (398,)


def test_a_comparison_leaves_out_partial_prices_and_shows_what_was_paid(market):
    [comparison] = ask(market, "70551", plan_class="commercial").comparisons
    [birch] = negotiated(comparison, publisher_id="birch")
    assert figures(birch, "median", "partial_contracts", "partial_price") == (600, 1, 100)
    assert figures(birch, "paid_amount", "paid_claims", "paid_code") == (1000, 80, "APC:5523")
    [comparison] = ask(market, "70551", by="payer", publishers=["birch"]).comparisons
    assert {row["payer"]: figures(row, "median", "is_partial") for row in comparison.breakdown} == {
        "Aetna": (600, False),
        "Cigna": (100, True),
        "UnitedHealthcare": (None, False),
    }


def test_two_hospitals_meet_on_the_best_basis_and_on_shared_lines_alone(market):
    def overall(*publishers):
        rows = answer(market, "head_to_head", publishers=publishers)
        return {
            row["payer"]: figures(row, "basis", "percent_of_other", "missing_lines")
            for row in rows
            if row["service_line"] == "overall"
        }

    assert overall("alder", "birch") == {None: ("paid", 75, []), "Aetna": ("paid", 60, [])}
    assert overall("birch", "cedar")["Aetna"] == ("contract", 75, [])
    inpatient = ["inpatient_medical", "inpatient_surgery", "maternity"]
    assert overall("birch", "dogwood")[None] == ("contract", 50, inpatient)


def test_insurers_meet_at_each_hospital_on_the_best_basis(market):
    pairs = answer(market, "insurers", payers=["aetna", "cigna"])
    assert [
        figures(pair, "publisher_id", "basis", "percent_of_other")
        for pair in pairs
        if pair["payer"] == "Aetna"
    ] == [(None, "mixed", 77.5), ("alder", "paid", 75), ("cedar", "contract", 80)]
    levels = answer(market, "insurer_levels", publishers=["alder"])
    assert {
        (row["payer"], row["basis"]): row["percent_of_medicare"]
        for row in levels
        if row["service_line"] == "overall"
    } == {("Aetna", "paid"): 300, ("Aetna", "contract"): 264, ("Cigna", "paid"): 400}


def test_cash_is_set_against_the_employer_price_whatever_the_class(market):
    rows = answer(market, "cash", plan_class="medicare")
    assert {figures(row, "publisher_id", "percent_of_commercial") for row in rows} == {
        ("alder", 20),
        ("alder", 200),
    }


def test_a_basket_gives_the_same_a_code_at_a_time(market, monkeypatch):
    basket = Basket("", [BasketItem(s.code_key, s.setting, 1, None) for s in SERVICES[:3]])
    at_once = answer(market, "ranking", basket, payers=["aetna"])
    monkeypatch.setattr("hospital_lakehouse.market.answers.scope.SERVICES_PER_GB", 1)
    assert answer(market, "ranking", basket, payers=["aetna"]) == at_once
    assert at_once[0]["services"] == 3


def test_unit_prices_leave_out_what_is_partial_or_billed(market):
    with open_market(
        market.lake, SETTINGS, Scope(publishers=["birch", "cedar", "tokens"])
    ) as opened:
        rows = unit_prices(opened, [("MS-DRG:470", "inpatient")], by_payer=True).to_pylist()
    assert {figures(row, "publisher_id", "payer", "price", "paid_amount") for row in rows} == {
        ("birch", "Aetna", 60_000, 100_000),
        ("birch", "UnitedHealthcare", None, 100_000),
        ("cedar", "Aetna", 80_000, None),
        ("cedar", "Cigna", 100_000, 100_000),
    }


def test_without_medicares_tables_the_hospitals_average_is_the_yardstick(tmp_path):
    load = loaded(tmp_path, ["birch", "cedar", "dogwood", "tokens"])
    with load.lake:
        columns = ("inpatient_index", "outpatient_index", "outpatient_percent", "no_paid_reason")
        assert ranked(load, *columns) == {
            "birch": (56, 38.9, None, "no_medicare_tables"),  # Cigna's prices count here.
            "cedar": (144, 100, None, "no_medicare_tables"),
            "dogwood": (None, 133.3, None, "no_medicare_tables"),
            "tokens": (None, None, None, "unusable_file"),
        }
        assert "benchmark list" in answer(load, "notes")[-1]
        two = ranked(load, "price_index", publishers=["birch", "cedar"])
        assert two == {"birch": (56,), "cedar": (144,)}

        alone = ranked(load, "no_index_reason", publishers=["birch"])
        assert alone == {"birch": ("no_other_hospital",)}

        add_medicare(load, ["outpatient"])
        assert ranked(load, "inpatient_index", "outpatient_percent")["cedar"] == (144, 450)


def test_of_several_files_for_one_ccn_the_one_with_most_facility_services_counts(load, tmp_path):
    add_reference(load.lake, DIRECTORY, [write_directory(tmp_path / "directory")])
    at_linden = {
        "type_2_npi": ["1000000001"],
        "hospital_address": ["1 Linden Way, Columbus, OH 43210"],
    }
    fees = contracts(1, billing_class="professional")
    load(hospital(*fees, *contracts(2, lines=["emergency"]), **at_linden), "doctors")
    load(
        hospital(*contracts(2, lines=OUTPATIENT), last_updated_on="2025-01-01", **at_linden), "own"
    )
    with open_market(load.lake, SETTINGS, Scope()) as market:
        scores = {row["publisher_id"]: row["same_file_as"] for row in file_scores(market)}
        assert scores == {"doctors": "own", "own": None}
        assert "own is counted, and doctors is not" in market.notes()[0]
    assert ranked(load, "no_index_reason", near="43215", miles=10)["doctors"] == ("same_hospital",)
    with pytest.raises(HospitalError, match="No loaded hospital is within 25 miles of 44195"):
        ranked(load, near="44195")


def test_a_benchmark_catches_a_lone_hospitals_token_price(load, tmp_path):
    professional = priced("27447", 1, billing_class="professional")
    load(hospital(priced("27447", 1, rate(1, "Aetna", methodology="per diem")), professional))
    reasons = (
        "SELECT no_vote_reason FROM hospital.price_comparison WHERE median = 1 "
        "ORDER BY billing_class, price_type"
    )
    assert load.sql(reasons) == [(None,)] * 3
    (tmp_path / "rates.csv").write_text("code,amount\n27447,12866.82\n")
    add_reference(load.lake, MEDICARE, [tmp_path / "rates.csv"], Stated(year=2025))
    assert load.sql(reasons) == [("far_below_medicare",), (None,), (None,)]


def test_an_operations_price_is_partial_beside_its_apcs_claims_and_only_whole_claims_count(load):
    def paid(dollars, count):
        return rate(None, "Aetna", "PPO", median_amount=dollars, count=count)

    add_medicare(load)
    on_a_procedure = item(group(paid(70, "500")), codes=[("5114", "APC"), ("29881", "CPT")])
    counts = ("20", "1-10", "999999999")
    whole = priced("5114", *(paid(9000, count) for count in counts), kind="APC")
    load(hospital(priced("27447", rate(4000, "Aetna", "PPO")), whole, on_a_procedure))
    [knee] = negotiated(ask(load, "27447"))
    assert figures(knee, "median", "is_partial", "paid_amount", "paid_claims") == (
        4000,
        True,
        9000,
        23,
    )


def load_knee(load, plan_with_claims):
    add_medicare(load)
    claims = rate(None, "Aetna", plan_with_claims, median_amount=13_000, count="30")
    load(hospital(priced("27447", rate(4000, "Aetna", "PPO")), priced("5114", claims, kind="APC")))


@pytest.mark.parametrize("by", ["payer", "methodology", "contract"])
def test_every_breakdown_marks_a_price_that_is_partial_beside_its_apcs_claims(load, by):
    load_knee(load, "PPO")
    [knee] = ask(load, "27447", by=by).comparisons
    assert [row["is_partial"] for row in knee.breakdown] == [True]


def test_an_operations_price_far_below_the_claims_of_other_plans_is_excluded(load):
    load_knee(load, "HMO")
    [knee] = negotiated(ask(load, "27447"))
    assert figures(knee, "median", "no_vote_reason") == (4000, "far_below_paid")


def test_a_gross_charge_far_below_the_negotiated_price_is_for_a_supply(load):
    load(hospital(priced("66984", 3200, gross_charge=1000, discounted_cash=300)))
    marked = {row["price_type"]: row["is_partial"] for row in ask(load, "66984").prices}
    assert marked == {"negotiated": False, "gross charge": True, "cash price": True}


def test_a_ranking_on_bare_codes_and_amounts_says_what_cms_tables_would_add(load):
    def notes():
        with open_market(load.lake, SETTINGS, Scope()) as market:
            return " ".join(study_of(market).notes())

    load(hospital(*contracts(2)))
    rows = (f"{each.code},{each.setting},{LINES[each.line][0]}" for each in SERVICES)
    (path := load.path.with_name("own.csv")).write_text("\n".join(["code,setting,amount", *rows]))
    add_reference(load.lake, MEDICARE, [path], Stated(year=2026))
    assert "only codes and amounts" in notes()
    add_medicare(load)
    assert "only codes and amounts" not in notes()


def test_a_studys_filter_names_only_the_plans_that_it_uses(load):
    load(hospital(*contracts(2), *contracts(1, plan="Medicare Advantage")))
    with open_market(load.lake, SETTINGS, Scope(payers=["aetna"])) as market:
        assert "The filter matches these plans: Aetna PPO." in study_of(market).notes()
