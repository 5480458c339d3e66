"""Asset check results that are computed from stored state, so any run or sensor can report them."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import dagster as dg
import msgspec
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData as Target,
)

from catalog_layout.defs.history import latest_materialization
from catalog_layout.defs.metadata import Metadata, listing, without_links

WARN, ERROR = dg.AssetCheckSeverity.WARN, dg.AssetCheckSeverity.ERROR


class Verdict(msgspec.Struct, frozen=True):
    passed: bool
    description: str
    metadata: Metadata = {}
    severity: dg.AssetCheckSeverity = WARN

    def result(self, check: dg.AssetCheckKey) -> dg.AssetCheckResult:
        """For the step that declares the check."""
        return dg.AssetCheckResult(**self._fields(check))

    def evaluation(
        self, instance: dg.DagsterInstance, check: dg.AssetCheckKey, partition: str | None = None
    ) -> dg.AssetCheckEvaluation:
        """For any other step, or a sensor. The UI hides one that names no materialization."""
        target = None
        if last := latest_materialization(instance, check.asset_key, partition):
            target = Target(
                storage_id=last.storage_id, run_id=last.run_id, timestamp=last.timestamp
            )
        return dg.AssetCheckEvaluation(
            **self._fields(check), partition=partition, target_materialization_data=target
        )

    def report(
        self,
        context: dg.OpExecutionContext | dg.AssetExecutionContext,
        check: dg.AssetCheckKey,
        partition: str | None = None,
    ) -> None:
        """Log the evaluation at once. Dagster takes one, though its annotation does not say so."""
        context.log_event(self.evaluation(context.instance, check, partition))  # type: ignore[arg-type]

    def _fields(self, check: dg.AssetCheckKey) -> dict[str, Any]:
        named = {"asset_key": check.asset_key, "check_name": check.name}
        stated = msgspec.structs.asdict(self)
        return stated | named | {"description": without_links(self.description)}


JudgePartition = Callable[[str, Collection[dg.AssetCheckKey]], Mapping[dg.AssetCheckKey, Verdict]]


def partitioned_results(
    context: dg.OpExecutionContext,
    partitions: dg.DynamicPartitionsDefinition,
    judge: JudgePartition,
) -> Iterator[dg.AssetCheckResult]:
    """The selected checks of the run's partition. "Execute all" names none, and means each."""
    checks = context.selected_asset_check_keys
    if context.has_partition_key:
        verdicts = judge(context.partition_key, checks)
        yield from (verdict.result(check) for check, verdict in verdicts.items())
        return
    failures: dict[dg.AssetCheckKey, dict[str, Verdict]] = {check: {} for check in checks}
    names = context.instance.get_dynamic_partitions(str(partitions.name))
    for name in names:
        for check, verdict in judge(name, checks).items():
            verdict.report(context, check, name)
            if not verdict.passed:
                failures[check][name] = verdict
    for check, failed in failures.items():
        # Dagster has planned a result that belongs to no partition.
        _summary(failed, len(names)).report(context, check)


def _summary(failed: Mapping[str, Verdict], partitions: int) -> Verdict:
    records = [{"partition": name, "problem": each.description} for name, each in failed.items()]
    return Verdict(
        not failed,
        f"{len(failed):,} of {partitions:,} partitions fail.",
        listing("failures", records, see="open this check's Partitions tab"),
        ERROR if any(each.severity is ERROR for each in failed.values()) else WARN,
    )
