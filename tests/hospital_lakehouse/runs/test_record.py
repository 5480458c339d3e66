"""Refusals that stand, what a retry takes, and `hospital remove`."""

import gzip

import duckdb
import pytest
from msgspec.structs import replace

from hospital_lakehouse.errors import TooManyRejectedError
from hospital_lakehouse.ingest import DEFAULTS, rebuild, refresh
from hospital_lakehouse.intake.inbox import loading
from hospital_lakehouse.intake.record import read_record, record_stamps
from hospital_lakehouse.market.store import marts
from hospital_lakehouse.runs.removal import remove
from hospital_lakehouse.status import overview, revisions
from tests.hospital_lakehouse.price_files import as_json, group, hospital, item, rate

CURRENT = "SELECT dollar_amount FROM hospital.mart_segmented_dollar_rate"
LENIENT = replace(DEFAULTS, max_rejected=0.5)


def priced(*dollars, month=1):
    return hospital(item(group(*map(rate, dollars))), last_updated_on=f"2026-{month:02}-01")


def problems(load):
    return [
        row.problem.splitlines()[0] if row.severity == "error" else None
        for row in overview(load.lake, {})
    ]


def test_a_refusal_stands_through_a_rebuild_until_a_later_file_loads(load):
    load(priced(1))
    message = load.refusal(priced(2, "soon", month=2))
    rebuild(load.lake, "linden")
    with pytest.raises(TooManyRejectedError):
        refresh(load.lake, "linden")
    assert problems(load) == [message]
    load(priced(3, month=3))
    [row] = overview(load.lake, {})
    assert (row.hospital_name, row.rates, problems(load)) == ("Linden Hospital", 1, [None])


def test_loading_an_old_file_again_leaves_a_newer_refusal_and_writes_nothing(load):
    load(priced(1))
    message = load.refusal(priced(2, "soon", month=2))
    before = record_stamps(load.lake)
    assert load(priced(1)).reused
    assert (problems(load), record_stamps(load.lake)) == ([message], before)
    assert refresh(load.lake, "linden", LENIENT)[-1].is_current
    assert (load.sql(CURRENT), problems(load)) == ([(2,)], [None])


def test_an_accepted_share_stays_accepted_unless_another_is_stated(load):
    load(priced(1, "soon"), max_rejected=0.5)
    assert load(priced(1, "soon")).reused
    assert not load(priced(1, "soon"), as_of=None).reused
    assert "limit of 0.01" in load.refusal(priced(1, "soon"), max_rejected=0.01)
    refresh(load.lake, "linden")
    assert problems(load) == [None]
    assert "limit of 0.01" in load.refusal(priced(2, "soon", month=2))


def test_the_advice_on_a_damaged_record_works(cli, home, loaded):
    (record := home.path / "files/hospital/publishers/elm.json").write_text("{")
    ingest = ("hospital", "ingest", loaded, "--publisher", "elm", "--json")
    assert f"{record} is damaged" in cli(*ingest, exit_code=1).stderr
    record.unlink()
    cli("hospital", "rebuild", "elm")
    with home.lake() as lake:
        assert len(read_record(lake, "elm").files) == 2
    assert cli(*ingest).json["reused"]


def test_a_retry_takes_the_last_file_offered_under_the_new_threshold(load):
    for dollars in (1, 2, 1):
        load.refusal(priced(dollars, "soon"))
    assert set(revisions(load.lake, {})) == {"linden"}
    [outcome] = refresh(load.lake, "linden", LENIENT)
    assert (load.sql(CURRENT), problems(load)) == ([(1,)], [None])
    assert [each.manifest for each in refresh(load.lake, "linden")] == [outcome.manifest]


def test_inbox_files_that_belong_to_no_publisher_are_listed(load, tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "is_at_rest", lambda _: True)
    inbox = tmp_path / "inbox"
    for name in ("St Mary/a.json", "b.json", "linden/c.json"):
        (inbox / name).parent.mkdir(parents=True, exist_ok=True)
        (inbox / name).write_bytes(as_json(priced(1)))
        with loading.take(inbox, inbox / name):
            pass
    loading.archive_all(load.lake, inbox)
    for taken in loading.idle_files(inbox):
        taken.refuse("Its publisher's refusal tells of this one.")
    badly_named, loose = loading.refused_files(inbox)
    assert (badly_named.dropped_as, loose.dropped_as) == ("St Mary/a.json", "b.json")
    assert "cannot be a publisher's id" in badly_named.reason
    loose.path.unlink()
    assert list(loading.refused_files(inbox)) == [badly_named]


def test_removing_a_refused_file_ends_its_refusal_and_no_retry_takes_it(load):
    load.refusal(priced(0.5, "soon"))
    load(priced(1))
    load.refusal(priced(2, "soon", month=2))
    [removal] = remove(load.lake, "linden", str(load.path), apply=True)
    assert (removal.run_id, read_record(load.lake, "linden").refusal) == (None, None)
    assert [outcome.reused for outcome in refresh(load.lake, "linden", LENIENT)] == [True]


def test_a_removed_file_is_known_however_it_is_packed_and_the_user_can_load_it_again(load):
    packed = gzip.compress(as_json(priced(1)), mtime=1)
    archived = load(packed).manifest.archived
    remove(load.lake, "linden", archived.source_file_id[:8], apply=True)
    assert read_record(load.lake, "linden").files[archived.source_file_id].removed
    assert refresh(load.lake, "linden") == []
    again = load(priced(1)).manifest.archived
    assert again == archived
    assert not read_record(load.lake, "linden").files[archived.source_file_id].removed


