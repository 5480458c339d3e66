import dagster as dg
import pytest

from civiclake.home import Home
from civiclake.services.instance import open_instance
from civiclake.testing import LakeUnderTest
from hospital_lakehouse.defs.keys import LOAD_JOB, add_publishers, model_key
from hospital_lakehouse.defs.loads import LoadConfig
from hospital_lakehouse.ingest import ingest
from tests.asset_checks import rows_of, shown_check
from tests.web_server import WebServer


class Hospitals(LakeUnderTest):
    @property
    def inbox(self):
        return self.home.inbox / "hospital"

    def ingest(self, file, publisher):
        with self.home.lake() as lake:
            return ingest(lake, file, publisher)

    def load(self, publisher, *, expect_failure=False, assets=None, **config):
        add_publishers(self.instance, [publisher])
        result = self.run_job(
            LOAD_JOB,
            partition_key=publisher,
            run_config=LoadConfig(**config).run_config(),
            asset_selection=assets and list(map(model_key, assets)),
            expect_failure=expect_failure,
        )
        assert result.success != expect_failure
        return result

    def materializations(self, asset, publisher):
        """The metadata of each, newest first."""
        chosen = dg.AssetRecordsFilter(model_key(asset), asset_partitions=[publisher])
        return [
            {name: entry.value for name, entry in record.asset_materialization.metadata.items()}
            for record in self.instance.fetch_materializations(chosen, limit=10).records
        ]

    def overview(self):
        event = self.instance.get_latest_materialization_event(model_key("overview"))
        return rows_of(event.asset_materialization, "hospitals")

    def check(self, asset, name, publisher=None):
        return shown_check(self.instance, f"hospital/{asset}", name, publisher)


@pytest.fixture(scope="module")
def instance(tmp_path_factory, new_database):
    home = Home(tmp_path_factory.mktemp("dagster"), {"CIVICLAKE_POSTGRES_URL": new_database()})
    with open_instance(home) as instance:
        yield instance


@pytest.fixture
def hospitals(tmp_path, instance):
    """An empty lake. Dagster's history is shared, so each test has publishers of its own."""
    return Hospitals(Home(tmp_path / "home"), instance)


@pytest.fixture
def alone(postgres_url, home):
    """The home of `cli`, with a Dagster history of its own."""
    with open_instance(home) as instance:
        yield Hospitals(home, instance)


@pytest.fixture
def server():
    with WebServer() as server:
        yield server
