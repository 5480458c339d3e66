"""The keys on which modifiers, payers and locations are matched."""

import unicodedata


def canonical_key(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold()


def canonical_modifier(code: str) -> str:
    """`62 | 50` is the same combination as `50|62`."""
    return "|".join(sorted(map(canonical_key, code.split("|"))))
