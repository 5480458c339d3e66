"""What a file is to its publisher: a repeat, newer, older, or another hospital's.

A file's place in the order is settled at its first load and stored in `hospital_file`, as `series`
and `effective_date`. A rebuild keeps it, so any engine finds the current run by sorting on those.
The same price file in another gzip or zip is no new file.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import NamedTuple

import msgspec

from catalog_layout.errors import MissingFileError, counted
from catalog_layout.lake import Lake
from hospital_lakehouse.errors import REFUSALS, DamagedRunError, HeldFileError, OtherHospitalError
from hospital_lakehouse.intake.archive import is_archived
from hospital_lakehouse.intake.record import ArchivedFile, PublisherRecord
from hospital_lakehouse.models.declarations import canonical_key
from hospital_lakehouse.options import LoadOptions
from hospital_lakehouse.readers.envelope import Envelope
from hospital_lakehouse.runs import identity
from hospital_lakehouse.runs.catalog import Run, history
from hospital_lakehouse.runs.manifest import Manifest
from hospital_lakehouse.runs.verification import read_manifest
from source_files.identify import HEAD_BYTES, Format, identify_head

_STOP_WORDS = {"the", "inc", "llc", "lp", "ltd", "corp", "and"}
_NUMBER_AND_ZIP_CODE = re.compile(r"(\d+)\b.*\b(\d{5})(?:-?\d{4})?\b", re.DOTALL)


class Placement(NamedTuple):
    series: int
    effective_date: date
    date_doubt: str | None
    """Why the order of arrival decides, and not the stated dates."""


class IncomingFile(msgspec.Struct, frozen=True, dict=True):
    """A file that is being loaded, among the publisher's registered runs."""

    lake: Lake
    runs: Sequence[Run]
    archived: ArchivedFile
    options: LoadOptions

    @property
    def is_repeat(self) -> bool:
        """Whether the file was loaded before, and this load leaves it where it is."""
        is_loaded = self._latest_build is not None
        return is_loaded and not self.options.restores and not self._must_displace_current

    def reusable_run(self) -> Run | None:
        """The run with this fingerprint, encoding and `as_of`, if there is one.

        None if the file's latest build has another fingerprint or encoding, as that one shows.
        """
        shown = self._latest_build
        if shown is None or self._must_displace_current:
            return None
        wanted = (identity.transformation_fingerprint(), self.options.encoding, shown.series)
        alike = [
            run
            for run in self.runs
            if run.source_file_id == shown.source_file_id
            and (run.transformation_fingerprint, run.stated_encoding, run.series) == wanted
        ]
        as_of = identity.as_of(self.archived, self.options)
        reusable = [run for run in alike if run.as_of == as_of] if shown in alike else []
        return max(reusable, key=lambda run: run.built_at, default=None)

    def run_id(self) -> str:
        """A repair keeps its run's id. Otherwise no registered run is ever written over."""
        if damaged := self.reusable_run():
            return damaged.run_id
        taken = {run.run_id for run in self.runs}
        ids = (identity.run_id(self.archived, self.options, repeat) for repeat in count())
        return next(run_id for run_id in ids if run_id not in taken)

    def placement(self, envelope: Envelope) -> Placement:
        """Where the file goes among the publisher's others. Raises if it is another hospital's."""
        if earlier := self._latest_build:
            series = self._history[-1].series + 1 if self._must_displace_current else earlier.series
            return Placement(series, earlier.effective_date, earlier.date_doubt)
        effective_date = envelope.effective_date(self.archived.admitted_at.date())
        doubt = self._doubt(envelope, self.archived.admitted_at.date(), envelope)
        if not self._history:
            return Placement(0, effective_date, doubt)
        if self.options.replaces:
            return Placement(self._history[-1].series + 1, effective_date, doubt)
        return self._against_current(envelope, effective_date, doubt)

    def check(self, manifest: Manifest) -> None:
        """Raise if the run may not be published, or may not be reused under these options."""
        limit = self.options.rejection_limit(self._accepted_share())
        manifest.rejections.require_within(limit, self.archived.name)
        run, before = manifest.run, self.run_before(manifest.run)
        takes_its_place = before is not None and before is self._history[-1]
        if (
            before
            and takes_its_place
            and run.rates < before.rates / 2
            and not self.options.replaces
        ):
            raise HeldFileError(
                f"{self.archived.name} is held, because it may be cut off or incomplete: it has "
                f"{counted(run.rates, 'rate')}, and the current file of {run.publisher_id} has "
                f"{before.rates:,}. The file of {before.effective_date} stays current. If the new "
                f"one is right, accept it: civiclake hospital ingest {run.source_file_id[:12]} "
                f"--publisher {run.publisher_id} --replace (`replace` in Dagster's run config)"
            )

    def run_before(self, run: Run) -> Run | None:
        """The run of the publisher's file that comes just before this one."""
        others = (each for each in self._history if each.source_file_id != run.source_file_id)
        return next((each for each in reversed(list(others)) if each.recency < run.recency), None)

    def _accepted_share(self) -> float:
        """The share of rejected rows with which the file was last loaded."""
        with suppress(DamagedRunError):
            if self._latest_build:
                return read_manifest(self.lake, self._latest_build).manifest.rejections.share
        return 0

    def _against_current(self, envelope: Envelope, day: date, doubt: str | None) -> Placement:
        """The dates decide, unless they contradict the order of arrival and one is in doubt."""
        current = self._history[-1]
        stated = self._envelope_of(current)
        _require_same_hospital(self.archived, envelope, stated)
        arrived_later = self.archived.admitted_at > current.admitted_at
        sorts_later = (current.series, day, self.archived.admitted_at) > current.recency
        if arrived_later == sorts_later:
            return Placement(current.series, day, doubt)
        if not doubt and (theirs := self._doubt(stated, current.admitted_at.date(), envelope)):
            doubt = f"in the file that was current, {theirs}"
        if not doubt:
            return Placement(current.series, day, None)
        if arrived_later:
            return Placement(current.series + 1, day, doubt)
        return Placement(current.series, current.effective_date, doubt)

    def _doubt(self, stated: Envelope, admitted_on: date, arriving: Envelope) -> str | None:
        """Why the date in `stated` cannot be trusted to order the files, if it cannot."""
        text, day = stated.last_updated_text, stated.last_updated_on
        if day is None:
            return f"{text!r} is no date" if text else "the date is blank"
        if day > admitted_on:
            return f"{day} was in the future"
        if stated.date_reads_both_ways:
            for written in (arriving, *map(self._envelope_of, self._history)):
                if written.date_is_day_first:
                    return f"{text!r} may be day first, as {written.last_updated_text!r} was"
        return None

    def _envelope_of(self, run: Run) -> Envelope:
        with suppress(DamagedRunError):
            return read_manifest(self.lake, run).manifest.envelope
        # A damaged run must not keep the next file out. The catalog knows this much of it.
        return Envelope(
            layout="",
            generation=0,
            location_names=run.locations,
            addresses=run.addresses,
            npis=run.npis,
            last_updated_text=run.effective_date.isoformat(),
        )

    @cached_property
    def _history(self) -> list[Run]:
        """The latest build of each file. The last is current."""
        return history(self.runs)

    @cached_property
    def _latest_build(self) -> Run | None:
        digest = self.archived.source_file_id
        return next((run for run in self._history if run.source_file_id == digest), None)

    @property
    def _must_displace_current(self) -> bool:
        """Whether a file that was loaded before is to be current again, and is not."""
        is_wanted = self.options.replaces or self.options.restores
        return is_wanted and self._latest_build is not self._history[-1]


