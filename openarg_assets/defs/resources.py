"""What the raw layer's assets, sensors and schedules are given, under the key `raw_layer`."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from openarg_assets.database import Connection, connect
from openarg_assets.harvest.outcomes import Harvest


@dataclass(frozen=True)
class RawLayerResource:
    """Each field is a function, so that a portal added later needs no reload of the definitions."""

    postgres_url: Callable[[], str]
    portal_ids: Callable[[], Collection[str]]
    harvest_of: Callable[[str], Harvest]

    def connect(self) -> Connection:
        return connect(self.postgres_url())
