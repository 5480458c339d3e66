"""Take one batch through its scope's models: query, check, reject, write."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import msgspec
from duckdb import DuckDBPyConnection

from catalog_layout.engine import parquet_sql
from hospital_lakehouse.build.checks import Checked, check, invariant_error, locate_findings
from hospital_lakehouse.build.parquet import ModelFile
from hospital_lakehouse.build.rejection import reject
from hospital_lakehouse.errors import BrokenInvariantError
from hospital_lakehouse.models.contracts import COUNTS_RECONCILE, ORDINALS_GAPLESS
from hospital_lakehouse.models.declarations import Extent, Model, models, models_of
from hospital_lakehouse.models.findings import Inspection
from hospital_lakehouse.runs.manifest import ModelMetrics


class _Tally(msgspec.Struct):
    expected_rows: int = 0
    rejected_rows: int = 0
    seconds: float = 0
    breaches: Counter[str] = msgspec.field(default_factory=Counter)


class Modeler:
    """Safe to call from several threads, each with a connection of its own."""

    def __init__(
        self, files: Mapping[str, ModelFile], places: Mapping[str, str], inspection: Inspection
    ) -> None:
        self._files = files
        self._places = places
        self._inspection = inspection
        self._tallies: dict[str, _Tally] = defaultdict(_Tally)
        self._lock = threading.Lock()

    def run(self, connection: DuckDBPyConnection, scope: Extent) -> None:
        staging = [model for model in models_of(scope) if model.layer == "staging"]
        # Tables of modifiers outlive their connection, since every batch of items reads them.
        kind = "TABLE" if scope is Extent.MODIFIERS else "TEMP TABLE"
        for model in staging:
            with self._timed(model):
                connection.execute(f"CREATE {kind} {model.name} AS {model.sql}")
        self._reject(connection, {model: self._check(connection, model) for model in staging})
        for stated in filter(None, (model.stated for model in staging)):
            connection.unregister(stated)  # frees the text before the writing needs the room
        # A model of the whole file is small, and slow to compute twice, so it is a table. A
        # batch's is large, so it is a view, which is bound only once it is queried.
        derived = "TABLE {}" if scope is Extent.FILE else "VIEW {} WITH (defer_binding)"
        for model in models_of(scope):
            if model not in staging:
                connection.execute(f"CREATE TEMP {derived.format(model.name)} AS {model.sql}")
                self._check(connection, model)
            with self._timed(model):
                self._files[model.name].append(connection)

    def open_written(self, connection: DuckDBPyConnection) -> None:
        """Once the batches are done: open their files to later models, and check across them."""
        later = [*models_of(Extent.FILE), *models_of(Extent.SUMMARY)]
        written = [model for model in models().values() if model not in later]
        spanning = [(m, rule) for m in written for rule in m.rules if rule.spans_batches]
        queries = " ".join([*(model.sql for model in later), *(r.breaches for _, r in spanning)])
        for model in written:
            self._files[model.name].close()
            if model.name in queries:
                rows = connection.sql(f"FROM {parquet_sql([self._files[model.name].path])}")
                connection.register(model.name, rows)
        for model, rule in spanning:
            if connection.execute(rule.breaches).fetchall():
                raise invariant_error(connection, model, rule)

    def rows(self, name: str) -> int:
        return self._files[name].rows

    def rejected_rows(self, name: str) -> int:
        return self._tallies[name].rejected_rows

    def metrics(self, model: Model) -> ModelMetrics:
        """Closes the model's file, and proves that no row was lost or made up on the way."""
        file, tally = self._files[model.name], self._tallies[model.name]
        file.close()
        if file.rows + tally.rejected_rows != tally.expected_rows:
            counts = {"expected": tally.expected_rows, "written": file.rows}
            raise BrokenInvariantError(
                model.name, COUNTS_RECONCILE, [counts | {"rejected": tally.rejected_rows}]
            )
        return ModelMetrics(
            rows=file.rows,
            rejected_rows=tally.rejected_rows,
            size_bytes=file.path.stat().st_size,
            seconds=round(tally.seconds, 3),
            breaches={contract: tally.breaches[contract] for contract in model.contracts},
        )

    def _check(self, connection: DuckDBPyConnection, model: Model) -> Checked:
        with self._timed(model):
            rules = [rule for rule in model.rules if not rule.spans_batches]
            checked = check(connection, model, rules)
            locate_findings(connection, model, checked.found, self._places, self._inspection)
        with self._lock:
            tally = self._tallies[model.name]
            tally.expected_rows += checked.expected_rows
            for rule, count in checked.broken.items():
                tally.breaches[rule.contract] += count
        return checked

    def _reject(self, connection: DuckDBPyConnection, staging: Mapping[Model, Checked]) -> None:
        broken = [(model, rule) for model, checked in staging.items() for rule in checked.broken]
        if not broken:
            return
        lost = reject(connection, list(staging), broken, self._places)
        with self._lock:
            for model, count in lost.items():
                self._tallies[model.name].rejected_rows += count
        _require_clean(connection, list(lost))

    @contextmanager
    def _timed(self, model: Model) -> Iterator[None]:
        started = time.perf_counter()
        yield
        with self._lock:
            self._tallies[model.name].seconds += time.perf_counter() - started


def _require_clean(connection: DuckDBPyConnection, staging: Sequence[Model]) -> None:
    """What is left after a rejection keeps every contract. Only its ordinals now have gaps."""
    for model in staging:
        rules = [rule for rule in model.rules if rule.contract != ORDINALS_GAPLESS]
        if broken := check(connection, model, rules).broken:
            raise invariant_error(connection, model, next(iter(broken)))
