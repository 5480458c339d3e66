"""Which of a publisher's files is current, and what counts as one hospital or one file."""

import gzip
from datetime import date

import pytest

from hospital_lakehouse.ingest import load as load_archived
from hospital_lakehouse.ingest import rebuild
from hospital_lakehouse.intake.archive import admit
from hospital_lakehouse.runs import identity
from tests.archives import zipped
from tests.hospital_lakehouse.price_files import as_json, as_tall, group, hospital, item, rate

CURRENT = "SELECT dollar_amount FROM hospital.mart_segmented_dollar_rate"
HISTORY = "SELECT dollar_amount FROM hospital_history.mart_segmented_dollar_rate ORDER BY 1"
BY_PLAIN_SQL = """
SELECT run_id FROM hospital_catalog.result_clean_hospital_file
ORDER BY series DESC, effective_date DESC, admitted_at DESC, built_at DESC LIMIT 1
"""
NAME = {"location_name": ["Maple Clinic"]}
ADDRESS = {"hospital_address": ["9 Maple Road, Dayton, OH 45402"]}
LICENCE = {"license_information": {"license_number": "77", "state": "OH"}}
NPI = {"type_2_npi": ["1999999984"]}


def priced(dollars, **fields):
    return hospital(item(group(rate(dollars))), **fields)


def shown(load):
    """The current price. An engine that sees only the Parquet files picks the same run."""
    assert load.sql(BY_PLAIN_SQL) == load.sql("SELECT run_id FROM hospital.hospital_file")
    [(dollars,)] = load.sql(CURRENT)
    return dollars


@pytest.mark.parametrize(
    ("dates", "winner", "in_doubt"),
    [
        (["2026-04-01", "1/31/2026"], 1, False),
        (["04/01/2026", "02/03/2026"], 1, False),
        (["2026-04-01", "2026-04-01"], 2, False),
        (["25/03/2026", "2026-01-01"], 1, False),
        (["25/03/2026", "02/04/2026"], 2, True),
        (["25/01/2026", "05/03/2026", "02/04/2026"], 3, True),
        (["", "2026-04-01"], 2, True),
        (["soon", "2026-04-01"], 2, True),
        (["2099-01-01", "2026-04-01"], 2, True),
        (["2026-04-01", ""], 2, True),
        (["", "2026-04-01", "2026-03-01"], 2, False),
    ],
)
def test_the_later_date_wins_or_in_doubt_the_later_arrival(load, dates, winner, in_doubt):
    for number, day in enumerate(dates, 1):
        findings = load.findings(priced(number, last_updated_on=day))
    assert (shown(load), "date_in_doubt" in findings) == (winner, in_doubt)


def test_an_earlier_arrival_loses_also_when_it_is_loaded_later(load):
    load.path.write_bytes(as_json(priced(1, last_updated_on="")))
    waiting = admit(load.lake, load.path, "linden")
    load(priced(2))
    assert not load_archived(load.lake, waiting).is_current
    assert shown(load) == 2


@pytest.mark.parametrize("word", ["replaces", "restores"])
def test_an_earlier_file_comes_back_and_stays_through_a_rebuild(load, monkeypatch, word):
    january = priced(1, last_updated_on="2026-01-01")
    load(january)
    load(priced(2))
    assert not load(january).is_current
    assert load(january, **{word: True}).is_current
    assert load(january, **{word: True}).reused
    assert (shown(load), load.sql(HISTORY)) == (1, [(1,), (2,)])
    assert load.sql(CURRENT.replace("hospital.", "hospital_previous.")) == [(2,)]
    monkeypatch.setattr(identity, "transformation_fingerprint", lambda: "upgraded")
    assert [outcome.reused for outcome in rebuild(load.lake, "linden")] == [False, False]
    assert shown(load) == 1


def test_restoring_gives_a_new_file_no_precedence(load):
    load(priced(2))
    assert not load(priced(1, last_updated_on="2026-01-01"), restores=True).is_current


def test_each_day_of_judging_has_one_run(load):
    first = load(priced(1)).manifest.run
    load(priced(1), as_of=date(2026, 7, 1))
    again = load(priced(1))
    assert (again.reused, again.manifest.run, shown(load)) == (True, first, 1)


@pytest.mark.parametrize(
    "changes",
    [
        {"location_name": ["Linden Hospital, Inc."]},
        NAME,
        LICENCE | NPI | {"hospital_address": ["1 Linden Wy., Columbus, Ohio 43004-1234"]},
        ADDRESS | {"type_2_npi": ["9999999999"], "license_information": None},
    ],
    ids=["incorporated", "renamed", "sold", "moved"],
)
def test_a_hospital_may_change_some_of_its_identifiers(load, changes):
    load(priced(1))
    assert load(priced(2, **changes)).is_current


@pytest.mark.parametrize(
    ("changes", "said"),
    [(NAME | ADDRESS, "locations, addresses"), (LICENCE | NPI | ADDRESS, "license, NPIs")],
    ids=["another campus", "a namesake"],
)
def test_another_hospitals_file_needs_the_users_word(load, changes, said):
    load(priced(1))
    other = priced(2, last_updated_on="2026-01-01", **changes)
    message = load.refusal(other)
    assert said in message
    assert "--replace" in message
    load(other, replaces=True)
    assert shown(load) == 2


def test_a_damaged_manifest_does_not_keep_the_next_file_out(load):
    load.lake.storage.write(load(priced(1)).manifest.run.manifest_key, b"damaged")
    assert load(priced(2)).is_current


@pytest.mark.parametrize("first", range(3))
def test_the_same_csv_packed_again_is_no_new_file(load, first):
    load(priced(1, last_updated_on="2026-01-01"))
    text = as_tall(priced(2))
    packings = [text, zipped({"a.csv": text}), gzip.compress(text), zipped({"b.csv": text})]
    run = load(packings[first]).manifest.run
    assert {load(packing).manifest.run.run_id for packing in packings} == {run.run_id}
    assert load.sql(CURRENT.replace("hospital.", "hospital_previous.")) == [(1,)]


def test_a_new_id_may_not_differ_from_another_only_in_case(load):
    load(priced(1), "Linden")
    assert "only in case" in load.refusal(priced(2), publisher="linden")
    assert load(priced(2), "Linden").is_current
