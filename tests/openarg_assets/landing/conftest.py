import pytest

from tests.openarg_assets.landing.layer import Layer


@pytest.fixture
def layer(postgres_url, tmp_path):
    with Layer(postgres_url, tmp_path) as layer:
        yield layer
