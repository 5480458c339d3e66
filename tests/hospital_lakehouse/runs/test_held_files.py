"""Files that may be cut off: those that have lost most of their rates, or end in mid-cell."""

import re

import pytest

from hospital_lakehouse.errors import HeldFileError
from hospital_lakehouse.ingest import rebuild, refresh
from hospital_lakehouse.intake.record import read_record
from hospital_lakehouse.sources.links import Link
from tests.hospital_lakehouse.price_files import as_csv, group, hospital, item, rate, table
from tests.hospital_lakehouse.sources.examples import dollars, poll, price_file

FULL = price_file(1, 2, 3, 4)
SHORT = price_file(1, updated="2026-06-01")
RATES = "SELECT count(*) FROM hospital.stg_payer_rate"


@pytest.mark.parametrize("short", [SHORT, price_file(1), price_file(updated="2026-06-01")])
def test_a_file_that_lost_over_half_the_rates_is_held(load, short):
    load(FULL)
    assert "the current file of linden has 4" in load.refusal(short)
    with pytest.raises(HeldFileError):
        refresh(load.lake, "linden")
    assert "is held" in read_record(load.lake, "linden").refusal.message
    assert load.sql(RATES) == [(4,)]


def test_half_the_rates_and_an_older_file_are_not_held(load):
    load(FULL)
    assert not load(price_file(1, updated="2025-01-01")).is_current
    assert load(price_file(1, 2, updated="2026-06-01")).is_current


def test_a_held_download_is_accepted_as_the_message_says_and_stays_so(cli, folder, server):
    cli("hospital", "add", "elm", server.serve("/elm", FULL))
    cli("hospital", "fetch")
    server.serve("/elm", SHORT)
    message = cli("hospital", "fetch", exit_code=1).stderr
    assert dollars(folder) == [1, 2, 3, 4]
    cli(*re.search(r"civiclake (hospital ingest .* --replace)", message)[1].split())
    cli("hospital", "rebuild")
    assert (dollars(folder), poll(folder, Link("elm", f"{server.url}/elm"))) == ([1], ["unchanged"])
    assert cli("hospital", "list", "--json").json[0]["severity"] != "error"


def ending_in_a_price(month):
    document = hospital(item(group(rate(5), rate(18000, "Birch"))), last_updated_on=f"2026-{month}")
    top, values, *rows = table(document, wide=False)
    price = rows[0].index("standard_charge|negotiated_dollar")
    moved = ([*row[:price], *row[price + 1 :], row[price]] for row in rows)
    return as_csv([top, values, *moved])


def test_a_last_row_without_its_line_end_is_reported_if_it_has_changed(cli, load, tmp_path):
    assert "last_row_may_be_cut" not in load.findings(ending_in_a_price("01-01").rstrip())
    assert "last_row_may_be_cut" not in load.findings(ending_in_a_price("02-01").rstrip())
    found = load.findings(ending_in_a_price("03-01")[:-4])["last_row_may_be_cut"]
    assert re.search(r",180', and that in '.*,18000'", found.message)
    assert found.locations == ["row 5"]
    assert "last_row_may_be_cut" not in load.findings(ending_in_a_price("04-01"))
    assert len(rebuild(load.lake, "linden")) == 4

    for content in (ending_in_a_price("01-01"), ending_in_a_price("01-01")[:-4]):
        (path := tmp_path / "a.csv").write_bytes(content)
        outcome = cli("hospital", "ingest", path, "--publisher", "elm")
    assert "warning: The file may be cut off" in outcome.stderr
