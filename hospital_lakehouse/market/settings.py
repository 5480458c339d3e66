"""What a user may set of the market."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import msgspec
import tomli

from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.intake.publishers import Publisher
from hospital_lakehouse.market.plans.classify import PlanRules
from hospital_lakehouse.market.services.common import SERVICE_LINES


def usual_mix() -> dict[str, float]:
    return tomli.loads((Path(__file__).parent / "services" / "mix.toml").read_text("utf-8"))


class MarketSettings(msgspec.Struct, frozen=True):
    rules: PlanRules = msgspec.field(default_factory=PlanRules)
    publishers: Mapping[str, Publisher] = {}
    """For the CCNs and names that the user has given."""
    mix: Mapping[str, float] = msgspec.field(default_factory=usual_mix)
    """Each service line's share of the overall figure."""

    def __post_init__(self) -> None:
        lines = [line for line in SERVICE_LINES if line != "other"]
        if unknown := sorted(self.mix.keys() - lines):
            raise HospitalError(f"service_mix: {unknown[0]!r} is not one of {', '.join(lines)}.")
        if not any(self.mix.values()):
            raise HospitalError("service_mix: give at least one line a share above 0.")

    @property
    def digest(self) -> str:
        given = {
            publisher_id: (each.ccn, each.listed_ccn, each.name)
            for publisher_id, each in self.publishers.items()
            if each.ccn or each.listed_ccn or each.name
        }
        encoded = msgspec.json.encode([self.rules.digest, given, self.mix], order="deterministic")
        return hashlib.sha256(encoded).hexdigest()
