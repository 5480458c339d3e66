"""What a layout's reader gives the build: an envelope, and batches of what the file states.

A batch fills its scope's `stated_*` tables. These hold trimmed text and ordinals, with NULL for
blank, and have the same columns in every layout. Typing and judging is left to the models.
"""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from hospital_lakehouse.envelope import Envelope
from hospital_lakehouse.models.declarations import Scope

# Larger batches spend less on planning queries; these keep the whole process under 500 MB.
BATCH_RATES = 60_000
BATCH_BYTES = 16 << 20
RAW_BATCH_BYTES = 4 << 20

NO_TEXT = pa.scalar(None, pa.string())


@dataclass(frozen=True)
class Batch:
    scope: Scope
    load: Callable[[DuckDBPyConnection], None]
    share_done: float = 0


class Reading(Protocol):
    envelope: Envelope
    places: Mapping[str, str]
    """For the name of a row's own ordinal, SQL that says where the row stands in the file."""

    def batches(self) -> Iterator[Batch]:
        """At least one batch of each scope. There is one of modifiers, before any of items."""


def stated_batch(scope: Scope, tables: Mapping[str, pa.Table], share_done: float = 0) -> Batch:
    def load(connection: DuckDBPyConnection) -> None:
        for name, table in tables.items():
            connection.register(name, table)

    return Batch(scope, load, share_done)


def text_batch(scope: Scope, positions: Sequence[int], texts: Sequence[bytes]) -> Batch:
    """Elements or rows exactly as published, for a raw model."""
    columns = {
        "source_position": pa.array(positions, pa.int64()),
        "raw_text": pa.array(texts, pa.binary()).view(pa.string()),
        "raw_sha256": pa.array([hashlib.sha256(text).hexdigest() for text in texts], pa.string()),
    }
    return stated_batch(scope, {f"stated_{scope}": pa.table(columns)})


def tidy(texts: pa.Array) -> pa.Array:
    """Trimmed, and NULL where nothing is left."""
    if texts.null_count == len(texts):
        return texts
    trimmed = pc.utf8_trim_whitespace(texts)
    blank = pc.equal(pc.binary_length(trimmed), 0)
    return pc.if_else(blank, NO_TEXT, trimmed) if blank.true_count else trimmed
