"""A pytest fixture for testing civiclake's assets, with your own files, marts and tables.

Enable it with `pytest_plugins = ["civiclake.testing"]` in your top conftest.py.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from civiclake.connection import LakeConnection
from civiclake.home import Home
from civiclake.services.instance import open_instance
from civiclake.services.runner import Runner


class LakeUnderTest(Runner):
    def sql(self, query: str, parameters: Any = None) -> list[tuple[Any, ...]]:
        """The rows that `civiclake sql` would print."""
        with LakeConnection(self.home).result(query, parameters) as result:
            return result.fetchall()


@pytest.fixture
def civiclake(tmp_path: Path) -> Iterator[LakeUnderTest]:
    """An empty home with its own Postgres and Dagster instance. No variable of yours reaches it."""
    home = Home(tmp_path / "civiclake")
    try:
        with open_instance(home) as instance:
            yield LakeUnderTest(home, instance)
    finally:
        home.embedded_postgres.stop()
