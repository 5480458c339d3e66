"""The market of eleven real hospitals, against figures that were worked out another way."""

import math
import os
import statistics
from collections import defaultdict

import pytest

from catalog_layout.lake import Lake
from catalog_layout.storage.locks import file_lock
from hospital_lakehouse.ingest import ingest
from hospital_lakehouse.market.answers.study import rank
from hospital_lakehouse.market.medicare.kinds import MEDICARE
from hospital_lakehouse.market.reference.adding import add_reference
from hospital_lakehouse.market.services.basket import common_basket
from hospital_lakehouse.market.store import marts, prices
from tests.hospital_lakehouse.market.examples import MART, RULES, MarketLoader, ask, negotiated

WHOLE = ["adventhealth-orlando.json", "emory.tall.csv", "marthas-vineyard.tall.csv"]
WHOLE += ["md-anderson.wide.csv"]
PARTIAL = ["dmc-harper", "stanford"]
# Commercial prices, from a few plain SQL statements with crude name rules.
CHECKED = [
    "adventhealth-orlando",
    "banner",
    "emory",
    "md-anderson",
    "orlando-regional",
    "tampa",
    "unc",
]
EXPECTED = {
    ("CPT:70551", "outpatient"): [460, 753, 583, 3441, 498, 409, 1523],
    ("MS-DRG:470", "inpatient"): [39635, 45450, 35028, None, 32396, 32838, 35436],
}
PLAIN_FACILITY = "price_type = 'negotiated' AND billing_class = 'facility' AND modifiers IS NULL"


