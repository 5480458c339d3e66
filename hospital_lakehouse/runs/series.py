"""A publisher is one hospital's series of files. This decides where a file stands in it.

A file's standing is settled at its first load and stored in `hospital_file`, as `series` and
`effective_date`. A rebuild keeps it, so any engine finds the current run by sorting on those.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import count
from typing import NamedTuple

from catalog_layout.lake import Lake
from hospital_lakehouse.errors import DamagedRunError
from hospital_lakehouse.intake.archive import Admission
from hospital_lakehouse.options import LoadOptions
from hospital_lakehouse.readers.envelope import Envelope
from hospital_lakehouse.runs import identity
from hospital_lakehouse.runs.catalog import Run, history
from hospital_lakehouse.runs.same_hospital import require_same_hospital
from hospital_lakehouse.runs.verification import read_manifest


class Standing(NamedTuple):
    series: int
    effective_date: date
    date_doubt: str | None
    """Why the order of arrival decides, and not the stated dates."""


@dataclass(frozen=True)
class Series:
    """A file that is being loaded, among the publisher's registered runs."""

    lake: Lake
    runs: Sequence[Run]
    admission: Admission
    options: LoadOptions

    def reusable_run(self) -> Run | None:
        """The run that a build would only repeat, if readers see the file as that run has it."""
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
        as_of = identity.as_of(self.admission, self.options)
        reusable = [run for run in alike if run.as_of == as_of] if shown in alike else []
        return max(reusable, key=lambda run: run.built_at, default=None)

    def run_id(self) -> str:
        """A repair keeps its run's id. Otherwise no registered run is ever written over."""
        if damaged := self.reusable_run():
            return damaged.run_id
        taken = {run.run_id for run in self.runs}
        ids = (identity.run_id(self.admission, self.options, repeat) for repeat in count())
        return next(run_id for run_id in ids if run_id not in taken)

    def standing(self, envelope: Envelope) -> Standing:
        """Refuses another hospital's file."""
        if earlier := self._latest_build:
            series = self._files[-1].series + 1 if self._must_displace_current else earlier.series
            return Standing(series, earlier.effective_date, earlier.date_doubt)
        effective_date = envelope.effective_date(self.admission.admitted_at.date())
        doubt = self._doubt(envelope, self.admission.admitted_at.date(), envelope)
        if not self._files:
            return Standing(0, effective_date, doubt)
        if self.options.replaces:
            return Standing(self._files[-1].series + 1, effective_date, doubt)
        return self._against_current(envelope, effective_date, doubt)

    def _against_current(self, envelope: Envelope, day: date, doubt: str | None) -> Standing:
        current = self._files[-1]
        stated = self._envelope_of(current)
        require_same_hospital(self.admission, envelope, stated)
        arrived_later = self.admission.admitted_at > current.admitted_at
        sorts_later = (day, self.admission.admitted_at) > (
            current.effective_date,
            current.admitted_at,
        )
        if arrived_later == sorts_later:
            return Standing(current.series, day, doubt)
        if not doubt and (theirs := self._doubt(stated, current.admitted_at.date(), envelope)):
            doubt = f"in the file that was current, {theirs}"
        if not doubt:
            return Standing(current.series, day, None)
        if arrived_later:
            return Standing(current.series + 1, day, doubt)
        return Standing(current.series, current.effective_date, doubt)

    def _doubt(self, stated: Envelope, admitted_on: date, arriving: Envelope) -> str | None:
        text, day = stated.last_updated_text, stated.last_updated_on
        if day is None:
            return f"{text!r} is no date" if text else "the date is blank"
        if day > admitted_on:
            return f"{day} was in the future"
        if stated.date_reads_both_ways:
            for written in (arriving, *map(self._envelope_of, self._files)):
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
            last_updated_text=run.effective_date.isoformat(),
        )

    @cached_property
    def _files(self) -> list[Run]:
        """The latest build of each file. The last is current."""
        return history(self.runs)

    @cached_property
    def _latest_build(self) -> Run | None:
        digest = self.admission.source_file_id
        return next((run for run in self._files if run.source_file_id == digest), None)

    @property
    def _must_displace_current(self) -> bool:
        """Whether a file that was loaded before is to be current again, and is not."""
        is_wanted = self.options.replaces or self.options.restores
        return is_wanted and self._latest_build is not self._files[-1]
