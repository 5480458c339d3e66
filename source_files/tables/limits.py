"""The readers' limits, each far above what real files reach. docs/running/limits.md lists them."""

MAX_COLUMNS = 20_000
MAX_RECORD_BYTES = 32 << 20
"""One row of a CSV, or one record of a JSON file."""
MAX_CELLS_PER_BYTE = 100
SPARSENESS_APPLIES_ABOVE_CELLS = 20_000_000
"""A small file whose every record has other keys would make a table of billions of NULLs."""
MAX_TABLES = 1_000
"""Sheets, members and JSON lists in one file."""
MAX_CHILD_CPU_SECONDS = 900
"""To read one spreadsheet or shapefile."""
