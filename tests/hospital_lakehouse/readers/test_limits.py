"""Input past each limit is refused by a real process, under a cap on its memory and time."""

import zlib

import pytest

from hospital_lakehouse.readers import limits
from tests.hospital_lakehouse.price_files import as_json, as_tall, hospital
from tests.processes import cap_memory_and_time

JSON, CSV = as_json(hospital()), as_tall(hospital())
BEYOND = 8 << 20


def packed_zeros():
    packer = zlib.compressobj(9, wbits=31)
    blocks = [packer.compress(JSON[:-1] + b', "x": "')]
    blocks += [packer.compress(b"0" * (1 << 20)) for _ in range(100)]
    return b"".join([*blocks, packer.flush()])


def modifier_rows():
    row = b"x" * 1000 + b",,,50" + b"," * (CSV.splitlines()[2].count(b",") - 3) + b"\n"
    return CSV + row * ((limits.MAX_ENVELOPE_BYTES + BEYOND) // len(row))


PAST_A_LIMIT = {
    "an item is longer": lambda: JSON.replace(b"MRI", b"x" * (limits.MAX_ELEMENT_BYTES + BEYOND)),
    "stand outside": lambda: JSON.replace(b"1001", b"x" * (limits.MAX_ENVELOPE_BYTES + BEYOND)),
    "nested over": lambda: JSON.replace(b'"PPO"', b"[" * 10_000_000),
    "the row is longer": lambda: CSV + b'"' + b"x" * (limits.MAX_ROW_BYTES + BEYOND),
    "columns are over": lambda: b"x," * 1_000_000 + b"\n" + CSV,
    "rows may stand above": lambda: b"A title\n" * 10_000_000 + CSV,
    "a modifier and no code are over": modifier_rows,
    "times its size": packed_zeros,
}


def refusal(cli, path):
    command = ("hospital", "ingest", path, "--publisher", "linden")
    return cli.process(*command, exit_code=1, preexec_fn=cap_memory_and_time).stderr


@pytest.mark.parametrize("words", PAST_A_LIMIT)
def test_input_past_a_limit_is_refused(cli, tmp_path, words):
    path = tmp_path / "prices"
    path.write_bytes(PAST_A_LIMIT[words]())
    assert words in refusal(cli, path)


def test_a_file_past_the_size_limit_is_refused_unread(cli, tmp_path):
    with (path := tmp_path / "prices").open("wb") as sparse:
        sparse.truncate(limits.MAX_FILE_BYTES + 1)
    assert "over the limit" in refusal(cli, path)
