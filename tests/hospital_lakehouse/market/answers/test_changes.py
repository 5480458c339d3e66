"""What changed between two files, and what only looks like a change."""

from decimal import Decimal
from itertools import pairwise

import pytest

from hospital_lakehouse.market.answers.changes import open_changes
from tests.hospital_lakehouse.market.examples import SETTINGS, lines, mri, priced
from tests.hospital_lakehouse.price_files import ALLOWED, as_tall, as_wide, hospital, rate

LIST_PRICES = ("gross charge", "cash price")
CHANGES = """
SELECT codes, change, old_amount, new_amount FROM hospital.rate_change
WHERE publisher_id = ? AND payer_name IS NOT NULL
ORDER BY ALL
"""


def share(percent):
    return rate(None, standard_charge_percentage=percent, **ALLOWED)


def formula(words):
    return rate(None, standard_charge_algorithm=words, **ALLOWED)


def test_each_kind_of_change(cli, load, monkeypatch):
    def supply(description, dollars):
        return priced("270", dollars, kind="RC", description=description)

    pairs = [
        (priced("10001", 100), priced("10001", 110, description="Reworded too")),
        (priced("10002", 100), priced("10002", 90)),
        (priced("10003", 100, 200), priced("10003", 100)),
        (priced("10004", rate(100)), priced("10004", rate(100, methodology="per diem"))),
        (priced("10005", *map(rate, (1, 20, 30))), priced("10005", *map(rate, (1, 22, 33)))),
        (priced("10006", *map(rate, (1, 2))), priced("10006", rate(3))),
        (priced("10007", share(50)), priced("10007", share(55))),
        (priced("10008", formula("110% of APC")), priced("10008", formula("120% of APC"))),
        (priced("10009", 999999999), priced("10009", 100)),
        (priced("10010", rate(100), rate(100)), priced("10010", rate(100))),
        (supply("Gauze", 5), supply("Stent", 900)),
        (supply("Tape", 1), supply("Tape", 2)),
        (supply("Swab", 2), supply("Swab", 1)),
        (supply("Splint", 40), supply("Splint, wrist", 40)),
    ]
    old, new = zip(*pairs, strict=True)
    load(hospital(*old, last_updated_on="2026-01-01"))
    load(hospital(*new))
    load(mri(5), "single")
    assert load.sql(CHANGES, "linden") == [
        ("CPT:10001", "raised", 100, 110),
        ("CPT:10002", "lowered", 100, 90),
        ("CPT:10003", "removed", 200, None),
        ("CPT:10004", "added", None, 100),
        ("CPT:10004", "removed", 100, None),
        ("CPT:10005", "raised", 20, 22),
        ("CPT:10005", "raised", 30, 33),
        ("CPT:10006", "added", None, 3),
        ("CPT:10006", "removed", 1, None),
        ("CPT:10006", "removed", 2, None),
        ("CPT:10007", "raised", 50, 55),
        ("CPT:10008", "reworded", None, None),
        ("CPT:10009", "added", None, 100),
        ("RC:0270", "added", None, 900),
        ("RC:0270", "lowered", 2, 1),
        ("RC:0270", "raised", 1, 2),
        ("RC:0270", "removed", 5, None),
    ]
    assert load.sql("SELECT DISTINCT publisher_id FROM hospital.rate_change") == [("linden",)]

    at_once = cli("hospital", "changes", "linden", "--json").json
    assert len(at_once["changes"]) == load.sql("SELECT count(*) FROM hospital.rate_change")[0][0]
    assert [tuple(kind.values()) for kind in at_once["by_kind"]] == [
        (*kind, median and Decimal(str(median)))
        for *kind, median in load.sql(
            "SELECT rate_kind, change, count(*), median(percent_change) FROM hospital.rate_change "
            "GROUP BY ALL ORDER BY ALL"
        )
    ]
    monkeypatch.setattr("hospital_lakehouse.market.answers.changes.PART_ROWS", 10)
    assert cli("hospital", "changes", "linden", "--json").json == at_once


