"""`dlt_load.py FILE URL plain|local lineage|none FOLDER`: Arrow batches, Parquet files, ADBC."""

import sys

import dlt
import numpy as np
import pyarrow as pa
import pyarrow.csv
from portal_csv import COLUMNS, LINEAGE

path, url, spelling, lineage, folder = sys.argv[1:]
is_local = spelling == "local"
TYPES = {
    "bigint": pa.int64(),
    "date": pa.timestamp("s") if is_local else pa.date32(),
    "text": pa.string(),
    "numeric": pa.float64(),
}


def batches():
    reader = pyarrow.csv.open_csv(
        path,
        pyarrow.csv.ReadOptions(
            column_names=list(COLUMNS),
            skip_rows=1,
            block_size=8 << 20,
            encoding="cp1252" if is_local else "utf8",
        ),
        pyarrow.csv.ParseOptions(delimiter=";" if is_local else ",", newlines_in_values=True),
        pyarrow.csv.ConvertOptions(
            column_types={name: TYPES[kind] for name, kind in COLUMNS.items()},
            decimal_point="," if is_local else ".",
            timestamp_parsers=["%d/%m/%Y"],
        ),
    )
    next_id = 1
    for batch in reader:
        batch = batch.set_column(1, "fecha", batch["fecha"].cast(pa.date32()))
        if lineage == "lineage":
            ids = np.arange(next_id, next_id := next_id + len(batch))
            batch = batch.append_column("_ingest_row_id", pa.array(ids))
            for name, value in LINEAGE.items():
                batch = batch.append_column(name, pa.repeat(value, len(batch)))
        yield batch


# dlt insists on a password and a host. The socket's folder, in the query, overrides the host.
destination = dlt.destinations.postgres(url.replace("@/", ":none@localhost/"))
pipeline = dlt.pipeline("bench", pipelines_dir=folder, destination=destination, dataset_name="peer")
pipeline.run(batches(), table_name="loaded", loader_file_format="parquet")
