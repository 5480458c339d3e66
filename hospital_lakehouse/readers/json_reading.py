"""The reader for CMS's JSON template, v2 and v3."""

from collections.abc import Iterable, Iterator
from functools import partial

import msgspec
import numpy as np
import pyarrow as pa

from hospital_lakehouse.errors import UnreadableFileError
from hospital_lakehouse.findings import Inspection
from hospital_lakehouse.models.declarations import Scope, models
from hospital_lakehouse.readers.json_envelope import read_envelope
from hospital_lakehouse.readers.json_outline import ITEMS_KEY, Outline
from hospital_lakehouse.readers.json_shapes import ITEM, MODIFIER, PATHS, RATE
from hospital_lakehouse.readers.json_tables import DECODER, Flattener
from hospital_lakehouse.readers.reading import (
    BATCH_RATES,
    JSON_BATCH_BYTES,
    RAW_BATCH_BYTES,
    Batch,
    cut_at,
    raw_batch,
    register,
)
from source_files.unpack import SourceFile

MODIFIERS_KEY = "modifier_information"


class JsonReading:
    def __init__(self, file: SourceFile, encoding: str, inspection: Inspection) -> None:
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

    def stages(self) -> Iterator[Iterable[Batch]]:
        elements = msgspec.json.decode(self._modifiers, type=list[msgspec.Raw])
        tables = self._flattener.tables(MODIFIER, elements, self._modifiers, first=0)
        yield [
            Batch(Scope.MODIFIERS, partial(register, tables)),
            _text_batch(Scope.MODIFIER_TEXT, elements, len(elements)),
        ]
        yield self._item_batches()

    def _item_batches(self) -> Iterator[Batch]:
        count = rates = text_size = 0
        size = JSON_BATCH_BYTES * 2 // 3  # A short first batch sets the workers going sooner.
        texts: list[msgspec.Raw] = []
        runs: list[dict[str, pa.Table]] = []
        for elements, array, share_done in self._outline.runs():
            runs.append(self._flattener.tables(ITEM, elements, array, first=count))
            texts += elements
            count += len(elements)
            rates += len(runs[-1][RATE.table])
            size += len(array)
            text_size += len(array)
            if text_size >= RAW_BATCH_BYTES:
                yield _text_batch(Scope.ITEM_TEXT, texts, count)
                texts, text_size = [], 0
            if rates >= BATCH_RATES or size >= JSON_BATCH_BYTES:
                yield _joined(runs, share_done)
                runs, rates, size = [], 0, 0
        if not count:
            raise UnreadableFileError(f"{self._name}: {ITEMS_KEY} is empty, so it has no prices.")
        if runs:
            yield _joined(runs, 1)
        yield _text_batch(Scope.ITEM_TEXT, texts, count)

    def _as_array(self, text: bytes) -> bytes:
        is_empty = len(text) < 100 and not DECODER.decode(text)
        if text.startswith(b"[") and not is_empty:
            return text
        code = "empty_json_value" if is_empty else "wrong_json_type"
        self._inspection.note(code, [(-1, MODIFIERS_KEY)], detail=MODIFIERS_KEY)
        return b"[]" if is_empty else b"[%s]" % text


def _joined(runs: list[dict[str, pa.Table]], share_done: float) -> Batch:
    tables = {name: pa.concat_tables(run[name] for run in runs) for name in runs[0]}
    return Batch(Scope.ITEMS, partial(register, tables), share_done)


def _text_batch(scope: Scope, elements: list[msgspec.Raw], end: int) -> Batch:
    texts = cut_at(b"".join(elements), np.cumsum([0, *map(len, elements)]))
    return raw_batch(scope, np.arange(end - len(elements), end), texts)
