"""What a user may set of the market."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import msgspec
import tomli

from hospital_lakehouse.intake.publishers import Publisher
from hospital_lakehouse.market.plans.classify import PlanRules


def usual_mix() -> dict[str, float]:
    return tomli.loads((Path(__file__).parent / "services" / "mix.toml").read_text("utf-8"))


class MarketSettings(msgspec.Struct, frozen=True):
    rules: PlanRules = msgspec.field(default_factory=PlanRules)
    publishers: Mapping[str, Publisher] = {}
    """For the CCNs and names that the user has given."""
    mix: Mapping[str, float] = msgspec.field(default_factory=usual_mix)
    """Each service line's share of the overall figure."""

    @property
    def digest(self) -> str:
        given = {
            publisher_id: (each.ccn, each.listed_ccn, each.name)
            for publisher_id, each in self.publishers.items()
            if each.ccn or each.listed_ccn or each.name
        }
        encoded = msgspec.json.encode([self.rules.digest, given, self.mix], order="deterministic")
        return hashlib.sha256(encoded).hexdigest()
