import dagster as dg
from dagster._core.remote_origin import (
    RegisteredCodeLocationOrigin,
    RemoteInstigatorOrigin,
    RemoteRepositoryOrigin,
)
from dagster._core.scheduler.instigation import (
    InstigatorState,
    InstigatorStatus,
    InstigatorType,
    SensorInstigatorData,
)

from civiclake.migration.dagster_cursor import clear_market_cursor


def test_the_market_sensors_cursor_of_the_first_release_is_cleared(tmp_path):
    instance = dg.DagsterInstance.local_temp(str(tmp_path))
    repository = RemoteRepositoryOrigin(RegisteredCodeLocationOrigin("civiclake"), "__repository__")
    cursor = '{"state":"1 [31] 5f2a","waiting_since":null}'
    instance.add_instigator_state(
        InstigatorState(
            RemoteInstigatorOrigin(repository, "hospital_market"),
            InstigatorType.SENSOR,
            InstigatorStatus.STOPPED,
            SensorInstigatorData(cursor=cursor),
        )
    )
    clear_market_cursor(instance)
    [sensor] = instance.all_instigator_state()
    assert (sensor.instigator_data.cursor, sensor.status) == (None, InstigatorStatus.STOPPED)
