"""A run's identity, its reuse, its manifest, and which runs the views show."""

import json
from datetime import UTC, date, datetime
from pathlib import Path

import duckdb
import pytest

from hospital_lakehouse.errors import DamagedRunError
from hospital_lakehouse.ingest import rebuild
from hospital_lakehouse.options import EngineSettings
from hospital_lakehouse.runs import identity
from tests.hospital_lakehouse.price_files import as_json, as_tall, group, hospital, item, rate

CURRENT = "SELECT dollar_amount FROM hospital.mart_segmented_dollar_rate"


def priced(dollars, **fields):
    return hospital(item(group(rate(dollars))), **fields)


def on_disk(load, key):
    return Path(load.lake.storage.uri(key))


def test_the_same_bytes_reuse_one_run_and_anything_else_makes_another(load):
    first = load(priced(1), as_of=None)
    again = load(priced(1), as_of=None)
    assert (first.reused, again.reused) == (False, True)
    assert again.manifest == first.manifest
    assert first.manifest.run.as_of == datetime.now(UTC).date()
    others = [load(priced(1), as_of=date(2026, 5, 5)), load(priced(1), "maple"), load(priced(2))]
    assert len({outcome.manifest.run.run_id for outcome in [first, *others]}) == 4


def fingerprints():
    return identity.transformation_fingerprint(), identity.inspection_fingerprint()


@pytest.mark.parametrize(
    ("name", "old", "new", "changes"),
    [
        ("macros.sql", "-- A key is", "-- Each key is", (False, False)),
        (
            "macros.sql",
            "AS concat(key_prefix(), '-',",
            "AS\nconcat( key_prefix(),'-',",
            (False, False),
        ),
        ("staging/stg_payer_rate.sql", "Key of the rate", "The rate's key", (False, False)),
        ("findings.toml", "# Items", "# Services", (False, False)),
        ("macros.sql", "'-m'", "'--m'", (True, False)),
        ("macros.sql", "' | '", "'|'", (True, False)),
        ("staging/stg_charge_item.sql", "upper(", "lower(", (True, False)),
        ("staging/stg_charge_item.sql", '"GR", ', "", (True, False)),
        ("findings.toml", "minimum > maximum", "minimum >= maximum", (True, True)),
    ],
)
def test_fingerprints_follow_what_decides_the_rows(edit_models, name, old, new, changes):
    before = fingerprints()
    edit_models(name, lambda text: text.replace(old, new))
    assert tuple(a != b for a, b in zip(before, fingerprints(), strict=True)) == changes


def test_a_rebuilt_file_shows_once_and_needs_no_original(load, edit_models, monkeypatch):
    old = load(priced(1)).manifest.run
    load.path.unlink()
    monkeypatch.setattr(identity, "READER_VERSION", identity.READER_VERSION + 1)
    edit_models.forget()
    [new] = rebuild(load.lake, "linden")
    assert new.manifest.run.run_id != old.run_id
    assert load.sql("SELECT run_id FROM hospital_history.hospital_file") == [
        (new.manifest.run.run_id,)
    ]


def test_the_manifest_lists_every_file_and_the_engines_settings(load):
    run = load(priced(1)).manifest.run
    stored = json.loads(on_disk(load, run.manifest_key).read_text())
    assert (stored["status"], stored["schema_version"]) == ("success", 4)
    assert on_disk(load, stored["source"]["path"]).read_bytes() == as_json(priced(1))
    listed = {artifact["path"]: artifact["size_bytes"] for artifact in stored["artifacts"].values()}
    files = {file.key: file.size for file in load.published() if file.key != run.manifest_key}
    assert listed == files
    assert (
        stored["duckdb"]["requested"]["memory_limit"] == EngineSettings().attempts()[0].memory_limit
    )
    assert stored["duckdb"]["effective"]["preserve_insertion_order"] == "false"
    assert stored["models"]["stg_payer_rate"]["rows"] == 1


def test_a_changed_byte_anywhere_fails_closed(load):
    manifest = load(priced(1)).manifest
    keys = [manifest.source.path, *(artifact.path for artifact in manifest.artifacts.values())]
    text = on_disk(load, manifest.run.manifest_key).read_bytes()
    changes = [(key, 20) for key in keys]
    changes += [(manifest.run.manifest_key, place) for place in range(0, len(text), 97)]
    for key, place in changes:
        path = on_disk(load, key)
        sound = path.read_bytes()
        path.write_bytes(sound[:place] + bytes([sound[place] ^ 0x29]) + sound[place + 1 :])
        with pytest.raises(DamagedRunError, match="from the archive"):
            load(priced(1))
        path.write_bytes(sound)
    assert load(priced(1)).reused


