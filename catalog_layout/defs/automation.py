"""When an asset that sums up many partitions is materialized."""

import dagster as dg

When = dg.AutomationCondition


def follows_its_inputs() -> dg.AutomationCondition:
    """Once after a burst of upstream runs, or on the hour if they never pause.

    A new code version counts as a change, as does each morning, for inputs that no run reports.
    A failed run is tried again every five minutes.
    """
    has_inputs = When.any_deps_match(~When.missing())
    is_new = When.initial_evaluation() | When.code_version_changed()
    may_be_behind = (is_new | When.cron_tick_passed("0 5 * * *")) & has_inputs
    has_changed = When.any_deps_match(When.newly_updated()) | may_be_behind
    retry = When.cron_tick_passed("*/5 * * * *") & When.execution_failed()
    # A run that was already at work may have missed a change, so only a later request answers it.
    is_due = has_changed.since(When.newly_requested() & ~has_changed) | retry
    is_quiet = When.cron_tick_passed("0 * * * *") | ~When.any_deps_in_progress()
    return (
        is_due.with_label("an input or the code changed, or the last run failed")
        & ~When.in_progress()
        & is_quiet.with_label("the inputs are at rest, or it has waited long enough")
    )
