import os

import polars as pl
import pytest
from pyiceberg.catalog import load_catalog


@pytest.fixture(autouse=True)
def no_iceberg_settings(monkeypatch, tmp_path):
    """A developer's own catalogs must not be reached."""
    for name in [name for name in os.environ if name.startswith("PYICEBERG_")]:
        monkeypatch.delenv(name)
    (tmp_path / ".pyiceberg.yaml").write_text("max-workers: 2\n")
    monkeypatch.setenv("PYICEBERG_HOME", str(tmp_path))
    monkeypatch.setenv("POLARS_ICEBERG_PLANNER", "pyiceberg")


class Outsider:
    """Another engine: PyIceberg and Polars as anyone would set them up, with none of our code."""

    def __init__(self, sqlite_file=None, aws=None):
        if aws:
            keys = {"access-key-id": "testing", "secret-access-key": "testing"}
            place = {"endpoint": aws.url, "region": "us-east-1", **keys}
            properties = {f"{s}.{k}": v for s in ("s3", "glue") for k, v in place.items()}
            self.catalog = load_catalog("outside", type="glue", **properties)
            self._options = {"aws_allow_http": "true"} | {
                f"aws_{name.replace('-', '_')}": value for name, value in place.items()
            }
        else:
            self.catalog = load_catalog("civiclake", type="sql", uri=f"sqlite:///{sqlite_file}")
            self._options = None

    def scan(self, name, **options):
        table = self.catalog.load_table(name)
        return pl.scan_iceberg(table, storage_options=self._options, **options)

    def rows(self, name, **options):
        return sorted(self.scan(name, **options).collect().rows())

    def snapshots(self, name):
        return [snapshot.snapshot_id for snapshot in self.catalog.load_table(name).snapshots()]


@pytest.fixture
def outsider():
    opened = []
    yield lambda *arguments, **options: opened.append(Outsider(*arguments, **options)) or opened[-1]
    for each in opened:
        each.catalog.close()
