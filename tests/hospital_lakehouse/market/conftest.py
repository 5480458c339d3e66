import os

import pytest

from catalog_layout.lake import Lake
from catalog_layout.storage.locks import file_lock
from civiclake.home import Home
from hospital_lakehouse.ingest import ingest
from hospital_lakehouse.market.directory.kinds import DIRECTORY
from hospital_lakehouse.market.medicare.kinds import MEDICARE
from hospital_lakehouse.market.reference.adding import add_reference
from tests.hospital_lakehouse.market.examples import MarketLoader

WHOLE_FILES = (
    "adventhealth-orlando.json",
    "emory.tall.csv",
    "marthas-vineyard.tall.csv",
    "md-anderson.wide.csv",
)
MEDICARE_FILES = (
    "2025-addendum-b.txt",
    "2026-lab-fee-schedule.zip",
    "2026-table-5.txt",
    "2027-impact-file.txt",
    "2027-tables-1a-1e.txt",
)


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


@pytest.fixture(scope="session")
def real_market(corpus, tmp_path_factory):
    """Eleven real hospitals with CMS's tables, loaded once even where several workers run."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "real-market"
    with Home(folder).lake() as lake:
        with file_lock(folder.with_suffix(".lock")):
            if not (folder / "loaded").exists():
                whole = (corpus / "hospital" / f"{name}.gz" for name in WHOLE_FILES)
                for path in (*whole, *(corpus / "market").glob("*.gz")):
                    ingest(lake, path, path.name.partition(".")[0])
                add_reference(lake, MEDICARE, [corpus / "medicare" / n for n in MEDICARE_FILES])
                add_reference(lake, DIRECTORY, [corpus / "directory"])
                (folder / "loaded").touch()
        yield MarketLoader(lake, folder)