@pytest.fixture(scope="module")
def real(corpus, tmp_path_factory):
    """Loaded once, also where several workers run these tests."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "real-market"
    with Lake.in_folder(folder) as lake:
        with file_lock(folder.with_suffix(".lock")):
            if not (folder / "loaded").exists():
                whole = (corpus / "hospital" / f"{name}.gz" for name in WHOLE)
                for path in (*whole, *(corpus / "market").glob("*.gz")):
                    ingest(lake, path, path.name.partition(".")[0])
                add_reference(lake, MEDICARE, [corpus / "medicare" / "2025-addendum-b.txt"])
                with pytest.MonkeyPatch.context() as patch:
                    patch.setattr(prices, "RANGE_ROWS", 200_000)  # As in a large lake.
                    marts.refresh(lake, RULES)
                (folder / "loaded").touch()
        yield MarketLoader(lake, folder)


@pytest.mark.parametrize(("code", "setting"), EXPECTED)
def test_commercial_prices_are_those_of_the_check_table(real, code, setting):
    [comparison] = ask(real, code, setting=setting, plan_class="commercial").comparisons
    plain = {"price_type": "negotiated", "billing_class": "facility", "modifiers": None}
    found = {p["publisher_id"]: p["median"] for p in negotiated(comparison, **plain)}
    for publisher, expected in zip(CHECKED, EXPECTED[code, setting], strict=True):
        if expected is None:
            assert publisher not in found
        else:
            assert float(found[publisher]) == pytest.approx(expected, rel=0.1), publisher


def test_token_prices_have_no_vote_and_their_file_comes_last(real):
    [comparison] = ask(real, "knee replacement", setting="outpatient").comparisons
    [token] = negotiated(comparison, publisher_id="dmc-harper", plan_class="commercial")
    assert (token["median"], token["no_vote_reason"]) == (1, "far_below_market")
    voting = f"SELECT DISTINCT publisher_id FROM {MART} WHERE no_vote_reason IS NULL"
    assert len(real.sql(voting)) == 10
    assert ("dmc-harper",) not in real.sql(voting)
    worst, *sound = real.sql(
        "SELECT publisher_id, is_usable, implausible_share FROM hospital.file_score "
        "ORDER BY usable_share"
    )
    assert worst[:2] == ("dmc-harper", False)
    assert max(implausible for _, _, implausible in sound) < 0.02


def test_nine_in_ten_rates_have_a_payer_or_a_class(real):
    [(recognised, total)] = real.sql(
        "SELECT sum(rates) FILTER (payer IS NOT NULL OR plan_class <> 'unknown'), sum(rates) "
        "FROM hospital.plan"
    )
    assert [(total,)] == real.sql("SELECT sum(payer_rate_count) FROM hospital.hospital_file")
    assert recognised / total >= 0.9


def test_nine_in_ten_commercial_contracts_of_sound_hospitals_reach_a_market(real):
    [(reached, contracts)] = real.sql(
        "SELECT sum(counted) FILTER (market_median IS NOT NULL AND no_vote_reason IS NULL), "
        f"sum(counted) FROM {MART} WHERE publisher_id NOT IN ? AND plan_class = 'commercial' "
        "AND price_type = 'negotiated' AND billing_class = 'facility' AND (setting = 'outpatient' "
        "AND code_key SIMILAR TO '(CPT|HCPCS):.*' "
        "OR setting = 'inpatient' AND code_key ^@ 'MS-DRG:')",
        PARTIAL,
    )
    assert reached / contracts >= 0.9


def test_the_funnel_accounts_for_every_rate(real):
    market, _ = marts.refresh(real.lake, RULES)
    [(stated,)] = real.sql("SELECT count(*) FROM hospital.stg_payer_rate")
    [(voting, rows)] = real.sql(
        "SELECT sum(counted) FILTER (plan_class IS NOT NULL AND no_vote_reason IS NULL "
        "AND market_median IS NOT NULL), count(*) FROM hospital.price_comparison"
    )
    assert (market.funnel[0].remaining, market.funnel[-1].remaining) == (stated, voting)
    assert market.rows["price_comparison"] == rows


def test_the_index_is_what_a_plain_calculation_from_the_models_gives(real):
    """From the staged rates up, with none of the market's SQL."""
    basket = {(item.code_key.partition(":")[2], item.setting) for item in common_basket().items}
    rates = real.sql(
        """
        SELECT DISTINCT code, setting, rate.publisher_id, payer_name, plan_name, modifier_codes,
            standard_charge_dollar::DOUBLE
        FROM hospital.stg_payer_rate AS rate
        JOIN hospital.stg_charge_group USING (charge_group_id)
        JOIN hospital.stg_charge_code AS code ON code.item_id = rate.item_id
        WHERE code IN ? AND code_type IN ('CPT', 'HCPCS', 'MS-DRG') AND methodology <> 'per diem'
            AND coalesce(billing_class, 'facility') = 'facility'
            AND standard_charge_dollar > 0.01 AND rate.publisher_id <> 'dmc-harper'
        """,
        [code for code, _ in basket],
    )
    contracts = defaultdict(lambda: defaultdict(lambda: defaultdict(set)))
    for code, setting, publisher, payer, plan, modifiers, amount in rates:
        is_whole = {"22", "26", "50", "51", "52", "80", "82", "AS", "CO", "CQ"}.isdisjoint(
            modifiers
        )
        if is_whole and RULES.classify(payer, plan).plan_class == "commercial":
            for each in ("inpatient", "outpatient") if setting == "both" else (setting,):
                if (code, each) in basket:
                    contracts[code][publisher][f"{payer}|{plan}".lower()].add(amount)
    logs = defaultdict(list)
    for hospitals in contracts.values():
        votes = {
            publisher: statistics.median(clear)
            for publisher, plans in hospitals.items()
            if (clear := [statistics.median(a) for a in plans.values() if max(a) <= 3 * min(a)])
        }
        typical = statistics.median(votes.values()) if votes else 0
        votes = {key: vote for key, vote in votes.items() if typical / 20 <= vote <= typical * 20}
        for publisher, vote in votes.items() if len(votes) >= 3 else ():
            logs[publisher].append(math.log(vote / statistics.median(votes.values())))
    expected = {key: 100 * math.exp(statistics.mean(each)) for key, each in logs.items()}

    ranking = {row["publisher_id"]: row["price_index"] for row in rank(real.lake, RULES)}
    assert [ranking.pop(publisher) for publisher in PARTIAL] == [None, None]
    assert len(logs["stanford"]) < max(map(len, logs.values())) / 10
    del expected["stanford"]
    assert ranking == pytest.approx(expected, rel=0.02)


def test_medicare_advantage_pays_about_what_medicare_does(real):
    percents = dict(
        real.sql(
            f"SELECT publisher_id, median(percent_of_medicare) FROM {MART} WHERE {PLAIN_FACILITY} "
            "AND plan_class = 'medicare' AND no_vote_reason IS NULL GROUP BY ALL"
        )
    )
    # Medicare pays the cancer hospital and the island's on their costs, and more in San Francisco.
    for publisher in set(CHECKED) - {"md-anderson"}:
        assert 85 <= percents[publisher] <= 115, publisher


def test_cash_is_set_against_insurance_in_whichever_group_it_is_stated(real):
    in_view = real.sql("SELECT DISTINCT publisher_id FROM hospital.cash_comparison")
    in_mart = real.sql(
        "SELECT DISTINCT publisher_id FROM hospital.mart_segmented_dollar_rate "
        "WHERE discounted_cash IS NOT NULL"
    )
    assert len(in_view) == 9
    assert {("emory",), ("tampa",)} <= set(in_view) - set(in_mart)
