"""The catalog of findings in `findings.toml`, and the tally of them for one file."""

import threading
from collections.abc import Iterable
from functools import cache
from itertools import islice
from pathlib import Path

import msgspec
import tomli

CATALOG = Path(__file__).with_suffix(".toml")
LOCATIONS_KEPT = 5
DETAILS_KEPT = 12
DETAIL_LENGTH = 120
SEVERITIES = ("error", "warning", "info")

_DOCUMENTATION = "https://github.com/CMSgov/hospital-price-transparency/tree/master/documentation"

Place = tuple[int, str]
"""A source position, to put places in the file's order, and the place in words."""


class FindingKind(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    dimension: str
    severity: str
    message: str
    cfr: str = ""
    model: str = ""
    when: str = ""
    repair: bool = False
    """It reports values that break a contract as written, and were corrected on reading."""

    def citations(self, layout: str) -> list[str]:
        form = "JSON" if layout == "json" else "CSV"
        dictionary = f"CMS's {form} data dictionary, {_DOCUMENTATION}/{form}"
        return [f"45 CFR 180.50{self.cfr or '(c)(2)'}", dictionary]


class Finding(msgspec.Struct, frozen=True):
    """A row of `file_finding`."""

    code: str
    dimension: str
    severity: str
    message: str
    citations: list[str]
    occurrences: int
    locations: list[str]


@cache
def finding_kinds() -> dict[str, FindingKind]:
    return msgspec.convert(tomli.loads(CATALOG.read_text("utf-8")), dict[str, FindingKind])


class _Seen(msgspec.Struct):
    occurrences: int = 0
    places: list[Place] = []
    details: list[str] = []


class Inspection:
    """What has been found so far. The result does not depend on the order of the notes."""

    def __init__(self) -> None:
        self._seen: dict[str, _Seen] = {}
        self._lock = threading.Lock()

    def note(
        self, code: str, places: Iterable[Place], occurrences: int = 1, detail: str = ""
    ) -> None:
        first = list(islice(places, LOCATIONS_KEPT))
        with self._lock:
            seen = self._seen.setdefault(code, _Seen())
            seen.occurrences += occurrences
            seen.places = sorted({*seen.places, *first})[:LOCATIONS_KEPT]
            if detail:
                seen.details = sorted({*seen.details, detail[:DETAIL_LENGTH]})[:DETAILS_KEPT]

    def details(self, code: str) -> list[str]:
        return self._seen.get(code, _Seen()).details

    def has_places_before(self, code: str, position: int) -> bool:
        """Whether no place from `position` on can be among the first few."""
        places = self._seen.get(code, _Seen()).places
        return len(places) == LOCATIONS_KEPT and places[-1][0] < position

    def findings(self, layout: str) -> list[Finding]:
        findings = []
        for code, seen in self._seen.items():
            kind = finding_kinds()[code]
            details = f": {'; '.join(seen.details)}" if seen.details else ""
            findings.append(
                Finding(
                    code,
                    kind.dimension,
                    kind.severity,
                    f"{kind.message}{details}.",
                    kind.citations(layout),
                    seen.occurrences,
                    [words for _, words in seen.places],
                )
            )
        return sorted(findings, key=lambda found: (SEVERITIES.index(found.severity), found.code))