def test_gross_and_cash_prices_change_too(cli, load):
    for day, rise in (("2026-01-01", 1), ("2026-04-01", 1.2)):
        listed = {"gross_charge": 1000 * rise, "discounted_cash": 500 * rise}
        load(hospital(priced("70551", 100, **listed), last_updated_on=day))
    shown = lines(cli("hospital", "changes", "linden"))
    assert "0 added, 0 removed, 2 raised, 0 lowered, 0 reworded" in shown
    assert {"gross charge raised 1 +20.0%", "cash price raised 1 +20.0%"} <= set(shown)


def test_a_renamed_payer_keeps_its_rates_and_another_payer_does_not(cli, load):
    before = ["AETNA [1001]", "UHC", "Local Mutual [7]", "Cigna"]
    after = ["Aetna", "United Healthcare", "Local Mutual", "Humana"]
    load(mri(*(rate(100, name) for name in before), last_updated_on="2026-01-01"))
    load(mri(*(rate(105, name) for name in after)))
    assert load.sql("SELECT payer_name, change FROM hospital.rate_change ORDER BY ALL") == [
        ("Aetna", "raised"),
        ("Cigna", "removed"),
        ("Humana", "added"),
        ("Local Mutual", "raised"),
        ("United Healthcare", "raised"),
    ]
    assert "AETNA [1001] PPO Aetna PPO" in lines(cli("hospital", "changes", "linden"))


def test_another_layout_order_or_spelling_is_no_change(load):
    def document(payer, kind, modifiers, **charge):
        rates = [rate(10.5, payer), rate(20, payer), share(50), formula("By the day")]
        return [
            priced("70551", *rates, kind=kind, modifier_code=modifiers, **charge),
            priced("77", 5, kind="CDM", description="Parking", **charge),
        ]

    items = document("Alder Health", "CPT", ["26", "50"], billing_class="facility")
    respelled = document("Alder_Health", "HCPCS", ["50", "26"])[::-1]
    for content in (as_tall(hospital(*items)), hospital(*items), as_wide(hospital(*respelled))):
        load(content)
        assert load.sql("FROM hospital.rate_change") == []
    assert load.sql("SELECT count(*) FROM hospital_previous.stg_payer_rate") == [(5,)]


@pytest.mark.parametrize(("template", "reworded"), [("v2", {"reworded": 1}), ("v3", {})])
def test_the_layouts_of_the_cms_example_show_no_change(corpus, load, template, reworded):
    """CMS words one algorithm of its wide v2 file differently, and its CSVs list more items."""
    names = [f"{template}.{layout}" for layout in ("json", "tall.csv", "wide.csv")]
    runs = [
        load((corpus / "cms" / name).read_bytes(), replaces=True).manifest.run for name in names
    ]
    for (old, new), expected in zip(pairwise(runs), [{}, reworded], strict=True):
        with open_changes(load.lake, SETTINGS.rules, "linden", old.run_id, new.run_id) as changes:
            of_payers = (k for k in changes.summary() if k["rate_kind"] not in LIST_PRICES)
            assert {kind["change"]: kind["rates"] for kind in of_payers} == expected


def test_the_command_takes_the_two_newest_files_or_those_named(cli, load):
    load(mri(300, last_updated_on="2026-03-01"))
    assert "no file before 2026-03-01" in cli("hospital", "changes", "linden", exit_code=1).stderr
    load(mri(100, last_updated_on="2025-01-01"))
    load(mri(200, last_updated_on="2026-02-01"))

    def amounts(*options):
        [change] = cli("hospital", "changes", "linden", "--json", *options).json["changes"]
        return change["old_amount"], change["new_amount"], change["percent_change"]

    assert amounts() == (200, 300, 50)
    assert amounts("--from", "2025") == (100, 300, 200)
    assert amounts("--to", "2026-02") == (100, 200, 100)
    assert "0 removed, 1 raised" in cli("hospital", "changes", "linden").stdout
    refusal = cli("hospital", "changes", "linden", "--from", "2026", exit_code=1).stderr
    assert "names 2 files" in refusal
    assert "No file has been loaded" in cli("hospital", "changes", "nobody", exit_code=1).stderr