@pytest.mark.parametrize("repack", [bytes, gzip.compress])
def test_a_copy_names_the_file_to_remove_however_it_is_packed(load, tmp_path, repack):
    run = load(gzip.compress(as_json(priced(1)), mtime=1)).manifest.run
    load(priced(2, month=2))
    (copy := tmp_path / "copy").write_bytes(repack(as_json(priced(1))))
    [removal] = remove(load.lake, "linden", str(copy), apply=False)
    assert removal.run_id == run.run_id


@pytest.fixture
def loaded(cli, tmp_path):
    path = tmp_path / "prices.json"
    for publisher, month in (("ash", 1), ("elm", 1), ("elm", 2)):
        path.write_bytes(as_json(priced(month, month=month)))
        cli("hospital", "ingest", path, "--publisher", publisher)
    return path


def prices(cli):
    query = "SELECT publisher_id, dollar_amount FROM hospital.mart_segmented_dollar_rate"
    return dict(row.values() for row in cli("sql", query, "--format", "json").json)


def test_removing_a_file_brings_back_the_one_before_for_good(cli, loaded):
    ambiguous = cli("hospital", "remove", "elm", "--file", "prices.json", exit_code=1).stderr
    assert "several files called prices.json" in ambiguous
    planned = cli("hospital", "remove", "elm", "--file", loaded, "--json").json
    assert (prices(cli), cli("hospital", "cleanup", "--audit", "--json").json) == (
        {"ash": 1, "elm": 2},
        [],
    )
    cli("hospital", "remove", "elm", "--file", loaded, "--apply")
    [audited] = cli("hospital", "cleanup", "--audit", "--json").json
    assert [(each["run_id"], each["status"]) for each in planned] == [(audited["run_id"], "due")]
    cli("catalog", "rebuild", "--apply")
    cli("hospital", "rebuild")
    cli("catalog", "check")
    assert prices(cli) == {"ash": 1, "elm": 1}


def test_removing_a_publisher_frees_its_id_and_spares_a_shared_source(cli, home, loaded):
    cli("hospital", "add", "elm", "--max-rejected", 0.5)
    assert "dry run" in cli("hospital", "remove", "elm").stdout
    cli("hospital", "remove", "elm", "--apply")
    cli("catalog", "rebuild", "--apply")
    cli("hospital", "verify")
    assert [row["publisher_id"] for row in cli("hospital", "list", "--json").json] == ["ash"]
    left = {path.parent.parent.name for path in home.path.glob("files/**/*elm*/*")}
    assert left <= {"audit"}
    assert "no publisher elm" in cli("hospital", "remove", "elm", exit_code=1).stderr
    cli("hospital", "ingest", loaded, "--publisher", "ELM")
    assert prices(cli) == {"ash": 1, "ELM": 2}


def sources(home):
    return len(list(home.path.glob("files/hospital/input-raw/sources/*/*")))


def test_a_removal_names_what_was_derived_and_can_delete_the_sources(cli, home, loaded):
    cli("hospital", "market")
    cli("catalog", "export")
    notes = cli("hospital", "remove", "elm", "--apply").stderr
    assert "result_clean_mart_price_comparison" in notes and "warehouse.duckdb" in notes
    assert "stays. To delete it, add --delete-source" in notes
    assert "would be deleted" in cli("hospital", "remove", "elm", "--delete-source").stderr
    assert sources(home) == 2
    notes = cli("hospital", "remove", "elm", "--delete-source", "--apply").stderr
    assert "because ash supplied the same file" in notes
    assert sources(home) == 1
    cli("hospital", "verify")


def test_a_deleted_source_goes_in_every_packing_and_is_not_fetched_back(cli, home, server):
    content = as_json(priced(1))
    cli("hospital", "add", "elm", url := server.serve("/elm", gzip.compress(content)))
    cli("hospital", "fetch")
    server.serve("/elm", content)
    cli("hospital", "fetch")
    server.serve("/elm", gzip.compress(content, mtime=0))
    cli("hospital", "fetch")
    assert sources(home) == 3
    cli("hospital", "remove", "elm", "--file", url, "--delete-source", "--apply")
    assert sources(home) == 0
    assert "unchanged" in cli("hospital", "fetch").stdout
    assert (sources(home), prices(cli)) == (0, {})
    cli("hospital", "ingest", url, "--publisher", "elm")
    assert prices(cli) == {"elm": 1}


@pytest.mark.parametrize("is_one_file", [False, True])
def test_an_interrupted_removal_is_finished_by_the_same_command(
    cli, home, loaded, monkeypatch, is_one_file
):
    def interrupt(*_):
        raise KeyboardInterrupt

    def in_the_mart():
        query = "SELECT publisher_id FROM hospital_catalog.result_clean_mart_price_comparison"
        with duckdb.connect(home.warehouse, read_only=True) as warehouse:
            return {name for (name,) in warehouse.sql(query).fetchall()}

    cli("hospital", "market")
    cli("catalog", "export")
    [run] = cli("hospital", "verify", "ash", "--json").json
    command = ["hospital", "remove", "ash", *(["--file", run["run_id"]] * is_one_file)]
    with monkeypatch.context() as patched:
        patched.setattr(marts, "forget_removed", interrupt)
        assert cli(*command, "--apply", exit_code=None).exit_code
    assert in_the_mart() == {"ash", "elm"}
    assert " ".join(command) in cli("catalog", "check", "--json", exit_code=1).stdout
    cli(*command, "--apply")
    assert in_the_mart() == {"elm"}
    cli("catalog", "check")
