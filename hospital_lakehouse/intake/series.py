"""A publisher is one series of files, about the same locations."""

from collections.abc import Sequence
from dataclasses import dataclass

from hospital_lakehouse.errors import OtherHospitalError
from hospital_lakehouse.intake.archive import Admission
from hospital_lakehouse.models.canonical import canonical_key
from hospital_lakehouse.runs.catalog import Run, current, history


@dataclass(frozen=True)
class Series:
    """Where an admitted file stands among the publisher's registered runs."""

    admission: Admission
    runs: Sequence[Run]
    replaces: bool

    @property
    def number(self) -> int:
        """A file that replaces the current one starts a new series, and so becomes current."""
        latest = self._current
        if latest is None:
            return 0
        if self.replaces and latest.source_file_id != self.admission.source_file_id:
            return latest.series + 1
        return max((run.series for run in self._earlier_builds), default=latest.series)

    def shows(self, run: Run) -> bool:
        """Whether readers already see the file in this build, and in this series."""
        return run.series == self.number and history(self._earlier_builds) == [run]

    def require_same_hospital(self, locations: Sequence[str]) -> None:
        latest = self._current
        if self.replaces or self._earlier_builds or not (latest and latest.locations and locations):
            return
        if set(map(canonical_key, locations)).isdisjoint(map(canonical_key, latest.locations)):
            raise OtherHospitalError(
                f"{self.admission.name} is about {_listed(locations)}, but the current file of "
                f"{latest.publisher_id} is about {_listed(latest.locations)}. Load it under a "
                "publisher of its own or, if it takes the place of that file, use --replace."
            )

    @property
    def _current(self) -> Run | None:
        return current(self.runs).get(self.admission.publisher_id)

    @property
    def _earlier_builds(self) -> list[Run]:
        return [run for run in self.runs if run.source_file_id == self.admission.source_file_id]


def _listed(locations: Sequence[str]) -> str:
    others = f" and {len(locations) - 1} other locations" if len(locations) > 1 else ""
    return f"{locations[0]!r}{others}"
