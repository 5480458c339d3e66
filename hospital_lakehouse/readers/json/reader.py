"""The reader for CMS's JSON template, v2 and v3."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice

import msgspec
import numpy as np
import pyarrow as pa

from hospital_lakehouse.errors import UnreadableFileError
from hospital_lakehouse.models.declarations import Extent, models
from hospital_lakehouse.models.findings import Inspection
from hospital_lakehouse.readers.batches import (
    JSON_BATCH_BYTES,
    JSON_BATCH_RATES,
    RAW_BATCH_BYTES,
    Batch,
    cut_at,
    raw_batch,
    register,
)
from hospital_lakehouse.readers.json.envelope import read_envelope
from hospital_lakehouse.readers.json.outline import ITEMS_KEY, Outline
from hospital_lakehouse.readers.json.shapes import ITEM, MODIFIER, PATHS, RATE
from hospital_lakehouse.readers.json.tables import DECODER, EXACT_TEXTS, Flattener
from source_files.unpack import SourceFile

MODIFIERS_KEY = "modifier_information"


class JsonReader:
    def __init__(self, file: SourceFile, encoding: str, inspection: Inspection) -> None:
        self.unended_row: tuple[int, str] | None = None
        self._name = file.name
        self._inspection = inspection
        self._outline = Outline(file, encoding)
        self._modifiers = b"[]"
        stated = {}
        for key, text in self._outline.fields.items():
            if key.strip().lower() == MODIFIERS_KEY:
                self._modifiers = self._as_array(bytes(text))
            elif key.strip().lower() != ITEMS_KEY:
                stated[key] = DECODER.decode(text)
        self.envelope = read_envelope(stated, inspection)
        numbered = (model.ordinals for model in models().values() if model.ordinals)
        self.places = {
            names[-1]: f"format('{PATHS[names[-1]]}', {', '.join(names)})" for names in numbered
        }
        self._flattener = Flattener(inspection, self.envelope.generation)

    def stages(self, scale: int, threads: int) -> Iterator[Iterable[Batch]]:
        tables = self._flattener.tables(
            MODIFIER, DECODER.decode(self._modifiers), self._modifiers, first=0
        )
        texts = EXACT_TEXTS.decode(self._modifiers)
        yield [
            Batch(Extent.MODIFIERS, partial(register, tables)),
            _text_batch(Extent.MODIFIER_TEXT, texts, len(texts)),
        ]
        # The raw texts wait for nothing, so they fill the time when a worker would be idle.
        raw_batches = self._raw_batches()
        yield chain(islice(raw_batches, 4), self._item_batches(scale, threads), raw_batches)

    def _item_batches(self, scale: int, threads: int) -> Iterator[Batch]:
        count = rates = 0
        size, share_before = JSON_BATCH_BYTES * 2 // 3, 0.0  # The workers start sooner this way.
        runs: list[dict[str, pa.Table]] = []
        for items, array, share_done in self._outline.runs(DECODER):
            runs.append(self._flattener.tables(ITEM, items, array, first=count))
            count += len(items)
            rates += len(runs[-1][RATE.table])
            size += len(array)
            # The first batch and the last few are small, or the other workers would wait for them.
            is_near_end = (share_done - share_before) * (threads - 1) >= 1 - share_done
            wanted = 1 if is_near_end or not share_before else scale
            if rates >= JSON_BATCH_RATES * wanted or size >= JSON_BATCH_BYTES * wanted:
                yield _joined(runs, share_done)
                runs, rates, size, share_before = [], 0, 0, share_done
        if not count:
            raise UnreadableFileError(f"{self._name}: {ITEMS_KEY} is empty, so it has no prices.")
        if runs:
            yield _joined(runs, 1)

    def _raw_batches(self) -> Iterator[Batch]:
        count = size = 0
        texts: list[msgspec.Raw] = []
        for items, array, _ in self._outline.runs(EXACT_TEXTS):
            texts += items
            count += len(items)
            if (size := size + len(array)) >= RAW_BATCH_BYTES:
                yield _text_batch(Extent.ITEM_TEXT, texts, count)
                texts, size = [], 0
        if texts:
            yield _text_batch(Extent.ITEM_TEXT, texts, count)

    def _as_array(self, text: bytes) -> bytes:
        is_empty = len(text) < 100 and not DECODER.decode(text)
        if text.startswith(b"[") and not is_empty:
            return text
        code = "empty_json_value" if is_empty else "wrong_json_type"
        self._inspection.note(code, [(-1, MODIFIERS_KEY)], detail=MODIFIERS_KEY)
        return b"[]" if is_empty else b"[%s]" % text


def _joined(runs: list[dict[str, pa.Table]], share_done: float) -> Batch:
    tables = {name: pa.concat_tables(run[name] for run in runs) for name in runs[0]}
    return Batch(Extent.ITEMS, partial(register, tables), share_done)


def _text_batch(scope: Extent, elements: list[msgspec.Raw], end: int) -> Batch:
    texts = cut_at(b"".join(elements), np.cumsum([0, *map(len, elements)]))
    return raw_batch(scope, np.arange(end - len(elements), end), texts)
