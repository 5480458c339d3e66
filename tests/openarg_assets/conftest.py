from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest

from tests.openarg_assets.landing import children
from tests.openarg_assets.landing.layer import Layer


@pytest.fixture
def layer(postgres_url, tmp_path):
    with Layer(postgres_url, tmp_path) as layer:
        yield layer


@pytest.fixture(scope="session")
def in_worker():
    """Calls a function of `children` in the process that they are forked from."""
    with ProcessPoolExecutor(1, get_context("spawn"), initializer=children.warm_up) as worker:
        yield lambda function, *arguments: worker.submit(function, *arguments).result(timeout=300)
