import shutil

import pytest

from catalog_layout.lake import Lake
from hospital_lakehouse.models import declarations, findings
from hospital_lakehouse.runs import identity
from tests.hospital_lakehouse.loading import Loader
from tests.processes import Nursery
from tests.web_server import WebServer


@pytest.fixture
def load(tmp_path):
    with Lake.in_folder(tmp_path / "lake") as lake:
        yield Loader(lake, tmp_path)


class ModelEditor:
    """Changes files in a copy of the models' folder, as an upgrade or a contributor would."""

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, name, change):
        """`change` is given the file's text, and returns the new text, or None to delete it."""
        path = self.folder / name
        before = path.read_text() if path.exists() else ""
        after = change(before)
        assert after != before
        path.write_text(after) if after else path.unlink()
        self.forget()

    def forget(self):
        for module in (declarations, findings, identity):
            for function in vars(module).values():
                if hasattr(function, "cache_clear"):
                    function.cache_clear()


@pytest.fixture
def edit_models(tmp_path, monkeypatch):
    editor = ModelEditor(shutil.copytree(declarations.FOLDER, tmp_path / "models"))
    monkeypatch.setattr(declarations, "FOLDER", editor.folder)
    monkeypatch.setattr(findings, "CATALOG", editor.folder / "findings.toml")
    yield editor
    editor.forget()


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
