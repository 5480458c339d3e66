"""Run by an earlier release: give a table's partitions every kind of history that it could."""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from civiclake.cli.main import run

HOME = Path(os.environ["CIVICLAKE_HOME"])
TABLE, FOLDER = "lab_catalog.input_clean_counts", HOME / "files/lab/input-clean/counts"
SETTINGS = """
[[tributaries.lab.tables]]
bucket = "input-clean"
folder = "counts"
partition_keys = { sample = "string" }
columns = { n = "bigint" }
"""


def catalog(*arguments):
    with suppress(SystemExit):
        run(["catalog", *map(str, arguments)])


def write(sample, n):
    pq.write_table(pa.table({"n": [n]}), rows := HOME / "rows.parquet")
    catalog("write", TABLE, rows, "-p", f"sample={sample}", "--replace")


def adopt(sample, n):
    (FOLDER / f"sample={sample}").mkdir()
    pq.write_table(pa.table({"n": [n]}), FOLDER / f"sample={sample}/theirs.parquet")
    catalog("register", TABLE, "-p", f"sample={sample}")


HOME.mkdir(exist_ok=True)
(HOME / "civiclake.toml").write_text(SETTINGS)
write("replaced", 0)
write("killed", 0)
adopt("adopted", 2)
adopt("superseded", 0)
write("superseded", 3)
if sys.argv[1] != "c2a316a":  # It had neither command.
    write("dropped", 0)
    catalog("drop", TABLE, "-p", "sample=dropped", "--apply")
    catalog("iceberg")
write("replaced", 1)
# As if the writer had died between its marker and the catalog.
shutil.copy(HOME / "catalog.sqlite", HOME / "before.sqlite")
write("killed", 4)
(HOME / "before.sqlite").replace(HOME / "catalog.sqlite")
