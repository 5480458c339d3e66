"""The reader for CMS's JSON template, v2 and v3."""

from collections.abc import Iterator

import msgspec
import pyarrow as pa

from hospital_lakehouse.errors import UnreadableFileError
from hospital_lakehouse.findings import Inspection
from hospital_lakehouse.models.declarations import Scope, models
from hospital_lakehouse.readers.json_envelope import read_envelope
from hospital_lakehouse.readers.json_outline import ITEMS_KEY, Outline
from hospital_lakehouse.readers.json_shapes import ITEM, MODIFIER, PATHS, RATE
from hospital_lakehouse.readers.json_tables import DECODER, Flattener
from hospital_lakehouse.readers.reading import (
    BATCH_BYTES,
    BATCH_RATES,
    RAW_BATCH_BYTES,
    Batch,
    stated_batch,
    text_batch,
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
        self.places = {
            model.ordinals[
                -1
            ]: f"format('{PATHS[model.ordinals[-1]]}', {', '.join(model.ordinals)})"
            for model in models().values()
            if model.ordinals
        }
        self._flattener = Flattener(inspection, self.envelope.generation)

    def batches(self) -> Iterator[Batch]:
        elements = msgspec.json.decode(self._modifiers, type=list[msgspec.Raw])
        yield text_batch(Scope.MODIFIER_TEXT, range(len(elements)), list(map(bytes, elements)))
        tables = self._flattener.tables(MODIFIER, elements, self._modifiers, first=0)
        yield stated_batch(Scope.MODIFIERS, tables)
        yield from self._item_batches()

    def _item_batches(self) -> Iterator[Batch]:
        count = rates = size = 0
        texts: list[bytes] = []
        runs: list[dict[str, pa.Table]] = []
        for elements, array, share_done in self._outline.runs():
            runs.append(self._flattener.tables(ITEM, elements, array, first=count))
            texts += map(bytes, elements)
            count += len(elements)
            rates += len(runs[-1][RATE.table])
            size += len(array)
            if sum(map(len, texts)) >= RAW_BATCH_BYTES:
                yield text_batch(Scope.ITEM_TEXT, range(count - len(texts), count), texts)
                texts = []
            if rates >= BATCH_RATES or size >= BATCH_BYTES:
                yield _joined(runs, share_done)
                runs, rates, size = [], 0, 0
        if not count:
            raise UnreadableFileError(f"{self._name}: {ITEMS_KEY} is empty, so it has no prices.")
        if runs:
            yield _joined(runs, 1)
        yield text_batch(Scope.ITEM_TEXT, range(count - len(texts), count), texts)

    def _as_array(self, text: bytes) -> bytes:
        if text.startswith(b"["):
            return text
        is_empty = not DECODER.decode(text)
        code = "empty_json_value" if is_empty else "wrong_json_type"
        self._inspection.note(code, [(-1, MODIFIERS_KEY)], detail=MODIFIERS_KEY)
        return b"[]" if is_empty else b"[%s]" % text


def _joined(runs: list[dict[str, pa.Table]], share_done: float) -> Batch:
    tables = {name: pa.concat_tables(run[name] for run in runs) for name in runs[0]}
    return stated_batch(Scope.ITEMS, tables, share_done)
