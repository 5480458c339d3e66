"""Text as it is compared and turned into names."""

import re
import unicodedata

_ACCENTS = re.compile("[\u0300-\u036f]")


def without_accents(text: str) -> str:
    """`Petróleo` is `Petroleo`. Ligatures and other variants become plain letters too."""
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
