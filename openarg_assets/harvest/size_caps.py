"""How large a portal's files may be."""

from typing import Annotated

import msgspec

MB = 2**20
Bytes = Annotated[int, msgspec.Meta(ge=1)]


class SizeCaps(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The `[size_caps]` table of civiclake.toml, in bytes."""

    zip: Bytes = 200 * MB
    xlsx: Bytes = 100 * MB
    xls: Bytes = 80 * MB
    csv: Bytes = 500 * MB
    json: Bytes = 100 * MB
    other: Bytes = 200 * MB
    unpacked: Bytes = 2048 * MB
    """All the members of one archive together. Each is also held to its own format's cap."""
    heavy: Bytes = 50 * MB
    """Larger files land one at a time, with more memory."""

    def of(self, format: str) -> int:
        caps = {
            **dict.fromkeys(("zip", "shp", "gz", "gzip"), self.zip),
            **dict.fromkeys(("xlsx", "ods"), self.xlsx),
            "xls": self.xls,
            **dict.fromkeys(("csv", "tsv", "txt"), self.csv),
            **dict.fromkeys(("json", "jsonl", "geojson"), self.json),
        }
        return caps.get(format, self.other)
