"""CMS Certification Numbers: two characters for the state, and four for the kind of provider.

The ranges and letters are those of section 2779 of CMS's State Operations Manual.
"""

import re

# As Hospital General Information spells them. It lists no rehabilitation or cancer hospitals.
ACUTE_CARE = "Acute Care Hospitals"
CRITICAL_ACCESS = "Critical Access Hospitals"
RURAL_EMERGENCY = "Rural Emergency Hospital"
LONG_TERM, REHABILITATION = "Long-term", "Rehabilitation"
CHILDRENS, PSYCHIATRIC, CANCER, FEDERAL = "Childrens", "Psychiatric", "Cancer", "Federal"
GENERAL_TYPES = (ACUTE_CARE, CRITICAL_ACCESS, RURAL_EMERGENCY)

_RANGES = {
    ACUTE_CARE: range(1, 900),
    CRITICAL_ACCESS: range(1300, 1400),
    LONG_TERM: range(2000, 2300),
    REHABILITATION: range(3025, 3100),
    CHILDRENS: range(3300, 3400),
    PSYCHIATRIC: range(4000, 4500),
}
# Congress exempted these eleven from Medicare's rates. Their numbers are like any other's.
_CANCER_HOSPITALS = "050146 050660 100079 100271 220162 330154 330354 360242 390196 450076 500138"
_MARYLAND = ("21", "80")

# A psychiatric, rehabilitation or swing-bed unit has its hospital's number, with a letter in
# place of the third digit. In a hospital that is itself special, the fourth is a letter too.
_THIRD_DIGIT = dict(zip("STUMRZWY", "00011123", strict=True))
_MIDDLE_DIGITS = dict(zip("ABCDEFGHJK", (20, 21, 22, 30, 33, 40, 41, 42, 43, 44), strict=True))
_CCN = re.compile(r"[0-9A-Z][0-9][0-9A-Z]{2}[0-9][0-9A-Z]")


def as_ccn(text: str) -> str | None:
    """With the zero that a spreadsheet drops, and without a hyphen."""
    plain = text.upper().replace("-", "").strip()
    ccn = plain.zfill(6) if len(plain) == 5 else plain
    return ccn if _CCN.fullmatch(ccn) else None


def hospital_of(ccn: str) -> str:
    """The CCN of the hospital that a unit is part of. Any other CCN is returned as it is."""
    if ccn[2] not in _THIRD_DIGIT:
        return ccn
    return f"{ccn[:2]}{_MIDDLE_DIGITS.get(ccn[3], _THIRD_DIGIT[ccn[2]] + ccn[3])}{ccn[4:]}"


def type_by_number(ccn: str) -> str | None:
    if ccn in _CANCER_HOSPITALS.split():
        return CANCER
    if not ccn[2:].isdigit():
        return FEDERAL if ccn.endswith("F") else None
    return next((name for name, numbers in _RANGES.items() if int(ccn[2:]) in numbers), None)


def is_in_maryland(ccn: str) -> bool:
    return ccn.startswith(_MARYLAND)
