"""What the hospital assets, sensors and schedules are given, under the key `hospitals`."""

from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path

import dagster as dg
from pydantic import Field

from hospital_lakehouse.intake.publishers import Publisher
from hospital_lakehouse.market.settings import MarketSettings
from hospital_lakehouse.options import LoadOptions


class HospitalResource(dg.ConfigurableResource):
    """The hospitals' settings and inbox."""

    urls_per_batch: int = Field(default=250, ge=1, description="URLs that one nightly run asks.")
    files_in_flight: int = Field(
        default=50, ge=1, description="Inbox files that are loaded at once."
    )

    @property
    @abstractmethod
    def inbox(self) -> Path:
        """Holds a folder for each publisher. Only the sensor's machine needs to see it."""

    @property
    @abstractmethod
    def publishers(self) -> Mapping[str, Publisher]: ...

    @abstractmethod
    def load_options(self, publisher_id: str, **stated: object) -> LoadOptions:
        """The publisher's settings, overridden by each `stated` option that is not None."""

    @abstractmethod
    def market_settings(self) -> MarketSettings: ...

    @property
    @abstractmethod
    def report_file(self) -> Path:
        """Where the UI serves the report from."""
