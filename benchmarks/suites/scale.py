"""What is done for one publisher or resource must cost about the same among thousands.

The resources are really harvested. The hospitals are not each built: one small file is, in a
Dagster run, and that run is then published under every other id, with its own archived source,
manifest, Parquet files, catalog entries, `[hospitals]` entry, inbox folder, Dagster partition,
materializations and checks. A sample is verified before anything is timed. Seeding is done once.
"""

import logging
import os
import statistics
import time
import uuid
from collections.abc import Callable
from typing import Any
from unittest.mock import patch

import dagster as dg
from dagster._core.definitions.asset_daemon_cursor import AssetDaemonCursor
from dagster._core.definitions.automation_tick_evaluation_context import (
    AutomationTickEvaluationContext,
)
from dagster._core.instance.ref import InstanceRef

from benchmarks.harness.bench import Bench
from benchmarks.seeding.copies import price_file, publisher
from benchmarks.seeding.homes import EXTRA, LARGE, SMALL, SeededHome, seeded
from benchmarks.seeding.resources import small_csv
from civiclake.definitions import build_definitions, ignore_preview_warnings
from civiclake.services.instance import open_instance

COMMAND_TURNS, TICK_TURNS = 3, 15
ASKED = publisher(42)
QUERY = f"""
SELECT hospital_name, count(*) AS rates
FROM hospital.stg_payer_rate AS rate JOIN hospital.hospital_file AS file USING (publisher_id)
WHERE rate.publisher_id = '{ASKED}' AND file.publisher_id = '{ASKED}' GROUP BY ALL
"""

Action = Callable[[], object]


def run(bench: Bench) -> None:
    homes = seeded(bench, SMALL), seeded(bench, LARGE)
    _require_sound(*homes)
    _compare(bench, [_commands(bench, home) for home in homes], COMMAND_TURNS)
    _compare(bench, [_ticks(home) for home in homes], TICK_TURNS)


def _require_sound(small: SeededHome, large: SeededHome) -> None:
    sample = map(publisher, range(0, LARGE.publishers, 500))
    large.civiclake("hospital", "verify", *sample)
    [answer] = large.civiclake("sql", QUERY, "--json").json
    assert answer["hospital_name"] == f"{ASKED} Hospital"
    assert [answer] == small.civiclake("sql", QUERY, "--json").json
    status = large.civiclake("status", "--json").json
    assert status["lake"]["hospital_runs"] == LARGE.publishers
    assert status["raw_layer"]["live_tables"] >= LARGE.resources


def _compare(bench: Bench, sizes: list[dict[str, Action]], turns: int) -> None:
    """In turns, so that whatever else the machine does weighs on both sizes alike."""
    for name in sizes[0]:
        times = [[_seconds(actions[name]) for actions in sizes] for _ in range(turns)]
        small, large = map(statistics.median, zip(*times, strict=True))
        bench.report(f"{name}, among {LARGE}", large, baseline=small, against=str(SMALL), at_most=2)


def _seconds(action: Action) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def _commands(bench: Bench, home: SeededHome) -> dict[str, Action]:
    file = bench.folder() / "file.csv"

    def load() -> None:
        name = f"{EXTRA}-{uuid.uuid4().hex}"
        file.write_bytes(price_file(name))
        home.civiclake("hospital", "ingest", file, "--publisher", name)

    def land() -> None:
        file.write_bytes(small_csv(time.time_ns()))
        home.civiclake("raw", "land", file, "--portal", EXTRA, "--id", EXTRA)

    return {
        "one more hospital load": load,
        "one more landing": land,
        "a one-publisher query": lambda: home.civiclake("sql", QUERY),
        "`status`": lambda: home.civiclake("status"),
    }


def _ticks(home: SeededHome) -> dict[str, Action]:
    """As in Dagster's code server: the graph is loaded, and each tick opens the instance anew."""
    ignore_preview_warnings()
    definitions = build_definitions(home.open())
    open_instance(home.open()).dispose()  # which writes dagster.yaml
    reference = InstanceRef.from_dir(str(home.open().dagster))
    graph = definitions.resolve_asset_graph()
    cursors: dict[str, Any] = {}

    def ticking(sensor: dg.SensorDefinition) -> Action:
        @patch.dict(os.environ, home.variables)
        def tick() -> None:
            with dg.build_sensor_context(
                instance_ref=reference,
                cursor=cursors.get(sensor.name),
                definitions=definitions,
                resources={
                    key: definitions.resources[key] for key in sensor.required_resource_keys
                },
            ) as context:
                cursors[sensor.name] = sensor.evaluate_tick(context).cursor

        @patch.dict(os.environ, home.variables)
        def evaluate_conditions() -> None:
            """As the daemon does. Dagster's helper for tests rereads the partitions many times."""
            cursor = cursors.get(sensor.name) or AssetDaemonCursor.empty()
            with dg.DagsterInstance.from_ref(reference) as instance:
                _, cursor, _ = AutomationTickEvaluationContext(
                    cursor.evaluation_id + 1,
                    instance,
                    graph,
                    cursor,
                    materialize_run_tags={},
                    observe_run_tags={},
                    auto_observe_asset_keys=set(),
                    asset_selection=sensor.asset_selection,
                    logger=logging.getLogger(__name__),
                    emit_backfills=False,
                ).evaluate()
            cursors[sensor.name] = dg.deserialize_value(dg.serialize_value(cursor))

        is_declared = isinstance(sensor, dg.AutomationConditionSensorDefinition)
        return evaluate_conditions if is_declared else tick

    return {f"a tick of {sensor.name}": ticking(sensor) for sensor in definitions.sensors or ()}
