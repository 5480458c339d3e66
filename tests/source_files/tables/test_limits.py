"""A file past each limit is refused by a real process, under a cap on its memory and time."""

import gzip
import io
import json
import zipfile

import pytest

from source_files import unpack
from source_files.tables.options import MAX_RECORD_BYTES, MAX_TABLES
from tests.processes import cap_memory_and_time

CSV = b"barrio,pozos\nNorte,3\n"
LONG_TEXT_BYTES = 2 * MAX_RECORD_BYTES


def zip_of(count):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for number in range(count):
            archive.writestr(f"{number}.csv", CSV)
    return content.getvalue()


def packed(content, times):
    return packed(gzip.compress(content), times - 1) if times else content


def with_ever_new_keys():
    return json.dumps([{f"k{row % 15_000}": 1} for row in range(200_000)]).encode()


PAST_A_LIMIT = {
    "more than 20,000 columns": lambda: (b"x," * 1_000_000 + b"\n") * 3,
    "a line of more than": lambda: CSV + b"x" * LONG_TEXT_BYTES,
    "one record is longer": lambda: b'[{"a": 1}, {"a": "%s"}]' % (b"x" * LONG_TEXT_BYTES),
    "nested too deeply": lambda: b"[" * 10_000_000,
    "too sparse": with_ever_new_keys,
    "more than 1,000 tables": lambda: zip_of(MAX_TABLES + 1),
    "10,000": lambda: zip_of(unpack.MAX_MEMBERS + 1),
    "nested more than 3 deep": lambda: packed(CSV, unpack.MAX_NESTING + 1),
    "times its size": lambda: packed(CSV + b"Norte,3\n" * 20_000_000, 2),
}


@pytest.mark.parametrize("words", PAST_A_LIMIT)
def test_a_file_past_a_limit_lands_nothing(cli, postgres_url, tmp_path, words):
    (path := tmp_path / "download").write_bytes(PAST_A_LIMIT[words]())
    command = ("raw", "land", path, "--portal", "city", "--id", "wells")
    assert words in cli.process(*command, exit_code=1, preexec_fn=cap_memory_and_time).stderr
    tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'raw'"
    assert cli("raw", "sql", tables, "--format", "json").json == []
