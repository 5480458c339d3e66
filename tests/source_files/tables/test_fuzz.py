"""Any bytes give a clear refusal, or tables that Postgres takes whole."""

import gzip
import json
import random

import psycopg
import pytest

from openarg_assets.landing.bulk_copy import load_table
from openarg_assets.landing.outcomes import Lineage
from source_files.errors import SourceError
from tests.archives import zipped
from tests.source_files.tables.reading import workbook

PIECES = [
    *"0123456789.,;|\t\"'-+()$€eE:/TZ \\\0\n\r{}[]<#*ñ\u00a0\ufeff²",
    *("NA", "true", "2024-02-29", "13/2/2024", " 10:30", " p.m.", "ene", "Fuente: ", "Total"),
    *("1.234", "1e999", "\\u0000", "null", '"type":"Feature"', '"crs":', "sep=", '""', "\r\n"),
]
VALUES = ["1.234,5", "-1,200.50", "1 234", "1.5e3", "$ 5", "2024-02-29T10:30:00+03:00", "true"]
VALUES += ["13/2/2024 1:30 p.m.", "2024-02-29 10:30:00.5", "5 ene 2024", "2024-02-29", "(1.50)"]
ROWS = [["id", "day", "note"]] + [[n, f"{n % 28 + 1}/1/2024", 'a,"b"\n'] for n in range(150)]
CSV = "id,day,note\n" + "".join(f'{n},{day},"a,""b""\n"\n' for n, day, _ in ROWS[1:])
FEATURE = {"type": "Feature", "properties": {"a": 1.5}, "geometry": {"coordinates": [1, 2]}}
TEXTS = [CSV, CSV[:60], json.dumps({"features": [FEATURE] * 2}), json.dumps({"r": ROWS[:4]})]


def mutated(rng, content, edits):
    content = bytearray(content.encode() if isinstance(content, str) else content)
    for _ in range(rng.randint(0, edits)):
        at = rng.randint(0, len(content))
        content[at : at + rng.randint(0, 3)] = rng.choice(PIECES).encode()
    return bytes(content)


def damaged_text(rng):
    return mutated(rng, rng.choice(TEXTS), 6)


def noise(rng):
    return "".join(rng.choices(PIECES, k=rng.randint(1, 40)))


def odd_values(rng):
    """One row of nearly well-formed numbers and dates, so that each is typed on its own."""
    cells = [mutated(rng, value, 2).decode(errors="ignore") for value in VALUES]
    return json.dumps([dict(enumerate(cells))])


def damaged_archive(rng):
    archives = [
        gzip.compress(CSV.encode(), mtime=0),
        zipped({"a.csv": CSV, "b": zipped({"c": CSV})}),
    ]
    return overwritten(rng, rng.choice(archives))


def damaged_workbook(rng):
    return overwritten(rng, workbook(Data=ROWS[:5]))


def overwritten(rng, content):
    content = bytearray(content)
    for _ in range(rng.randint(1, 3)):
        content[rng.randrange(len(content))] = rng.randrange(256)
    return bytes(content)


@pytest.mark.parametrize("scale", [1, pytest.param(50, marks=pytest.mark.exhaustive)])
@pytest.mark.parametrize(
    ("make", "inputs"),
    [
        (damaged_text, 150),
        (noise, 200),
        (odd_values, 150),
        (damaged_archive, 80),
        (damaged_workbook, 6),
    ],
)
def test_fuzz(read_all, small_blocks, postgres_url, make, inputs, scale):
    landed = 0
    with psycopg.connect(postgres_url) as db:
        for seed in range(inputs * scale):
            content = make(random.Random(seed))
            try:
                for table in read_all(content, date_order="dmy", max_name_bytes=63):
                    copied = load_table(db, "public", "t", table, Lineage("url", "hash", "1"))
                    db.execute("SELECT %s::text[]", [list(map(str, table.notes))])
                    db.rollback()
                    assert copied == table.row_count
                    landed += 1
            except SourceError as error:
                assert str(error).startswith("download")
            except Exception as error:
                error.add_note(f"seed {seed}: {content[:2000]!r}")
                raise
    assert landed or make is damaged_workbook
