"""Whether two files are about one hospital, by its locations, licence, NPIs and addresses."""

import re

from hospital_lakehouse.errors import OtherHospitalError
from hospital_lakehouse.intake.archive import Admission
from hospital_lakehouse.models.canonical import canonical_key
from hospital_lakehouse.readers.envelope import Envelope

_NO_PART_OF_A_NAME = {"the", "inc", "llc", "lp", "ltd", "corp", "and"}
_NUMBER_AND_ZIP_CODE = re.compile(r"(\d+)\b.*\b(\d{5})(?:-?\d{4})?\b", re.DOTALL)


def require_same_hospital(admission: Admission, new: Envelope, current: Envelope) -> None:
    """Each identifier that both files state has a vote, and the locations break a tie.

    No one of them is enough: campuses share a licence, towns share a name, and owners change.
    """
    ours, theirs = _identifiers(new), _identifiers(current)
    agrees = {name: bool(ours[name] & theirs[name]) for name in ours if ours[name] and theirs[name]}
    differing = [name for name in agrees if not agrees[name]]
    lead = len(agrees) - 2 * len(differing)
    if lead < 0 or (lead == 0 and "locations" in differing):
        raise OtherHospitalError(
            f"{admission.name} is about {_described(new)}, but the current file of "
            f"{admission.publisher_id} is about {_described(current)}. They differ in "
            f"{', '.join(differing)}. Load it under a publisher of its own or, if it takes the "
            "place of that file, use --replace (`replace` in Dagster's run config)."
        )


def _identifiers(envelope: Envelope) -> dict[str, set[str]]:
    licence = _number(envelope.license_number or "")
    stated = {
        "locations": map(_words, envelope.locations),
        "licence": [licence and f"{envelope.state} {licence}"],
        "NPIs": (_number(npi) for cell in envelope.npis for npi in re.findall(r"\d{10}", cell)),
        "addresses": map(_address, envelope.addresses),
    }
    return {name: set(filter(None, keys)) for name, keys in stated.items()}


def _words(name: str) -> str:
    words = re.findall(r"\w+", re.sub("['’.]", "", canonical_key(name)))
    return " ".join(word for word in words if word not in _NO_PART_OF_A_NAME)


def _number(text: str) -> str:
    """Its digits, or nothing for a stand-in such as N/A or 9999999999."""
    digits = re.sub(r"\D", "", text).lstrip("0")
    return "" if len(digits) > 5 and len(set(digits)) == 1 else digits


def _address(text: str) -> str:
    """The house number and the ZIP code, which stay when `Street` becomes `St`."""
    found = _NUMBER_AND_ZIP_CODE.search(text[:500])
    return " ".join(found.groups()) if found else _words(text)


def _described(envelope: Envelope) -> str:
    first, *others = envelope.locations or ["an unnamed hospital"]
    return f"{first!r} and {len(others)} other locations" if others else repr(first)
