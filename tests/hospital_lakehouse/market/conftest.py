import pytest

from catalog_layout.lake import Lake
from tests.hospital_lakehouse.market.examples import MarketLoader


@pytest.fixture
def load(home, tmp_path):
    """Loads into the home that `cli` uses."""
    with home.lake() as lake:
        yield MarketLoader(lake, tmp_path)


@pytest.fixture(scope="module")
def module_load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("market")
    with Lake.in_folder(folder / "home") as lake:
        yield MarketLoader(lake, folder)
