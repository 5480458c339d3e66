"""Release 0.1.0 kept JSON in the market sensor's cursor. Every tick would now fail on it."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dagster import DagsterInstance


def clear_market_cursor(instance: "DagsterInstance") -> None:
    """The cursor is in Dagster's history and not in the lake, so `civiclake up` calls this."""
    for sensor in instance.all_instigator_state():
        data: Any = sensor.instigator_data
        if sensor.name == "hospital_market" and data and (data.cursor or "").startswith("{"):
            instance.update_instigator_state(sensor.with_data(data._replace(cursor=None)))
