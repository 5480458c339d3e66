"""Headers become distinct Postgres column names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from source_files.accents import without_accents
from source_files.tables.table import LINEAGE_COLUMNS

SURPLUS_COLUMN = "_surplus"

_MAX_NAME_BYTES = 63
_SYSTEM_COLUMNS = ("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid")
_RESERVED = frozenset({*LINEAGE_COLUMNS, *_SYSTEM_COLUMNS, SURPLUS_COLUMN})
_PLAIN = re.compile(r"[a-z_][a-z0-9_]*")
_GAPS = re.compile(r"[\W_]+")


def column_names(headers: Sequence[str]) -> list[str]:
    """A name for each header, by position. A name that is taken gets `_2`, `_3` and so on."""
    wanted = [_name_of(header) or f"column_{n}" for n, header in enumerate(headers, 1)]
    used, spoken_for = set(_RESERVED), _RESERVED.union(wanted)
    repeats: Counter[str] = Counter()
    names = []
    for base in wanted:
        name = base
        while name in used or (name != base and name in spoken_for):
            repeats[base] += 1
            suffix = f"_{repeats[base] + 1}"
            name = _cut(base, _MAX_NAME_BYTES - len(suffix)) + suffix
        used.add(name)
        names.append(name)
    return names


@lru_cache(maxsize=4096)
def _name_of(header: str) -> str:
    name = without_accents(header).casefold()
    if not _PLAIN.fullmatch(name):
        name = _GAPS.sub("_", unicodedata.normalize("NFC", name)).strip("_")
    return _cut(f"c_{name}" if name[:1].isdigit() else name, _MAX_NAME_BYTES)


def _cut(name: str, size: int) -> str:
    return name.encode()[:size].decode(errors="ignore")
