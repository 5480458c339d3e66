import warnings

import dagster as dg
from dagster_postgres import PostgresEventLogStorage

from civiclake.services.instance import open_instance

SITES = dg.DynamicPartitionsDefinition(name="site")
with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
    CHECK = dg.AssetCheckSpec("sound", asset="counts", partitions_def=SITES)


@dg.asset(partitions_def=SITES, check_specs=[CHECK])
def counts(context: dg.AssetExecutionContext):
    if context.partition_key == "crashed":
        raise dg.Failure
    passed = context.partition_key != "failed"
    return dg.MaterializeResult(check_results=[dg.AssetCheckResult(passed=passed)])


def by_status(state):
    return {
        status.name: set(subset.subset_value.get_partition_keys())
        for status, subset in state.subsets.items()
        if not subset.is_empty
    }


def test_check_statuses_are_those_that_dagster_works_out(home, postgres_url):
    sites = ["passed", "failed", "crashed", "outdated", "deleted"]
    with open_instance(home) as instance:
        instance.add_dynamic_partitions("site", [*sites, "untouched"])
        for site in sites:
            dg.materialize([counts], instance=instance, partition_key=site, raise_on_error=False)
        instance.report_runless_asset_event(dg.AssetMaterialization("counts", partition="outdated"))
        instance.delete_dynamic_partition("site", "deleted")

    with (
        dg.DagsterInstance.from_config(str(home.dagster)) as as_in_the_ui,
        dg.partition_loading_context(dynamic_partitions_store=as_in_the_ui),
    ):
        log, asked = as_in_the_ui.event_log_storage, [(CHECK.key, SITES)]
        assert type(log) is not PostgresEventLogStorage
        ours = by_status(log.get_asset_check_state(asked)[CHECK.key])
        theirs = by_status(PostgresEventLogStorage.get_asset_check_state(log, asked)[CHECK.key])
    assert ours == theirs
    assert ours == {"SUCCEEDED": {"passed"}, "FAILED": {"failed"}, "EXECUTION_FAILED": {"crashed"}}
