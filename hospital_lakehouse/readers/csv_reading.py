"""The reader for CMS's tall and wide CSV templates, v2 and v3.

One pass keeps the raw rows and indexes them by item. A second reads whole items, in batches.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import compress
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from hospital_lakehouse.errors import UnreadableFileError
from hospital_lakehouse.findings import Inspection
from hospital_lakehouse.models.declarations import Scope, models
from hospital_lakehouse.readers.csv_cells import Cells, Numbers
from hospital_lakehouse.readers.csv_header import NumberedCells, read_top
from hospital_lakehouse.readers.csv_index import ENTRY, Entries, ItemIndex, fetch
from hospital_lakehouse.readers.csv_rows import Dialect, Rows
from hospital_lakehouse.readers.reading import RAW_BATCH_BYTES, Batch, text_batch
from source_files.decode import open_utf8
from source_files.separator import SAMPLE_BYTES, find_separator
from source_files.streams import blocks_of
from source_files.unpack import SourceFile

SQL = Path(__file__).parent / "sql"
TOP_BLOCK_BYTES = 1 << 16


class CsvReading:
    def __init__(
        self,
        file: SourceFile,
        encoding: str,
        inspection: Inspection,
        connection: DuckDBPyConnection,
        scratch: Path,
    ) -> None:
        self._file, self._encoding, self._inspection = file, encoding, inspection
        self._text_path = scratch / "rows.csv"
        with open_utf8(file, encoding) as stream:
            self._separator = find_separator(stream.read(SAMPLE_BYTES))
        self._dialect = Dialect(self._separator.character, file.name)
        self.envelope, self._header = read_top(self._top_rows(), file.name, inspection)
        self._index = ItemIndex(connection, self._header.width, len(self._header.blocks))
        self.places = {
            m.ordinals[-1]: "'row ' || source_position" for m in models().values() if m.ordinals
        }
        if self._header.is_wide:
            self.places["rate_ordinal"] += " || ', ' || concat_ws('|', payer_name, plan_name)"

    def batches(self) -> Iterator[Batch]:
        modifiers = [np.empty(0, ENTRY)]
        yield text_batch(Scope.MODIFIER_TEXT, [], [])
        with self._text_path.open("wb") as copy:
            for rows in self._rows(RAW_BATCH_BYTES):
                yield from self._survey(rows, copy, modifiers)
        if not self._index.rows:
            raise UnreadableFileError(
                f"{self._file.name}, row {self._header.row + 1}: no items stand under the column "
                "names. The file may be cut off."
            )
        yield Batch(
            Scope.MODIFIERS, partial(self._load, "csv_modifiers", np.concatenate(modifiers))
        )
        done = 0
        for entries in self._index.batches():
            done += len(entries)
            yield Batch(
                Scope.ITEMS, partial(self._load, "csv_items", entries), done / self._index.rows
            )

    def _rows(self, block_bytes: int) -> Iterator[Rows]:
        with open_utf8(self._file, self._encoding) as stream:
            stream.seek(self._separator.skip_bytes)
            yield from self._dialect.split(blocks_of(stream, block_bytes))

    def _top_rows(self) -> Iterator[NumberedCells]:
        for first_number, texts in self._rows(TOP_BLOCK_BYTES):
            for number, text in enumerate(texts, first_number):
                if not self._dialect.is_blank(text):
                    yield number, self._dialect.cells(text)

    def _survey(self, rows: Rows, copy: BinaryIO, modifiers: list[Entries]) -> Iterator[Batch]:
        """Copy the rows that hold data, index them, and hand them to the raw models."""
        positions = np.arange(len(rows.texts)) + rows.first_number
        is_data = (positions > self._header.row) & ~np.array(
            list(map(self._dialect.is_blank, rows.texts))
        )
        texts, positions = list(compress(rows.texts, is_data.tolist())), positions[is_data]
        if not texts:
            return
        self._require_whole(texts[-1], int(positions[-1]))
        entries = np.zeros(len(texts), ENTRY)
        entries["position"], entries["length"] = positions, list(map(len, texts))
        entries["start"] = copy.tell() + np.cumsum(entries["length"]) - entries["length"]
        copy.write(text := b"".join(texts))
        items = self._cells(text, positions, self._header.item_indexes, Inspection()).items()
        defines = items["codes"].is_null().to_numpy() & items["modifiers"].is_valid().to_numpy()
        modifiers.append(entries[defines])
        for name in ("start", "length"):
            items = items.append_column(name, pa.array(entries[name]))
        self._index.add(items.filter(~defines) if defines.any() else items)
        for scope, chosen in ((Scope.MODIFIER_TEXT, defines), (Scope.ITEM_TEXT, ~defines)):
            if chosen.any():
                lines = [text.rstrip(b"\r\n") for text in compress(texts, chosen.tolist())]
                yield text_batch(scope, positions[chosen], lines)

    def _require_whole(self, text: bytes, number: int) -> None:
        """Only a file's last row can lack its line end, and then it must have all of its cells."""
        if not text.endswith((b"\n", b"\r")):
            found, needed = len(self._dialect.cells(text)), max(self._header.indexes) + 1
            if found < needed:
                raise self._dialect.cut_off(number, f"it has {found} of {needed} cells")

    def _cells(
        self, text: bytes, positions: Numbers, wanted: Sequence[int], inspection: Inspection
    ) -> Cells:
        return Cells(text, positions, self._header, self._dialect, inspection, wanted)

    def _load(self, script: str, entries: Entries, connection: DuckDBPyConnection) -> None:
        for number, piece in enumerate(self._index.pieces(entries)):
            text = fetch(self._text_path, piece) if len(piece) else b""
            cells = self._cells(text, piece["position"], self._header.indexes, self._inspection)
            tables = cells.tables(piece["item"] if script == "csv_items" else None)
            for name, table in tables.items():
                connection.register("piece", table)
                fill = f"INSERT INTO {name}" if number else f"CREATE TEMP TABLE {name} AS"
                connection.execute(f"{fill} FROM piece")
        connection.unregister("piece")
        connection.execute((SQL / f"{script}.sql").read_text("utf-8"))
