import pytest

from source_files.tables.formats import delimited
from tests.source_files.tables.reading import tables_in


@pytest.fixture
def read_all(tmp_path):
    """The tables of a file with this content, under a name that tells nothing."""

    def read_all(content, **options):
        path = tmp_path / "download"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return tables_in(path, **options)

    return read_all


@pytest.fixture
def read(read_all):
    def read(content, **options):
        (table,) = read_all(content, **options)
        return table

    return read


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a few hundred rows take the way of a large file: in blocks, most through Arrow."""
    monkeypatch.setattr(delimited, "SAMPLE_BYTES", 512)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 256)
    monkeypatch.setattr(delimited, "HEAD_LINES", 5)
    monkeypatch.setattr(delimited, "TAIL_BYTES", 128)
    monkeypatch.setattr(delimited, "MIN_BLOCK_BYTES", 1)
