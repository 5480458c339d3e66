"""All that the lake stores of one publisher's standing: what is shown, and what was offered."""

from dataclasses import dataclass, field

from catalog_layout.lake import Lake
from hospital_lakehouse.errors import DamagedRunError, HospitalError
from hospital_lakehouse.intake.archive import Admission
from hospital_lakehouse.intake.sources.publishers import checked_publisher
from hospital_lakehouse.runs.catalog import Run, history, registered_runs
from hospital_lakehouse.runs.manifest import Manifest
from hospital_lakehouse.runs.offers import Refusal, last_offer, standing_refusal
from hospital_lakehouse.runs.verification import read_manifest


@dataclass
class PublisherState:
    publisher_id: str
    files: list[Run] = field(default_factory=list)
    """The run of each loaded file. The last is the current one."""
    offered: Admission | None = None
    refusal: Refusal | None = None
    manifest: Manifest | None = None
    """The current run's, unless there is none or it is damaged."""
    damage: str | None = None


def publisher_state(lake: Lake, publisher_id: str) -> PublisherState:
    state = PublisherState(publisher_id)
    try:
        state.files = history(registered_runs(lake.catalog, [checked_publisher(publisher_id)]))
        state.refusal = standing_refusal(lake, publisher_id)
        if offer := last_offer(lake, publisher_id):
            state.offered = offer.admission
        if state.files:
            state.manifest = read_manifest(lake, state.files[-1]).manifest
    except DamagedRunError as error:
        state.damage = str(error)
    except HospitalError as error:
        state.refusal = Refusal.of(error)
    return state
