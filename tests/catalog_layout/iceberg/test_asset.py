"""The mirror in Dagster."""

import dagster as dg

from catalog_layout.defs.iceberg import AGREES, ICEBERG
from civiclake.definitions import build_definitions
from tests.catalog_layout.examples import write_counts

SETTINGS = """
iceberg = true
[[tributaries.lab.tables]]
bucket = "input-clean"
folder = "counts"
partition_keys = { sample = "string" }
columns = { n = "bigint" }
"""


def test_it_is_off_until_it_is_switched_on(home):
    assert ICEBERG not in build_definitions(home).resolve_all_asset_keys()


def test_it_follows_a_write_and_its_check_sees_one_that_it_missed(home, outsider):
    home.settings_file.write_text(SETTINGS)
    definitions = build_definitions(home)
    job = definitions.resolve_implicit_global_asset_job_def()

    def tick(cursor):
        only = dg.AssetSelection.assets(ICEBERG)
        return dg.evaluate_automation_conditions(definitions, instance, only, cursor=cursor)

    def check_passes(assets):
        part = job.get_subset(asset_selection=assets, asset_check_selection={AGREES})
        [evaluation] = part.execute_in_process(instance=instance).get_asset_check_evaluations()
        return evaluation.passed

    with dg.DagsterInstance.ephemeral() as instance, home.lake() as lake:
        idle = tick(None)
        write_counts(lake, "s", 1)
        written = dg.AssetKey(["lab_catalog", "input_clean_counts"])
        instance.report_runless_asset_event(dg.AssetMaterialization(written))
        assert (idle.get_num_requested(ICEBERG), tick(idle.cursor).get_num_requested(ICEBERG)) == (
            0,
            1,
        )
        assert check_passes({ICEBERG})
        assert outsider(home.path / "iceberg.sqlite").rows("lab.input_clean_counts") == [(1, "s")]
        write_counts(lake, "t", 2)
        assert not check_passes(set())
