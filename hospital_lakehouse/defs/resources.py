"""What the hospital assets, sensors and schedules are given, under the key `hospitals`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from catalog_layout.lake import Lake
from hospital_lakehouse.options import LoadOptions


@dataclass(frozen=True)
class HospitalResource:
    """The functions are called for each run or tick, so a changed setting needs no reload."""

    open_lake: Callable[[], Lake]
    inbox: Path
    """Holds a folder for each publisher. Only the sensor's machine needs to see it."""
    load_options: Callable[[str], LoadOptions] = lambda publisher_id: LoadOptions()
