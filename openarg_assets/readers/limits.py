"""The readers' limits, each far above what real files reach. docs/raw-files.md lists them."""

MAX_COLUMNS = 20_000
MAX_RECORD_BYTES = 32 << 20
"""One row of a CSV, or one record of a JSON file."""
MAX_TABLES = 1_000
"""Sheets, members and JSON lists in one file."""
MAX_CHILD_CPU_SECONDS = 900
"""To read one spreadsheet or shapefile."""
