"""The fields that a price file states about itself, in any layout, and what is odd in them."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta

import msgspec

# The wording that CMS prescribes for each template (a US government work).
ATTESTATIONS = {
    2: "To the best of its knowledge and belief, the hospital has included all applicable standard "
    "charge information in accordance with the requirements of 45 CFR 180.50, and the information "
    "encoded is true, accurate, and complete as of the date indicated.",
    3: "To the best of its knowledge and belief, this hospital has included all applicable "
    "standard charge information in accordance with the requirements of 45 CFR 180.50, and the "
    "information encoded is true, accurate, and complete as of the date in the file. This hospital "
    "has included all payer-specific negotiated charges in dollars that can be expressed as a "
    "dollar amount. For payer-specific negotiated charges that cannot be expressed as a dollar "
    "amount in the machine-readable file or not knowable in advance, the hospital attests that the "
    "payer-specific negotiated charge is based on a contractual algorithm, percentage or formula "
    "that precludes the provision of a dollar amount and has provided all necessary information "
    "available to the hospital for the public to be able to derive the dollar amount, including, "
    "but not limited to, the specific fee schedule or components referenced in such percentage, "
    "algorithm or formula.",
}
STATES = (
    "AK AL AR AS AZ CA CO CT DC DE FL FM GA GU HI IA ID IL IN KS KY LA MA MD ME MH MI MN MO MP MS "
    "MT NC ND NE NH NJ NM NV NY OH OK OR PA PR PW RI SC SD TN TX UT VA VI VT WA WI WV WY"
)
STALE_AFTER = timedelta(days=366)

_ONLY_IN = {
    2: {"hospital_location", "affirmation", "estimated_amount"},
    3: {"location_name", "attestation", "attester_name", "type_2_npi", "median_amount"},
}
_DATE_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y", "%m-%d-%y"),
    *("%d-%b-%Y", "%d-%b-%y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
    *("%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y", "%d-%m-%y"),  # reached only by a day above 12
)
_TIME_OF_DAY = re.compile(r"[T ]\s*\d{1,2}:\d\d.*")
_DAY_AND_MONTH = re.compile(r"(\d\d?)[/.-](\d\d?)[/.-]\d\d")
_CMS_DATE = {"json": r"\d{4}-\d\d-\d\d", "csv": r"\d{4}-\d\d-\d\d|\d\d?/\d\d?/\d{4}"}


class Envelope(msgspec.Struct, frozen=True, kw_only=True):
    layout: str
    generation: int
    """2 or 3: the template that the file follows, whatever its label says."""
    hospital_name: str | None = None
    location_names: list[str] = []
    addresses: list[str] = []
    npis: list[str] = []
    license_number: str | None = None
    state: str | None = None
    last_updated_text: str | None = None
    version_label: str | None = None
    attestation: str | None = None
    attestation_confirmed: bool | None = None
    attester_name: str | None = None
    financial_aid_policy: str | None = None
    general_contract_provisions: str | None = None

    @property
    def last_updated_on(self) -> date | None:
        """A date with slashes is month first, as CMS defines it."""
        text = _TIME_OF_DAY.sub("", self.last_updated_text or "")
        for spelling in _DATE_FORMATS:
            with suppress(ValueError):
                day = datetime.strptime(text, spelling).date()
                if day.year >= 2000:
                    return day
        return None

    @property
    def date_is_day_first(self) -> bool:
        first, second = self._day_and_month
        return first > 12 >= second

    @property
    def date_reads_both_ways(self) -> bool:
        first, second = self._day_and_month
        return first != second and max(first, second) <= 12

    @property
    def _day_and_month(self) -> tuple[int, int]:
        """In the order written, where both are numbers before the year."""
        found = _DAY_AND_MONTH.match(self.last_updated_text or "")
        return (int(found[1]), int(found[2])) if found else (0, 0)

    @property
    def locations(self) -> list[str]:
        return self.location_names or list(filter(None, [self.hospital_name]))

    @property
    def period(self) -> str:
        return f"{self.last_updated_on:%Y-%m}" if self.last_updated_on else "unknown"

    @property
    def file_version(self) -> str:
        """`3.0`, `3.00` and `V3.0.0_Wide_CSV_Format` are all 3.0.0."""
        numbers = _version_numbers(self.version_label)
        if numbers[0] != self.generation:
            numbers = [self.generation, 0, 0]
        return ".".join(map(str, numbers))

    def effective_date(self, admitted_on: date) -> date:
        """The date by which the file takes its place among the publisher's others."""
        return min(self.last_updated_on or admitted_on, admitted_on)

    def oddities(self, as_of: date) -> Iterator[tuple[str, str, str]]:
        """Each finding's code, the field that it is about, and its detail."""
        for name, value in self._required_fields().items():
            if value is None or value == []:
                yield "envelope_field_missing", name, name
        if self.version_label and _version_numbers(self.version_label)[0] != self.generation:
            yield "version_label_odd", "version", f"{self.version_label!r} on v{self.generation}"
        elif self.version_label and not re.fullmatch(r"[vV]?\d(\.\d+){0,2}", self.version_label):
            yield "version_label_odd", "version", repr(self.version_label)
        if not self.attestation_confirmed:
            yield "attestation_not_confirmed", "attestation", ""
        if self.attestation and self.attestation.lower() != ATTESTATIONS[self.generation].lower():
            yield "attestation_reworded", "attestation", ""
        if self.state and self.state not in STATES.split():
            yield "state_invalid", "state", repr(self.state)
        if text := self.last_updated_text:
            day = self.last_updated_on
            if not day or not re.fullmatch(_CMS_DATE.get(self.layout, _CMS_DATE["csv"]), text):
                yield "date_misspelled", "last_updated_on", f"{text!r}, read as {day or 'no date'}"
            if day and day > as_of:
                yield "date_in_future", "last_updated_on", f"{day}, seen on {as_of}"
            if day and as_of - day > STALE_AFTER:
                yield "date_stale", "last_updated_on", f"{day}, seen on {as_of}"

    def _required_fields(self) -> dict[str, object]:
        fields: dict[str, object] = {
            "hospital_name": self.hospital_name,
            "last_updated_on": self.last_updated_text,
            "version": self.version_label,
            "location_name" if self.generation == 3 else "hospital_location": self.location_names,
            "hospital_address": self.addresses,
            "state": self.state,
            "attestation": self.attestation,
            "confirm_attestation": self.attestation_confirmed,
        }
        if self.generation == 3:
            fields |= {"type_2_npi": self.npis, "attester_name": self.attester_name}
        return fields


def generation_of(field_names: Collection[str], version_label: str | None) -> int:
    """The template that has more of these fields. The label only settles a tie."""
    of_v2, of_v3 = (len(_ONLY_IN[generation].intersection(field_names)) for generation in (2, 3))
    if of_v2 != of_v3:
        return 3 if of_v3 > of_v2 else 2
    return 2 if _version_numbers(version_label)[0] in (1, 2) else 3


def confirmation(text: str | None) -> bool | None:
    return {"true": True, "false": False}.get((text or "").lower())


def _version_numbers(label: str | None) -> list[int]:
    match = re.search(r"(\d{1,3})(?:\.(\d{1,3}))?(?:\.(\d{1,3}))?", label or "", re.ASCII)
    return [int(number or 0) for number in match.groups()] if match else [0, 0, 0]
