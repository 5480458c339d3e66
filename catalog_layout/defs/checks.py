"""Asset check results that are computed from stored state, so any run or sensor can report them."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import dagster as dg
import msgspec

from catalog_layout.defs.history import failing_partitions, last_evaluation, latest_materialization
from catalog_layout.defs.metadata import Metadata, listing, without_links

WARN, ERROR = dg.AssetCheckSeverity.WARN, dg.AssetCheckSeverity.ERROR
MAX_NAMED = 10
_FAILS = "Fails for"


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
        last = latest_materialization(instance, check.asset_key, partition)
        target = _pointer_to(last) if last else None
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


def _pointer_to(materialization: dg.EventLogRecord) -> Any:
    """Dagster does not export this argument's class, so it is read from its stored form."""
    stored = {
        "__class__": "AssetCheckEvaluationTargetMaterializationData",
        "storage_id": materialization.storage_id,
        "run_id": materialization.run_id,
        "timestamp": materialization.timestamp,
    }
    return dg.deserialize_value(json.dumps(stored))


class FailingPartitions:
    """An asset's page shows a check's latest result, of whichever partition.

    So a check that is listed as failed can open on a pass, which must then name those that fail.
    """

    def __init__(self, instance: dg.DagsterInstance) -> None:
        self._instance = instance
        self._failing: dict[dg.AssetCheckKey, set[str]] = {}

    def noted(
        self, verdicts: Mapping[dg.AssetCheckKey, Verdict], partition: str | None
    ) -> Mapping[dg.AssetCheckKey, Verdict]:
        """The verdicts, where the text of a pass names the partitions that fail."""
        if partition is None:
            return verdicts
        return {check: self._noted(check, each, partition) for check, each in verdicts.items()}

    def _noted(self, check: dg.AssetCheckKey, verdict: Verdict, partition: str) -> Verdict:
        if check not in self._failing:
            self._failing[check] = self._read(check)
        failing = self._failing[check]
        failing.discard(partition)
        if not verdict.passed:
            failing.add(partition)
        elif failing:
            says = f"{_FAILS} {_some_of(failing)}. Passes for {partition}: {verdict.description}"
            return msgspec.structs.replace(verdict, description=says)
        return verdict

    def _read(self, check: dg.AssetCheckKey) -> set[str]:
        """Reading every partition is slow, and a last result that names no failure spares it."""
        last = last_evaluation(self._instance, check)
        if not last or (last.passed and not (last.description or "").startswith(_FAILS)):
            return set()
        return failing_partitions(self._instance, check)


def evaluations(
    instance: dg.DagsterInstance,
    verdicts: Mapping[dg.AssetCheckKey, Verdict],
    partition: str | None,
) -> Iterator[dg.AssetCheckEvaluation]:
    """For a step that does not declare these checks, or will not reach them."""
    for check, verdict in FailingPartitions(instance).noted(verdicts, partition).items():
        yield verdict.evaluation(instance, check, partition)


def _some_of(names: Collection[str]) -> str:
    named = sorted(names)[:MAX_NAMED]
    others = f" and {len(names) - len(named):,} more" if len(names) > len(named) else ""
    return ", ".join(named) + others


JudgePartition = Callable[[str, Collection[dg.AssetCheckKey]], Mapping[dg.AssetCheckKey, Verdict]]


def partitioned_results(
    context: dg.OpExecutionContext,
    partitions: dg.DynamicPartitionsDefinition,
    judge: JudgePartition,
) -> Iterator[dg.AssetCheckResult]:
    """The selected checks of the run's partition. "Execute all" names none, and means each."""
    checks = context.selected_asset_check_keys
    if context.has_partition_key:
        name = context.partition_key
        verdicts = FailingPartitions(context.instance).noted(judge(name, checks), name)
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
    named = f": {_some_of(failed)}" if failed else ""
    return Verdict(
        not failed,
        f"{len(failed):,} of {partitions:,} partitions fail{named}.",
        listing("failures", records, see="open this check's Partitions tab"),
        ERROR if any(each.severity is ERROR for each in failed.values()) else WARN,
    )
