"""How a run is told which archived file to load, and how."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date

import dagster as dg
from pydantic import Field

from hospital_lakehouse.defs.keys import LOAD_JOB, LOAD_OP
from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.options import LoadOptions


class LoadConfig(dg.Config):
    """The options of `civiclake hospital ingest`."""

    source_file_id: str | None = Field(
        default=None,
        pattern="^[0-9a-f]{64}$",
        description="SHA-256 of a file that this publisher has supplied.",
    )
    as_of: str | None = Field(
        default=None, description="Judge freshness on this day, as YYYY-MM-DD."
    )
    max_rejected: float | None = Field(
        default=None,
        ge=0,
        le=1,
        description="The share of rates, or of groups, that may be set aside.",
    )
    replace: bool = Field(
        default=False, description="Make it current, whatever its locations and date."
    )
    encoding: str | None = Field(default=None, description="By default it is detected.")

    @property
    def is_blank(self) -> bool:
        return not self.model_dump(exclude_defaults=True)

    def applied_to(self, options: LoadOptions) -> LoadOptions:
        try:
            as_of = date.fromisoformat(self.as_of) if self.as_of else None
        except ValueError:
            raise HospitalError(f"as_of is {self.as_of!r}. Write it as YYYY-MM-DD.") from None
        if self.max_rejected is not None:
            options = replace(options, max_rejected=self.max_rejected)
        encoding = self.encoding or options.encoding
        return replace(options, as_of=as_of, replaces=self.replace, encoding=encoding)

    def run_config(self) -> dict[str, object]:
        return {"ops": {LOAD_OP: {"config": self.model_dump(exclude_defaults=True)}}}

    def run_request(
        self, publisher_id: str, run_key: str | None = None, tags: Mapping[str, str] | None = None
    ) -> dg.RunRequest:
        return dg.RunRequest(
            run_key, self.run_config(), tags, job_name=LOAD_JOB, partition_key=publisher_id
        )
