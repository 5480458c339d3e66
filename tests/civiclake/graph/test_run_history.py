import dagster as dg

from civiclake.services.instance import open_instance
from civiclake.services.runner import Runner
from tests.asset_checks import shown_check
from tests.hospital_lakehouse.defs.samples import OTHER, drop
from tests.openarg_assets.ckan_portal import CSV


@dg.job
def users_own_job():
    pass


def test_a_purge_is_off_by_default_and_keeps_each_partitions_latest_state(postgres_url, home, cli):
    file = drop(home.path, "wells.csv", CSV)
    for portal in ("north", "south"):
        cli("raw", "land", file, "--portal", portal, "--id", "wells")
    with open_instance(home) as instance:
        runner = Runner(home, instance)
        instance.add_dynamic_partitions("portal", ["north", "south"])
        first_runs = [runner.run_job("land_portal_batch", partition_key="south").run_id]
        runner.run_job("land_portal_batch", partition_key="north")
        repeated = [runner.run_job("land_portal_batch", partition_key="north") for _ in range(2)]
        foreign = users_own_job.execute_in_process(instance=instance)
        runner.run_job("purge_run_history")
        assert instance.get_runs_count() == 6

        home.settings_file.write_text("run_history_days = 0\n")
        purge = runner.run_job("purge_run_history")
        kept = {*first_runs, repeated[-1].run_id, foreign.run_id, purge.run_id}
        assert set(instance.get_run_ids()) == kept
        for portal in ("north", "south"):
            assert shown_check(instance, "openarg/raw_tables", "has_lineage", portal).passed


def test_dagsters_command_takes_a_publisher_that_no_sensor_has_seen(postgres_url, home, cli):
    cli("hospital", "ingest", OTHER, "--publisher", "cedar")
    select = ("--select", "hospital/stg_payer_rate", "--partition", "cedar")
    cli.process("dagster", "asset", "materialize", *select)
    with open_instance(home) as instance:
        assert shown_check(instance, "hospital/stg_payer_rate", "contracts", "cedar").passed
