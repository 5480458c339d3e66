"""A run's manifest: all that is needed to verify the run, and to restore it to the catalog."""

import math
from functools import cached_property
from typing import Self

import msgspec

from catalog_layout.commits.record import Commit
from catalog_layout.errors import counted
from catalog_layout.schema.partitions import Partition
from catalog_layout.storage.versioned import require_known_format
from hospital_lakehouse.errors import TooManyRejectedError
from hospital_lakehouse.intake.record import ArchivedFile
from hospital_lakehouse.models.declarations import models
from hospital_lakehouse.models.findings import Finding
from hospital_lakehouse.readers.envelope import Envelope
from hospital_lakehouse.runs.catalog import Run
from hospital_lakehouse.runs.identity import MANIFEST_VERSION, PIPELINE_VERSION


class Artifact(msgspec.Struct, frozen=True):
    path: str
    """Relative to the lake's root."""
    size_bytes: int
    sha256: str


class ModelMetrics(msgspec.Struct, frozen=True):
    rows: int
    rejected_rows: int
    size_bytes: int
    seconds: float
    """Wall time in the model's query, checks and writing, added up over the workers."""
    breaches: dict[str, int]
    """For each contract, how many rows were rejected for breaking it."""


class Fault(msgspec.Struct, frozen=True):
    model: str
    contract: str
    place: str
    reason: str
    field: str | None = None
    """The cell, if it was set aside alone."""


class Repair(msgspec.Struct, frozen=True):
    place: str
    message: str


class Rejections(msgspec.Struct, frozen=True):
    rates: int
    of_rates: int
    groups: int
    """Charge groups and modifier definitions."""
    of_groups: int
    examples: list[Fault]
    """The first few of each contract."""
    cells: int = 0
    """Set aside alone, from rows that kept their price."""
    repairs: list[Repair] = []
    """The first of each kind."""

    @property
    def share(self) -> float:
        return max(self.rates / max(self.of_rates, 1), self.groups / max(self.of_groups, 1))

    @property
    def amount(self) -> str:
        """Such as `1 of 24 rates and 2 single cells`."""
        groups = "charge groups and modifier definitions" if self.of_groups > 1 else "charge group"
        parts = [
            (self.rates, f"{self.rates:,} of {counted(self.of_rates, 'rate')}"),
            (self.groups, f"{self.groups:,} of {self.of_groups:,} {groups}"),
            (self.cells, counted(self.cells, "single cell")),
        ]
        # Rows that hold no price, such as codes, are in none of the counts.
        return " and ".join(words for count, words in parts if count) or "rows without a price"

    def require_within(self, max_share: float, file_name: str) -> None:
        if self.share > max_share or (self.examples and max_share == 0):
            first = next((f for f in self.examples if not f.field), self.examples[0])
            raise TooManyRejectedError(
                f"{file_name}, {first.place}: {first.reason}. In all, {self.amount} would be set "
                f"aside, which is over the limit of {max_share:g}. To load the rest and keep "
                f"these in rejected_row, {self._advice}.",
                [msgspec.structs.asdict(fault) for fault in self.examples],
            )
        if self.repairs and max_share == 0:
            place, message = msgspec.structs.astuple(self.repairs[0])
            raise TooManyRejectedError(
                f"{file_name}, {place}: {message} A limit of 0 allows no such repair. To load the "
                f"file, {self._advice}."
            )

    @property
    def _advice(self) -> str:
        enough = min(1, math.floor(self.share * 1000 + 1) / 1000)
        return (
            f"use --max-rejected {enough:g} (max_rejected in Dagster's run config, or under "
            "[hospitals.ID] in civiclake.toml)"
        )


class EngineReport(msgspec.Struct, frozen=True):
    version: str
    requested: dict[str, str]
    effective: dict[str, str]
    peak_buffer_bytes: int
    note: str = (
        "peak_buffer_bytes is sampled after each batch. Neither it nor memory_limit is a measure "
        "of, or a cap on, the memory of the process."
    )


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    schema_version: int = MANIFEST_VERSION
    pipeline_version: int = PIPELINE_VERSION
    run: Run
    inspection_fingerprint: str
    archived: ArchivedFile = msgspec.field(name="admission")
    source: Artifact
    artifacts: dict[str, Artifact]
    envelope: Envelope
    inspection: list[Finding]
    rejections: Rejections
    models: dict[str, ModelMetrics]
    duckdb: EngineReport
    seconds: float
    serial_seconds: float | None = None
    """Processor time of the one thread that reads the file. More cores do not shorten it."""

    @property
    def rows(self) -> dict[str, int]:
        return {name: metrics.rows for name, metrics in self.models.items()}


class StoredManifest(Commit, frozen=True):
    """A run's commit record, whose payload is its manifest."""

    @classmethod
    def holding(cls, manifest: Manifest) -> Self:
        partitions = [manifest.run.partition(model) for model in models().values()]
        return cls.of(partitions, msgspec.to_builtins(manifest))

    @classmethod
    def decode(cls, content: bytes, name: str) -> Self:
        require_known_format(content, MANIFEST_VERSION, name, "schema_version")
        return super().decode(content, name)

    @cached_property
    def manifest(self) -> Manifest:
        return msgspec.convert(self.body, Manifest)

    @cached_property
    def partitions(self) -> list[Partition]:
        """The last, of `hospital_file`, carries the run, so the catalog alone can list runs."""
        *others, last = super().partitions
        run = msgspec.json.encode(self.body["run"]).decode()
        parameters = {"run": run, "manifest_digest": self.digest}
        return [*others, msgspec.structs.replace(last, parameters=parameters)]