def _require_same_hospital(archived: ArchivedFile, new: Envelope, current: Envelope) -> None:
    """Raise if most of the identifiers that both files state differ. Locations break a tie.

    No one of them is enough: campuses share a license, towns share a name, and owners change.
    """
    ours, theirs = _identifiers(new), _identifiers(current)
    agrees = {name: bool(ours[name] & theirs[name]) for name in ours if ours[name] and theirs[name]}
    differing = [name for name in agrees if not agrees[name]]
    agreeing, against = sum(agrees.values()), len(differing)
    if against > agreeing or (against == agreeing and "locations" in differing):
        raise OtherHospitalError(
            f"{archived.name} is about {_described(new)}, but the current file of "
            f"{archived.publisher_id} is about {_described(current)}. They differ in "
            f"{', '.join(differing)}. Load it under a publisher of its own or, if it takes the "
            "place of that file, use --replace (`replace` in Dagster's run config)."
        )


def _identifiers(envelope: Envelope) -> dict[str, set[str]]:
    license_key = _number(envelope.license_number or "")
    stated = {
        "locations": map(_words, envelope.locations),
        "license": [license_key and f"{envelope.state} {license_key}"],
        "NPIs": (_number(npi) for cell in envelope.npis for npi in re.findall(r"\d{10}", cell)),
        "addresses": map(_address, envelope.addresses),
    }
    return {name: set(filter(None, keys)) for name, keys in stated.items()}


def _words(name: str) -> str:
    words = re.findall(r"\w+", re.sub("['’.]", "", canonical_key(name)))
    return " ".join(word for word in words if word not in _STOP_WORDS)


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


def first_copy(
    lake: Lake,
    record: PublisherRecord,
    runs: Sequence[Run],
    archived: ArchivedFile,
    *,
    to_load: bool = False,
) -> ArchivedFile:
    """The loaded or removed file that unpacks to the same bytes, or else this one.

    With `to_load`, a removed file counts only if its source is still in the archive.
    """
    digest = archived.source_file_id
    if all(run.source_file_id != digest for run in runs):
        known = {
            file.removed: key
            for key, file in record.files.items()
            if file.removed and (not to_load or is_archived(lake, record, key))
        }
        known |= {run.content_sha256: run.source_file_id for run in history(runs)}
        with suppress(*REFUSALS, MissingFileError):  # The build will say what is wrong with it.
            if known:
                digest = known.get(_archived_content_sha256(lake, archived), digest)
    return record.supplied(digest).archived  # This fails if the publisher was removed meanwhile.


def unpacked_sha256(path: Path, name: str) -> str:
    """The digest of the price file itself, even if `path` is a gzip or a zip of it."""
    from hospital_lakehouse.readers.price_file import find_price_file

    return find_price_file(path, name).sha256()


def _archived_content_sha256(lake: Lake, archived: ArchivedFile) -> str:
    with lake.storage.open(archived.archive_key) as stream:
        if identify_head(stream.read(HEAD_BYTES)) not in (Format.GZIP, Format.ZIP):
            return archived.source_file_id
    with lake.scratch() as scratch:
        path = lake.storage.local_path(archived.archive_key, scratch)
        return unpacked_sha256(path, archived.name)
