"""What the hospital assets, sensors and schedules are given, under the key `hospitals`."""

from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path

import dagster as dg

from catalog_layout.lake import Lake
from hospital_lakehouse.intake.sources.publishers import Publisher
from hospital_lakehouse.options import LoadOptions


class HospitalResource(dg.ConfigurableResource):
    """The hospitals' settings and inbox."""

    @abstractmethod
    def open_lake(self) -> Lake: ...

    @property
    @abstractmethod
    def inbox(self) -> Path:
        """Holds a folder for each publisher. Only the sensor's machine needs to see it."""

    @property
    @abstractmethod
    def publishers(self) -> Mapping[str, Publisher]: ...

    @abstractmethod
    def load_options(self, publisher_id: str) -> LoadOptions: ...
