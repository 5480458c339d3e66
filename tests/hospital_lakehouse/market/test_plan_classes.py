from collections import Counter
from importlib.resources import files

import pytest
import tomli

from hospital_lakehouse.market.plans.classify import PlanRules
from hospital_lakehouse.market.plans.overrides import PlanName

BLUE, UNITED = "Blue Cross Blue Shield", "UnitedHealthcare"
RULES = PlanRules()


@pytest.mark.parametrize(
    ("payer_name", "plan_name", "payer", "plan_class"),
    [
        ("BCBS PPO - ALL OTHER PLANS", None, BLUE, "commercial"),
        ("AETNA MCR ADV", None, "Aetna", "medicare"),
        ("AETNA [1001]", "", "Aetna", "commercial"),
        ("AETNAMEDICARE", "PPO", "Aetna", "medicare"),
        ("AETNA_MA", "PPO", "Aetna", "medicare"),
        ("BlueCrossBlueShield", "HMO_Outpatient", BLUE, "commercial"),
        ("Blue Cross", "Anthem PPO", "Anthem", "commercial"),
        ("Blue Cross Medi-Cal", "Anthem Blue Cross", "Anthem", "medicaid"),
        ("Aetna", "Medical Rental", "Aetna", "commercial"),
        ("Blue Cross Complete", "", BLUE, "medicaid"),
        ("CIGNA HEALTH SPRING", "", "Cigna", "medicare"),
        ("United", "Community Plan", UNITED, "medicaid"),
        ("United PPO", "", UNITED, "commercial"),
        ("United", "All Plans", UNITED, "commercial"),
        ("United American", "", None, "unknown"),
        ("UHC", "Medicare-Medicaid Plan", UNITED, "medicare"),
        ("UHC", "D-SNP", UNITED, "medicare"),
        ("Superior HealthPlan", "STAR+PLUS", "Centene", "medicaid"),
        ("Superior HealthPlan", "Ambetter", "Centene", "exchange"),
        ("Superior HealthPlan", "Allwell", "Centene", "medicare"),
        ("Cigna", "Lone Star PPO", "Cigna", "commercial"),
        ("Molina", "Marketplace", "Molina", "exchange"),
        ("Molina", "Commercial", "Molina", "exchange"),
        ("Oscar", "All Commercial Plans", "Oscar", "exchange"),
        ("Oscar", "Medicare Advantage", "Oscar", "medicare"),
        ("Cigna + Oscar", "Open Access", "Cigna", "commercial"),
        ("Ambetter from Peach State", "", "Centene", "exchange"),
        ("Blue Shield", "Covered California Other Commercial Plan", BLUE, "exchange"),
        ("BCBS NC", "Blue Value Individual", BLUE, "exchange"),
        ("BCBS NC", "Blue Value Group", BLUE, "commercial"),
        ("Aetna", "Commercial Non-Exchange", "Aetna", "commercial"),
        ("Aetna", "Commercial & Exchange", "Aetna", "commercial"),
        ("Kaiser", "Dual Choice PPO", "Kaiser Permanente", "commercial"),
        ("AHC Care First", "All Products", "Care1st", "medicaid"),
        ("Invented Health", "Medicare|All Plans", None, "medicare"),
        ("Invented Health", "Medicaid", None, "medicaid"),
        ("Commercial", "United PPO", UNITED, "commercial"),
        ("Anthem", "Hoosier Healthwise", "Anthem", "medicaid"),
        ("Anthem VA", "PPO", "Anthem", "commercial"),
        ("BCBS of MA", "HMO Blue", BLUE, "commercial"),
        ("Tufts", "Non-Medicare PPO", "Tufts Health Plan", "commercial"),
        ("MEDICARE [2001]", "", "Medicare", "medicare"),
        ("Acme Medicare Advantage", "", None, "medicare"),
        ("VACCN", "Commercial", "Veterans Affairs", "other"),
        ("Humana Military", "Tricare East", "Humana", "other"),
        ("Aetna", "Medicare Transplant", "Aetna", "other"),
        ("Acme", "Worker's Comp", None, "other"),
    ],
)
def test_names_give_a_payer_and_a_class(payer_name, plan_name, payer, plan_class):
    assert RULES.classify(payer_name, plan_name) == (payer, plan_class)


