import pytest

from catalog_layout.lake import Lake
from tests.hospital_lakehouse.core.loading import Loader


@pytest.fixture
def load(tmp_path):
    with Lake.in_folder(tmp_path / "lake") as lake:
        yield Loader(lake, tmp_path)
