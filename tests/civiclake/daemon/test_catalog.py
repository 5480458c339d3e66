"""Declared tables under the real daemon: the command line's writes, and other tools' files."""

import dagster as dg
import pyarrow as pa
import pytest

from tests.catalog_layout.examples import put_parquet
from tests.ui import eventually


def declaration(folder, kind="bigint"):
    return (
        f'[[tributaries.depot.tables]]\nbucket = "input-clean"\nfolder = "{folder}"\n'
        f'partition_keys = {{ k = "string" }}\ncolumns = {{ n = "{kind}" }}\n'
    )


def shows_partitions(live, folder, count):
    asset = f"depot_catalog/input_clean_{folder}"
    return live.materialization(asset, None, lambda e: e.metadata["partitions"].value == count)


def test_a_write_on_the_command_line_reaches_the_table_s_page_and_iceberg(live, cli, tmp_path):
    live.add_settings(declaration("written"))
    (tmp_path / "rows.csv").write_text("k,n\na,1\nb,2\n")
    cli("catalog", "write", "depot/input-clean/written", tmp_path / "rows.csv")
    shows_partitions(live, "written", 2)
    live.check("depot_catalog/input_clean_written", "partitions_have_files", passed=True)

    def is_mirrored():
        return "depot.input_clean_written" not in cli(*compare, exit_code=None).stdout

    compare = ("catalog", "iceberg", "--check")
    eventually(is_mirrored)
    live.check("catalog/iceberg", "agrees_with_catalog", passed=True)


@pytest.mark.exhaustive
def test_a_changed_declaration_holds_up_only_its_table_until_it_is_restored(
    live, cli, home, tmp_path
):
    def redeclare(old, new):
        home.settings_file.write_text(home.settings_file.read_text().replace(old, new))

    live.add_settings(declaration("changed") + declaration("sound"))
    (tmp_path / "rows.csv").write_text("k,n\na,1\n")
    cli("catalog", "write", "depot/input-clean/changed", tmp_path / "rows.csv")
    redeclare(declaration("changed"), declaration("changed", "date"))
    live.check("depot_catalog/input_clean_changed", "schema_is_as_declared", passed=False)
    with home.lake() as lake:
        for folder in ("changed", "sound"):
            put_parquet(lake, f"depot/input-clean/{folder}/k=b/x", pa.table({"n": [2]}))
            lake.storage.write(f"_finished/depot/input-clean/{folder}/k=b/_SUCCESS", b"")
    shows_partitions(live, "sound", 1)
    failures = dg.RunsFilter(
        job_name="register_finished_partitions", statuses=[dg.DagsterRunStatus.FAILURE]
    )
    [run] = eventually(lambda: live.instance.get_runs(failures))
    assert "would change from BIGINT to DATE" in live.failure(run)

    redeclare(declaration("changed", "date"), declaration("changed"))
    shows_partitions(live, "changed", 2)
    live.check("depot_catalog/input_clean_changed", "schema_is_as_declared", passed=True)
