"""Loading a folder in one command, and how builds share the machine."""

import gzip

import pytest
from msgspec.structs import astuple

from hospital_lakehouse import options
from hospital_lakehouse.build.engine import open_engine
from tests.hospital_lakehouse.price_files import as_json, as_tall, group, hospital, item, rate


def test_a_folder_loads_each_file_under_its_name_or_its_subfolders(cli, tmp_path):
    files = {
        "12_Peña Clinic_standardcharges.csv.gz": gzip.compress(as_tall(hospital())),
        "elm/2025.json": as_json(hospital(last_updated_on="2025-01-01")),
        "elm/2026.json": as_json(hospital()),
        "broken.csv": b"a,b\n1,2\n",
        "README.md": b"Our files",
        "._elm.json": b"\0",
    }
    (tmp_path / "in/elm").mkdir(parents=True)
    for name, content in files.items():
        (tmp_path / "in" / name).write_bytes(content)
    outcome = cli("hospital", "ingest", tmp_path / "in", "--json", exit_code=1)
    assert [(each["publisher_id"], each["period"]) for each in outcome.json] == [
        ("12_Pena-Clinic", "2026-04"),
        ("elm", "2025-01"),
        ("elm", "2026-04"),
    ]
    [error] = outcome.stderr.splitlines()
    assert error.startswith(f"error: {tmp_path}/in/broken.csv, row 3: not a CMS template")
    again = cli("hospital", "ingest", tmp_path / "in/elm", "--publisher", "elm", "--json")
    assert [each["status"] for each in again.json] == ["reused"] * 2
    assert (
        "--publisher" in cli("hospital", "ingest", tmp_path / "in/broken.csv", exit_code=1).stderr
    )


@pytest.mark.parametrize(
    ("amount", "finding"),
    [(-1310, "rows_rejected"), ("12,5", "rows_rejected"), ("$1,310", "number_formatted")],
)
def test_a_bad_amount_is_one_finding(cli, tmp_path, amount, finding):
    (path := tmp_path / "a.csv").write_bytes(as_tall(hospital(item(group(rate(amount))))))
    loaded = cli("hospital", "ingest", path, "--publisher=a", "--max-rejected=1", "--json").json
    assert loaded["findings"].keys() & {"rows_rejected", "number_formatted"} == {finding}


def test_what_is_set_aside_is_counted_without_zeros(cli, tmp_path):
    document = hospital(item(group(rate(-1), rate(5, "Birch"))))
    (path := tmp_path / "a.csv").write_bytes(as_tall(document))
    command = ["hospital", "ingest", path, "--publisher=a"]
    assert "In all, 1 of 2 rates would be set aside," in cli(*command, exit_code=1).stderr
    loaded = cli(*command, "--max-rejected=1")
    assert "rejected_row: 1 of 2 rates. The first" in loaded.stderr
    assert "1 findings" not in loaded.stdout


def test_a_garbled_byte_order_mark_is_no_part_of_the_first_cell(cli, tmp_path):
    mark = "ï»¿".encode()
    (path := tmp_path / "a.csv").write_bytes(mark + b"Prices\n")
    command = ["hospital", "ingest", path, "--publisher=a", "--json"]
    assert "It begins 'Prices'" in cli(*command, exit_code=1).stderr
    path.write_bytes(mark + as_tall(hospital()))
    assert cli(*command).json["hospital_name"] == hospital()["hospital_name"]


def test_a_file_without_rates_is_listed_as_a_problem(cli, tmp_path):
    (path := tmp_path / "a.csv").write_bytes(as_tall(hospital(item(group()))))
    cli("hospital", "ingest", path, "--publisher=a")
    [listed] = cli("hospital", "list", "--json").json
    assert "No payer-specific rate" in listed["problem"]


def test_findings_open_with_a_summary_and_give_details_for_those_named(cli, tmp_path):
    (tmp_path / "in").mkdir()
    for name in ("ash", "elm"):
        (tmp_path / f"in/{name}.json").write_bytes(as_json(hospital(version=None)))
    cli("hospital", "ingest", tmp_path / "in")
    everyone, one = (cli("hospital", "findings", *names).stdout for names in ([], ["elm"]))
    assert everyone.splitlines()[2].split()[:2] == ["ash", "1"]
    assert ("45 CFR" in everyone, "45 CFR" in one) == (False, True)


def test_builds_side_by_side_share_the_threads(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    for scratch in (first, second):
        scratch.mkdir()
    settings = options.EngineSettings(threads=8)
    constants = {"key_prefix": "a", "template_generation": 3}
    with open_engine(settings, first, constants) as engine:
        with open_engine(settings, second, constants):
            assert engine.batches_allowed() == 4
        assert engine.batches_allowed() == 9


def test_threads_and_their_memory_follow_the_machine(monkeypatch):
    assert 1 <= options.machine_threads() <= options.MAX_THREADS

    def attempts(*stated, memory=0):
        monkeypatch.setattr(options, "_machine", lambda: (6, memory))
        return list(map(astuple, options.EngineSettings(*stated).attempts()))

    assert attempts(memory=1 << 29) == [("192MB", 2, 1), ("1536MB", 2, 1)]
    assert attempts(memory=1 << 35) == [("1728MB", 6, 3), ("4608MB", 6, 1)]
    assert attempts("100MB", 3) == [("100MB", 3, 1)]
    assert attempts("600MB", 3) == [("600MB", 3, 2), ("600MB", 3, 1)]