@pytest.mark.parametrize(
    ("payer_name", "plan_name"),
    [
        ("BCBS", "Blue Advantage PPO"),
        ("BCBS MA", "PPO"),
        ("BCBS", "BlueCare"),
        ("BLUE CROSS MEDICAL", ""),
        ("Aetna", "Senior"),
        ("Aetna", "Commercial/Medicare Advantage"),
        ("UHC COMM PLAN", ""),
        ("Humana", "HMO"),
        ("Molina", ""),
        ("Acme", "HMO"),
        (None, None),
    ],
)
def test_a_plan_that_may_be_public_is_not_guessed_to_be_commercial(payer_name, plan_name):
    assert RULES.classify(payer_name, plan_name).plan_class == "unknown"


@pytest.mark.parametrize(
    ("payer_name", "plan_name", "state", "payer", "plan_class"),
    [
        ("Bcbs", "Ppo", "GA", "Anthem", "commercial"),
        ("Bcbs", "Ppo", "FL", BLUE, "commercial"),
        ("Highmark BCBS", "PPO", "OH", BLUE, "commercial"),
        ("Blue Cross", "PPO", "CA", "Anthem", "commercial"),
        ("Blue Shield", "PPO", "CA", BLUE, "commercial"),
        ("BCBS", "Blue Care HMO", "FL", BLUE, "commercial"),
        ("BCBS", "BlueCare", "TN", BLUE, "medicaid"),
        ("BCBS", "Blue Advantage HMO", "TX", BLUE, "exchange"),
        ("BCBS MA", "PPO", "MA", BLUE, "commercial"),
    ],
)
def test_the_hospitals_state_settles_some_names(payer_name, plan_name, state, payer, plan_class):
    assert RULES.classify(payer_name, plan_name, state) == (payer, plan_class)


def test_a_brand_stands_for_its_licensees():
    assert RULES.payers_meant("bcbs") == [BLUE, "Anthem"]
    assert RULES.payers_meant("anthem") == ["Anthem"]
    assert RULES.payers_meant("acme") == []


def test_each_large_insurer_is_a_payer_that_the_rules_give():
    payers = tomli.loads((files("hospital_lakehouse.market.plans") / "payers.toml").read_text())
    assert {insurer.payer for insurer in RULES.large_insurers()} <= payers.keys()
    assert ("Medica", "MN") in RULES.large_insurers()


def test_a_users_alias_matches_a_whole_name_and_sells_what_its_payer_sells():
    rules = PlanRules({"Aetna": ["Acme Choice"], "Florida Blue": []})
    assert rules.classify("ACME CHOICE [12]", "Plan 1") == ("Aetna", "commercial")
    assert rules.classify("Acme Choice Two", "Plan 1") == (None, "unknown")
    assert rules.classify("FLORIDA BLUE", "PPO") == ("Florida Blue", "commercial")


def test_a_users_phrase_yields_to_a_stated_class_and_a_named_plan_does_not():
    exception = PlanName("Humana", "Medicare rates for staff")
    rules = PlanRules(plan_classes={"commercial": ["Humana", "Blue Advantage", exception]})
    assert rules.classify("BCBS", "Blue Advantage HMO").plan_class == "commercial"
    assert rules.classify("Humana", "HMO") == ("Humana", "commercial")
    assert rules.classify("Humana", "Medicare HMO").plan_class == "medicare"
    assert rules.classify("HUMANA", "Medicare Rates For Staff").plan_class == "commercial"


def test_the_digest_follows_the_users_rules():
    changed = [PlanRules({"A": ["B"]}), PlanRules(plan_classes={"other": ["B"]})]
    assert PlanRules().digest == RULES.digest
    assert len({rules.digest for rules in [RULES, *changed]}) == 3


def test_no_phrase_is_listed_with_two_meanings():
    folder = files("hospital_lakehouse.market.plans")
    tables = [tomli.loads((folder / name).read_text()) for name in ("payers.toml", "signs.toml")]
    listed = Counter(
        RULES._classifier._key(phrase)
        for table in tables
        for name, lists in table.items()
        if name != "respellings"
        for kind, phrases in lists.items()
        if kind not in ("alone", "yields_to")
        for phrase in phrases
    )
    assert [phrase for phrase, count in listed.items() if count > 1] == []
