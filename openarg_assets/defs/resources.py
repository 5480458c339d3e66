"""What the raw layer's assets, sensors and schedules are given, under the key `raw_layer`."""

from abc import abstractmethod
from collections.abc import Collection

import dagster as dg
from pydantic import Field

from openarg_assets.cleanup.policy import CleanupPolicy
from openarg_assets.database import Database
from openarg_assets.harvest.outcomes import Harvest


class RawLayerResource(dg.ConfigurableResource):
    """The raw layer's Postgres, and the portals' settings."""

    # A run costs seconds and a small file milliseconds, so one run takes many.
    resources_per_batch: int = Field(
        default=2000, ge=1, description="Resources that one run lands."
    )
    heavy_resources_per_batch: int = Field(
        default=20, ge=1, description="The same, for large files."
    )

    @abstractmethod
    def connect(self) -> Database: ...

    @abstractmethod
    def portal_ids(self) -> Collection[str]: ...

    @abstractmethod
    def harvest_of(self, portal_id: str) -> Harvest: ...

    @abstractmethod
    def cleanup_policy(self) -> CleanupPolicy: ...
