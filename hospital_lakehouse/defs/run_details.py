"""What can be said of a publisher's current run, whether Dagster or the command line made it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import dagster as dg

from catalog_layout.defs.metadata import without_links
from catalog_layout.lake import Lake
from hospital_lakehouse.defs.keys import PUBLISHERS
from hospital_lakehouse.runs.manifest import Manifest

Metadata = Mapping[str, dg.MetadataValue | str | int | float | bool | None]


@dataclass(frozen=True)
class Verdict:
    passed: bool
    description: str
    metadata: Metadata = field(default_factory=dict)
    severity: dg.AssetCheckSeverity = dg.AssetCheckSeverity.WARN


@dataclass(frozen=True)
class Check:
    """An asset check with a result for each publisher."""

    asset: dg.AssetKey
    name: str
    description: str

    @property
    def spec(self) -> dg.AssetCheckSpec:
        return dg.AssetCheckSpec(
            self.name, asset=self.asset, description=self.description, partitions_def=PUBLISHERS
        )

    def result(self, verdict: Verdict) -> dg.AssetCheckResult:
        inert = replace(verdict, description=without_links(verdict.description))
        return dg.AssetCheckResult(asset_key=self.asset, check_name=self.name, **vars(inert))


@dataclass(frozen=True)
class RunCheck(Check):
    judge: Callable[[Lake, Manifest], Verdict]
