"""The largest hospital files that are read. Each limit is well above what hospitals publish."""

MAX_FILE_BYTES = 64 << 30
"""A file, packed or unpacked. The largest seen is 13 GB."""
MAX_UNPACK_RATIO = 1000
MAX_ELEMENT_BYTES = 128 << 20
"""One element of `standard_charge_information`."""
MAX_ENVELOPE_BYTES = 128 << 20
"""All of a JSON file outside that array, `modifier_information` included."""
MAX_JSON_DEPTH = 64
MAX_ROW_BYTES = 8 << 20
"""One CSV row, and so one cell."""
MAX_COLUMNS = 20_000
"""The widest file seen has 3,733."""
MAX_ROWS_ABOVE_HEADER = 50
"""Rows with text that may stand above a CSV file's column names."""
