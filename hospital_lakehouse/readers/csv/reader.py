"""The reader for CMS's tall and wide CSV templates, v2 and v3.

One pass indexes the rows by item. A second reads whole items, in batches.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from hospital_lakehouse.errors import UnreadableFileError
from hospital_lakehouse.models.declarations import Extent, models
from hospital_lakehouse.models.findings import Inspection
from hospital_lakehouse.readers.batches import (
    RAW_BATCH_BYTES,
    Batch,
    is_filled,
    raw_batch,
    register,
)
from hospital_lakehouse.readers.csv.cells import Cells
from hospital_lakehouse.readers.csv.header import GROUP_COLUMNS, ITEM_COLUMNS, read_top
from hospital_lakehouse.readers.csv.index import ENTRY, Entries, ItemIndex
from hospital_lakehouse.readers.csv.rows import RowParser
from hospital_lakehouse.readers.csv.tables import ItemTables, modifier_tables
from hospital_lakehouse.readers.csv.text import StoredText
from hospital_lakehouse.readers.limits import MAX_ENVELOPE_BYTES
from source_files.decode import open_utf8
from source_files.separator import SAMPLE_BYTES, find_separator
from source_files.streams import blocks_of
from source_files.unpack import SourceFile

MODIFIERS_SQL = Path(__file__).with_name("modifiers.sql")
TOP_BLOCK_BYTES = 1 << 16

Connect = Callable[[], DuckDBPyConnection]


class CsvReader:
    def __init__(
        self,
        file: SourceFile,
        encoding: str,
        inspection: Inspection,
        connect: Connect,
        scratch: Path,
    ) -> None:
        self._file, self._encoding, self._inspection = file, encoding, inspection
        with open_utf8(file, encoding) as stream:
            self._separator = find_separator(stream.read(SAMPLE_BYTES))
        self._parser = RowParser(self._separator.character, file.name)
        self.envelope, self._header = read_top(self._top_rows(), file.name, inspection)
        self.places = {
            model.ordinals[-1]: "'row ' || source_position"
            for model in models().values()
            if model.ordinals
        }
        if self._header.is_wide:
            self.places["rate_ordinal"] += " || ', ' || concat_ws('|', payer_name, plan_name)"
        self._index = ItemIndex(scratch, self._header.width, len(self._header.blocks))
        self._text = StoredText(file, encoding, scratch)
        self._connect = connect
        self.unended_row: tuple[int, str] | None = None
        self._row_count = 0
        self._modifier_rows: list[Entries] = []

    def stages(self, scale: int, threads: int) -> Iterator[Iterable[Batch]]:
        yield self._index_rows()
        modifiers = np.sort(np.concatenate([np.empty(0, ENTRY), *self._modifier_rows]))
        if self._row_count == len(modifiers):
            raise UnreadableFileError(
                f"{self._file.name}, row {self._header.row + 1}: no items stand under the column "
                "names. The file may be cut off."
            )
        # The raw rows wait for nothing, so they fill the time when a worker would be idle.
        raw_batches = map(partial(self._raw_batch, Extent.ITEM_TEXT), self._index.in_file_order())
        yield self._while_sorting(chain(self._modifier_batches(modifiers), islice(raw_batches, 1)))
        yield chain(self._item_batches(scale, threads), raw_batches)

    def _blocks(self, size: int) -> Iterator[bytes]:
        with open_utf8(self._file, self._encoding) as stream:
            stream.seek(self._separator.skip_bytes)
            yield from blocks_of(stream, size)

    def _top_rows(self) -> Iterator[tuple[int, list[str]]]:
        for numbers, _, texts in self._parser.split(self._blocks(TOP_BLOCK_BYTES)):
            yield from zip(
                numbers.tolist(), map(self._parser.cells, texts.to_pylist()), strict=True
            )

    def _index_rows(self) -> Iterator[Batch]:
        """The first pass: a batch for each block of the rows under the header, which indexes it."""
        blocks = self._text.first_pass(self._blocks(RAW_BATCH_BYTES))
        for numbers, starts, texts in self._parser.split(blocks):
            skipped = int(np.searchsorted(numbers, self._header.row, side="right"))
            if not len(texts := texts[skipped:]):
                continue
            if not (last := texts[-1].as_py()).endswith((b"\n", b"\r")):
                self._parser.require_all_cells(last, numbers[-1], self._header.used_width)
                self.unended_row = int(numbers[-1]), last.decode()
            entries = np.zeros(len(texts), ENTRY)
            entries["position"], entries["start"] = numbers[skipped:], starts[skipped:]
            entries["length"] = pc.binary_length(texts)
            self._row_count += len(texts)
            yield Batch(None, partial(self._index_block, texts, entries))

    def _index_block(self, texts: pa.Array, entries: Entries, cursor: DuckDBPyConnection) -> None:
        positions, header = entries["position"], self._header
        # What is odd in these cells is noted when they are read again.
        cells = Cells(texts, positions, header, self._parser, Inspection(), header.key_indexes)
        firsts, runs = cells.runs()
        keys = cells.named([*ITEM_COLUMNS.values(), *GROUP_COLUMNS.values()], firsts)
        keys["code_key"] = cells.code_keys(firsts)
        is_item = (is_filled(keys["code_key"]) | ~is_filled(keys["modifier_codes"]))[runs]
        self._index.add(cursor, pa.table(keys), runs[is_item], entries[is_item])
        self._modifier_rows.append(entries[~is_item])

    def _modifier_batches(self, entries: Entries) -> Iterator[Batch]:
        if entries["length"].sum() > MAX_ENVELOPE_BYTES:
            raise UnreadableFileError(
                f"{self._file.name}, row {entries['position'][0]:,} and on: the rows with a "
                f"modifier and no code are over the limit of {MAX_ENVELOPE_BYTES >> 20} MB."
            )

        def load(cursor: DuckDBPyConnection) -> None:
            register(modifier_tables(self._cells(entries)), cursor)
            cursor.execute(MODIFIERS_SQL.read_text("utf-8"))

        yield Batch(Extent.MODIFIERS, load)
        yield self._raw_batch(Extent.MODIFIER_TEXT, entries)

    def _raw_batch(self, scope: Extent, entries: Entries) -> Batch:
        texts = pc.ascii_rtrim(self._text.fetch(entries).view(pa.large_string()), "\r\n")
        return raw_batch(scope, entries["position"], texts.view(pa.large_binary()))

    def _while_sorting(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        yield from batches
        # In a database of its own, as only closing one gives all of its memory back.
        with self._connect() as connection:
            self._index.sort(connection)

    def _item_batches(self, scale: int, threads: int) -> Iterator[Batch]:
        done = 0
        for entries in self._index.batches(scale, threads):
            done += len(entries)
            load = partial(self._load_items, entries, self._index.is_oversized(entries, scale))
            yield Batch(Extent.ITEMS, load, done / self._row_count)

    def _load_items(self, entries: Entries, is_oversized: bool, cursor: DuckDBPyConnection) -> None:
        tables = ItemTables(self._header.is_wide)
        pieces = self._index.pieces(entries)
        rates = (tables.add(self._cells(piece), piece) for piece in pieces)
        if is_oversized:
            # A table of DuckDB's can spill to disk, and one of Arrow's cannot.
            register({"piece": next(rates)}, cursor)
            cursor.execute("CREATE TEMP TABLE stated_rate AS FROM piece")
            for piece in rates:
                register({"piece": piece}, cursor)
                cursor.execute("INSERT INTO stated_rate FROM piece")
        else:
            register({"stated_rate": pa.concat_tables(rates)}, cursor)
        register(tables.tables(), cursor)

    def _cells(self, entries: Entries) -> Cells:
        texts, positions, header = self._text.fetch(entries), entries["position"], self._header
        return Cells(texts, positions, header, self._parser, self._inspection, header.indexes)
