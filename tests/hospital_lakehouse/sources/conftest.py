import pytest

from tests.processes import Nursery
from tests.web_server import WebServer


@pytest.fixture(scope="session")
def nursery():
    with Nursery(
        "tests.hospital_lakehouse.sources.children",
        "hospital_lakehouse.build.run",
        "hospital_lakehouse.readers.json.reader",
        "catalog_layout.backends.sql_catalog",
        "sqlalchemy.dialects.sqlite",
        "pyarrow.dataset",
    ) as started:
        yield started


@pytest.fixture
def folder(tmp_path):
    """Of a lake, laid out as in the `home` fixture."""
    return tmp_path / "home"


@pytest.fixture
def server():
    with WebServer() as started:
        yield started
