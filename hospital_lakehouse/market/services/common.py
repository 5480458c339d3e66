"""The common services of `common.toml`, and which of them some words mean."""

import re
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import tomli

from source_files.decode import without_accents

SERVICE_LINES = {
    "inpatient_surgery": "Inpatient surgery",
    "inpatient_medical": "Inpatient medical",
    "maternity": "Maternity",
    "outpatient_surgery": "Outpatient surgery",
    "imaging": "Imaging",
    "lab": "Lab",
    "emergency": "Emergency",
    "other": "Other",
}

_IGNORED = {"a", "an", "and", "cost", "for", "in", "of", "on", "or", "price", "the", "to"}
_SAME_AS = {
    "w": "with",
    "wo": "without",
    "no": "without",
    "non": "without",
    "cat": "ct",
    "abdominal": "abdomen",
    "pelvic": "pelvis",
    "sonogram": "ultrasound",
    "mammography": "mammogram",
    "caesarean": "cesarean",
    "ekg": "ecg",
    "dexa": "dxa",
    "dye": "contrast",
}
# They fit any service, so they may stand beside the words that name one.
_GENERIC = {"exam", "procedure", "scan", "test"}


class Service(NamedTuple):
    name: str
    code_type: str
    code: str
    setting: str
    synonyms: tuple[str, ...]
    shoppable: bool
    """One of the 70 services that CMS has every hospital list, under 45 CFR 180.60."""
    line: str
    in_basket: bool
    """False for add-on codes, physicians' global fees and retired codes."""

    @property
    def code_key(self) -> str:
        return f"{self.code_type}:{self.code}"


@cache
def _listed() -> dict[str, Any]:
    return tomli.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


@cache
def common_services() -> list[Service]:
    listed = _listed()
    services = []
    for line, entries in listed["services"].items():
        for key, (name, *synonyms) in entries.items():
            code_type, _, code = key.partition(":")
            service = Service(
                name,
                code_type,
                code,
                usual_setting(key),
                tuple(synonyms),
                shoppable=key in listed["shoppable"],
                line=line,
                in_basket=key not in listed["not_in_basket"] and not successors(key),
            )
            services.append(service)
    return services


def successors(code_key: str) -> list[str]:
    """The keys of the codes that replaced a retired one."""
    code_type = code_key.partition(":")[0]
    retired = _listed()["retired"].values()
    return [f"{code_type}:{code}" for codes in retired for code in codes.get(code_key, [])]


def retirement_note(code_key: str) -> str | None:
    for day, codes in _listed()["retired"].items():
        if code_key in codes:
            *others, last = codes[code_key]
            replacements = f"{', '.join(others)} and {last}" if others else last
            name = code_key.replace(":", " ")
            return f"{name} was retired on {day}, and replaced by {replacements}."
    return None


def service_names() -> dict[str, str]:
    """Our plain name for each common service, by the key of its code."""
    return {service.code_key: service.name for service in common_services()}


def usual_setting(code_key: str) -> str:
    return "inpatient" if "DRG:" in code_key else "outpatient"


def match_services(words: str) -> list[Service]:
    """The services whose names have all the words: exact names first, then the list's order."""
    wanted = _words(words)
    exact, partial = [], []
    for service in common_services() if wanted else []:
        names = [_words(name) for name in (service.name, *service.synonyms)]
        if wanted in names:
            exact.append(service)
        elif wanted <= set().union(*names):
            partial.append(service)
    return exact + partial


def _words(text: str) -> set[str]:
    # `w/o`, `x-ray` and `c section` are one word each.
    joined = re.sub(r"\b(w(?=/o\b)|[xc])[/ -](?=[a-z])", r"\1", without_accents(text).casefold())
    words = (_SAME_AS.get(word, word) for word in re.findall(r"[^\W_]+", joined))
    singular = {word.removesuffix("s") if len(word) > 3 else word for word in words}
    return singular - _IGNORED - _GENERIC
