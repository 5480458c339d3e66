"""The packages' Dagster resources, on a home. They read its settings as those are now."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import dagster as dg
from dagster_duckdb import DuckDBResource

from catalog_layout.commits.inventory import CommitLog
from catalog_layout.defs.resources import LakeResource
from catalog_layout.lake import Lake
from catalog_layout.query.views import Additions
from civiclake.catalog_contents import additions, commit_logs
from civiclake.home import Home
from hospital_lakehouse.defs.resources import HospitalResource
from hospital_lakehouse.intake.publishers import Publisher
from hospital_lakehouse.market.settings import MarketSettings
from hospital_lakehouse.options import LoadOptions
from openarg_assets.cleanup.policy import CleanupPolicy
from openarg_assets.database import Database, connect
from openarg_assets.defs.resources import RawLayerResource
from openarg_assets.harvest.outcomes import Harvest
from openarg_assets.portals.portal import find_portal


def resources_of(home: Home) -> dict[str, object]:
    return {
        "lake": HomeLake(home=home),
        "duckdb": DuckDBResource(database=":memory:"),
        "hospitals": HomeHospitals(home=home),
        "raw_layer": HomeRawLayer(home=home),
    }


class HomeLake(LakeResource):
    """The files and the catalog that civiclake.toml names."""

    home: dg.ResourceDependency[Home]

    def open(self) -> Lake:
        return self.home.reopened().lake()

    def additions(self) -> Additions:
        return additions(self.home.reopened())

    def commit_logs(self, lake: Lake) -> Sequence[CommitLog]:
        return commit_logs(self.home.reopened(), lake)


class HomeHospitals(HospitalResource):
    """The `[hospitals]` of civiclake.toml, and the home's inbox."""

    home: dg.ResourceDependency[Home]

    @property
    def inbox(self) -> Path:
        return self.home.inbox / "hospital"

    @property
    def publishers(self) -> Mapping[str, Publisher]:
        return self.home.reopened().settings.hospitals

    def load_options(self, publisher_id: str, **stated: object) -> LoadOptions:
        return self.home.reopened().settings.load_options(publisher_id, **stated)

    def market_settings(self) -> MarketSettings:
        return self.home.reopened().market_settings()

    @property
    def report_file(self) -> Path:
        return self.home.report


class HomeRawLayer(RawLayerResource):
    """The home's Postgres, and the `[portals]` of civiclake.toml."""

    home: dg.ResourceDependency[Home]

    def connect(self) -> Database:
        return connect(self.home.postgres_url())

    def portal_ids(self) -> Collection[str]:
        return self.home.reopened().settings.portals.keys()

    def harvest_of(self, portal_id: str) -> Harvest:
        home = self.home.reopened()
        return home.harvest(*find_portal(portal_id, home.settings.portals))

    def cleanup_policy(self) -> CleanupPolicy:
        return self.home.reopened().settings.cleanup
