"""`pandas_load.py FILE URL`: read_csv and to_sql, with the lineage columns."""

import sys

import pandas as pd
from portal_csv import COLUMNS, LINEAGE

path, url = sys.argv[1:]
texts = {name: str for name, kind in COLUMNS.items() if kind == "text"}
frame = pd.read_csv(path, header=0, names=list(COLUMNS), dtype=texts, parse_dates=["fecha"])
frame.assign(**LINEAGE).to_sql(
    "loaded",
    url.replace("postgresql://", "postgresql+psycopg://"),
    index_label="_ingest_row_id",
    chunksize=50_000,
)