def test_the_advice_on_a_damaged_run_works(cli, tmp_path):
    path = tmp_path / "prices.json"
    path.write_bytes(as_json(priced(1)))
    ingest = ("hospital", "ingest", path, "--publisher", "linden", "--json")
    Path(cli(*ingest).json["manifest"]).write_text("{}")
    assert "civiclake hospital rebuild linden" in cli(*ingest, exit_code=1).stderr
    assert cli("hospital", "verify", "--json", exit_code=1).json[0]["status"] == "damaged"
    cli("hospital", "rebuild", "linden")
    assert cli(*ingest).json["reused"]


def test_a_prepared_manifest_is_finalized_on_reuse(load):
    path = on_disk(load, load(priced(1)).manifest.run.manifest_key)
    final = path.read_bytes()
    path.write_bytes(final.replace(b'"success"', b'"prepared"'))
    assert load(priced(1)).reused
    assert path.read_bytes() == final


def test_one_file_under_two_publishers_joins_safely(load):
    sources = {load(priced(1), publisher).manifest.source for publisher in ("linden", "maple")}
    assert len(sources) == 1
    assert load.sql(
        "SELECT count(*) FROM hospital.stg_payer_rate JOIN hospital.stg_charge_item USING (item_id)"
    ) == [(2,)]


@pytest.mark.parametrize("publisher", ["../up", "a/b", "", ".hidden", "x" * 101, "a'b"])
def test_a_publishers_id_stays_a_plain_name(load, publisher):
    assert "cannot be a publisher's id" in load.refusal(priced(1), publisher=publisher)


def test_a_moved_home_keeps_working(cli, home, tmp_path, monkeypatch):
    path = tmp_path / "prices.json"
    path.write_bytes(as_json(priced(7)))
    ingest = ("hospital", "ingest", path, "--publisher", "linden", "--json")
    cli(*ingest)
    moved = home.path.rename(tmp_path / "it's [a] new=place *")
    monkeypatch.setenv("CIVICLAKE_HOME", str(moved))
    assert cli(*ingest).json["reused"]
    path.write_bytes(as_tall(priced(7)))
    cli("hospital", "ingest", path, "--publisher", "maple")
    cli("hospital", "verify")
    assert cli("sql", CURRENT, "--format", "json").json == [{"dollar_amount": 7}] * 2
    cli("catalog", "export")
    with duckdb.connect(moved / "warehouse.duckdb", read_only=True) as warehouse:
        assert warehouse.execute(CURRENT).fetchall() == [(7,), (7,)]


def test_a_home_may_have_a_backslash_in_its_path(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("CIVICLAKE_HOME", str(tmp_path / "a\\b [c]?"))
    (tmp_path / "prices.csv").write_bytes(as_tall(priced(7)))
    cli("hospital", "ingest", tmp_path / "prices.csv", "--publisher", "linden")
    assert cli("sql", CURRENT, "--format", "json").json == [{"dollar_amount": 7}]


def test_a_rebuild_follows_a_model_that_is_added_and_then_removed(
    cli, tmp_path, edit_models, caplog
):
    page = (Path(__file__).parents[3] / "CONTRIBUTING.md").read_text()
    example = page.partition("## Add a model")[2].partition("```sql\n")[2].partition("```")[0]
    payers = ("sql", "SELECT rates FROM hospital.mart_payer", "--format", "json")

    def rebuild_all():
        cli("catalog", "rebuild", "--apply")
        cli("hospital", "verify")
        assert [run["status"] for run in cli("hospital", "rebuild", "--json").json] == ["rebuilt"]
        cli("hospital", "cleanup", "--soak-days", 0, "--apply")
        assert cli("sql", CURRENT, "--format", "json").json == [{"dollar_amount": 7}]

    (tmp_path / "prices.json").write_bytes(as_json(priced(7)))
    cli("hospital", "ingest", tmp_path / "prices.json", "--publisher", "linden")
    edit_models("mart/mart_payer.sql", lambda _: example)
    before = cli(*payers)
    assert "mart_payer" in before.stderr + caplog.text
    rebuild_all()
    assert (before.json, cli(*payers).json) == ([], [{"rates": 1}])
    edit_models("mart/mart_payer.sql", lambda _: None)
    rebuild_all()
    assert not list(tmp_path.rglob("mart_payer/**/*.parquet"))


def test_the_commands_do_not_import_dagster(cli, tmp_path, monkeypatch):
    path = tmp_path / "prices.json"
    path.write_bytes(as_json(priced(7)))
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    for command in (["ingest", path, "--publisher", "linden"], ["verify"], ["findings"]):
        imports = cli.process("hospital", *command).stderr
        assert "hospital_lakehouse.runs.manifest" in imports
        assert " dagster" not in imports
