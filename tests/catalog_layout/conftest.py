import pytest

from catalog_layout.lake import Lake
from tests.catalog_layout.children import Children
from tests.processes import Nursery


@pytest.fixture(params=["sqlite", "postgres", "glue"])
def place(request, tmp_path):
    """The arguments of a `Lake` on each back end. Glue's files are on S3."""
    files, catalog = tmp_path / "files", tmp_path / "catalog.sqlite"
    if request.param == "postgres":
        catalog = request.getfixturevalue("postgres_url")
    elif request.param == "glue":
        files, catalog = request.getfixturevalue("aws").new_bucket(), "glue"
    return files, catalog, tmp_path / "scratch"


@pytest.fixture
def any_lake(place):
    with Lake(*place) as opened:
        yield opened


@pytest.fixture
def lake(tmp_path):
    with Lake.in_folder(tmp_path / "lake") as opened:
        yield opened


@pytest.fixture(scope="session")
def nursery():
    ours = (
        "tests.catalog_layout.children",
        "catalog_layout.backends.sql_catalog",
        "catalog_layout.iceberg.mirror",
        "catalog_layout.storage.aws",
    )
    dialects = ("sqlalchemy.dialects.postgresql", "sqlalchemy.dialects.sqlite")
    with Nursery(*ours, *dialects, "psycopg", "pyarrow.dataset") as started:
        yield started


@pytest.fixture
def processes(nursery, place, tmp_path):
    return Children(nursery, place, tmp_path)
