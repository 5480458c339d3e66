"""Cells that say "nothing here", such as N/A, a dash or a price of $0, are read as blank."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hospital_lakehouse.readers.batches import Numbers

AMOUNTS = {
    *("gross_charge", "discounted_cash", "minimum", "maximum", "drug_unit"),
    *("standard_charge_dollar", "standard_charge_percentage"),
    *("median_amount", "percentile_10", "percentile_90", "estimated_amount"),
}
_WORDS = r"#?n/a|n\.?a\.?|none|null|not (applicable|available)|\$? *[-–—]+"
_ZERO = r"\$? *(0+\.?0*|\.0+) *%?"
_PATTERNS = {
    **dict.fromkeys([*AMOUNTS, "standard_charge_algorithm"], f"^({_WORDS}|{_ZERO})$"),
    **dict.fromkeys(["methodology", "drug_type"], f"^({_WORDS})$"),
}
# Looking at each cell's first byte spares nearly all of them the pattern.
_FIRST_BYTES = np.isin(np.arange(256), list("#nN$-–0.".encode()))
_NO_ROWS: Numbers = np.empty(0, np.int64)


def without_fillers(name: str, column: pa.Array) -> tuple[pa.Array, Numbers]:
    """A trimmed column of a `stated_*` table with NULL for each filler, and the rows of those."""
    if name not in _PATTERNS or column.null_count == len(column):
        return column, _NO_ROWS
    _, offsets, text = column.buffers()
    starts = np.frombuffer(offsets, np.int32)[column.offset :][: len(column)]
    suspects = np.flatnonzero(_FIRST_BYTES[np.frombuffer(text, np.uint8).take(starts, mode="clip")])
    if not len(suspects):  # Compiling the pattern is most of its cost.
        return column, _NO_ROWS
    matches = pc.match_substring_regex(column.take(suspects), _PATTERNS[name], ignore_case=True)
    rows = suspects[matches.fill_null(False).to_numpy(zero_copy_only=False)]
    if not len(rows):
        return column, rows
    is_filler = np.zeros(len(column), bool)
    is_filler[rows] = True
    return pc.if_else(is_filler, None, column), rows
