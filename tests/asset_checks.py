"""Check results as the Dagster UI shows them."""

import dagster as dg


def shown_check(instance, asset, name, partition=None):
    """The latest evaluation, or None where the UI says "not evaluated" or "execution failed"."""
    key, storage = (
        dg.AssetCheckKey(dg.AssetKey.from_user_string(asset), name),
        instance.event_log_storage,
    )
    states = storage.get_asset_check_partition_info([key])
    if not any(s.is_current for s in states if s.partition_key == partition):
        return None
    history = storage.get_asset_check_execution_history(key, limit=1000)
    latest = next(record for record in history if record.partition == partition)
    return None if latest.status.name == "PLANNED" else latest.evaluation


def rows_of(event, label):
    return [record.data for record in event.metadata[label].records]


def execute_all(runner, asset):
    """What the button on an asset's Checks tab launches: its checks, and no partition."""
    selection = dg.AssetSelection.checks_for_assets(dg.AssetKey.from_user_string(asset))
    return runner.materialize(selection)
