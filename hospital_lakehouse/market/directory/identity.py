"""Each publisher's hospital: its CCN, and the name and place that answers show."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

import msgspec
from msgspec.structs import replace

from catalog_layout.lake import Lake
from hospital_lakehouse.intake.publishers import Publisher
from hospital_lakehouse.market.directory.addresses import Address, parse_addresses
from hospital_lakehouse.market.directory.hospitals import Directory, read_directory
from hospital_lakehouse.market.directory.matching import Header, match
from hospital_lakehouse.market.directory.names import display_name, specialties
from hospital_lakehouse.market.tables.workspace import rows_sql
from hospital_lakehouse.runs.catalog import Run, current, registered_runs

_OUTPOST = re.compile(r"\b(ER|ED|emergency|urgent|clinic|outpatient|imaging)\b", re.IGNORECASE)
_COLUMNS = {
    **dict.fromkeys(("publisher_id", "display_name", "city", "state"), "VARCHAR"),
    **dict.fromkeys(("matched_by", "note"), "VARCHAR"),
    "ccns": "VARCHAR[]",
}


class Identity(msgspec.Struct, frozen=True):
    publisher_id: str
    ccns: tuple[str, ...]
    """The hospitals that the file covers, the main one first. Empty if they are not known."""
    display_name: str
    city: str | None = None
    state: str | None = None
    matched_by: str | None = None
    note: str | None = None
    """Why it has no CCN, or that it is not the hospital that it was recorded as."""
    hospital_type: str | None = None
    ownership: str | None = None
    stars: int | None = None
    zip_codes: tuple[str, ...] = ()
    """Of the addresses in its file."""

    @property
    def ccn(self) -> str | None:
        return self.ccns[0] if self.ccns else None

    @property
    def label(self) -> str:
        place = ", ".join(filter(None, [self.city, self.state]))
        return f"{self.display_name} ({place})" if place else self.display_name


def identify(
    lake: Lake,
    runs: Iterable[Run],
    publishers: Mapping[str, Publisher],
    directory: Directory | None = None,
) -> dict[str, Identity]:
    """`runs` has the current run of each publisher that is wanted."""
    directory = directory or read_directory(lake)
    by_id = {run.publisher_id: run for run in runs}
    stated = {key: publishers.get(key) or Publisher() for key in by_id}
    found = {key: _identify(run, stated[key], directory) for key, run in by_id.items()}
    # Several files of one hospital, such as its campuses', are told apart by their own locations.
    for key in _sharing_a_label(found):
        name = stated[key].name or _main_location(by_id[key])[0]
        found[key] = replace(found[key], display_name=name)
    for key in _sharing_a_label(found):
        found[key] = replace(found[key], display_name=f"{found[key].display_name} [{key}]")
    return found


def unconfirmed(lake: Lake, publishers: Mapping[str, Publisher]) -> dict[str, str]:
    """A sentence for each publisher whose file is not of the hospital that it was recorded as."""
    expected = {key: p.listed_ccn for key, p in publishers.items() if p.listed_ccn and not p.ccn}
    if not expected:
        return {}
    runs = current(registered_runs(lake.catalog, list(expected))).values()
    return {
        key: f"{identity.note} It does not count as that hospital, unless you run "
        f"`civiclake hospital add {key} --ccn {expected[key]}`."
        for key, identity in identify(lake, runs, publishers).items()
        if expected[key] not in identity.ccns
    }


def identity_sql(identities: Iterable[Identity]) -> str:
    """The relation `hospital_identity`: one row per publisher."""
    return rows_sql(list(identities), _COLUMNS)


def _sharing_a_label(identities: Mapping[str, Identity]) -> list[str]:
    counts = Counter(identity.label for identity in identities.values())
    return [key for key, identity in identities.items() if counts[identity.label] > 1]


def _identify(run: Run, stated: Publisher, directory: Directory) -> Identity:
    names = [*run.locations, *filter(None, [run.hospital_name])]
    addresses = parse_addresses(run.addresses)
    ccns, matched_by, note = _hospitals(
        Header(names, addresses, run.npis, run.state), stated, directory
    )
    name, address = _main_location(run)
    zip_codes = tuple(dict.fromkeys(each.zip_code for each in addresses if each.zip_code))
    identity = Identity(
        run.publisher_id,
        ccns,
        stated.name or name,
        matched_by=matched_by,
        note=note,
        zip_codes=zip_codes,
    )
    if not (hospital := directory.hospitals.get(identity.ccn or "")):
        city, state = address.place() if address else (None, None)
        return replace(identity, city=city, state=state or run.state)
    # An enrollment may have only the legal name, which is often a holding company's.
    if hospital.is_listed:
        name = display_name(hospital.name.upper(), names)
    return replace(
        identity,
        display_name=stated.name or name,
        city=hospital.city,
        state=hospital.state or run.state,
        hospital_type=hospital.hospital_type,
        ownership=hospital.ownership,
        stars=hospital.stars,
    )


def _hospitals(
    header: Header, stated: Publisher, directory: Directory
) -> tuple[tuple[str, ...], str | None, str | None]:
    """The CCNs, how they were matched, and any note."""
    if stated.ccn:
        return tuple(stated.ccn.split(",")), "user", None
    hospitals, matched_by, note = match(header, directory)
    ccns = tuple(hospital.ccn for hospital in hospitals)
    if stated.listed_ccn and stated.listed_ccn not in ccns:
        expected = directory.hospitals.get(stated.listed_ccn, stated.listed_ccn)
        shown = f"shows {hospitals[0]}." if hospitals else f"does not confirm that. {note}"
        note = f"It was recorded as {expected}, but its header {shown}"
    return ccns, matched_by, note


def _main_location(run: Run) -> tuple[str, Address | None]:
    """The first location may be a freestanding emergency room, or a rehabilitation unit."""

    def is_outpost(name: str) -> tuple[bool, bool]:
        is_legal_name = name.casefold() == (run.hospital_name or "").casefold()
        return not is_legal_name, bool(_OUTPOST.search(name) or specialties(name))

    name = min(run.locations, key=is_outpost, default=None)
    at = run.locations.index(name) if name and len(run.addresses) == len(run.locations) else 0
    address = next(iter(parse_addresses(run.addresses[at : at + 1])), None)
    return display_name(name, run.locations) if name else run.publisher_id, address
