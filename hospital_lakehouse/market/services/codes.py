"""Sets of codes, and how much of the stored prices a question about them has to read."""

from collections.abc import Collection
from enum import IntEnum
from functools import cache
from typing import NamedTuple

from catalog_layout.engine import list_literal
from hospital_lakehouse.market.services.common import common_services


class Reach(IntEnum):
    """Each includes those before it."""

    SERVICES = 0  # The common services, for which each hospital's price is stored.
    COMMON = 1  # Every DRG and APC too: what a ranking needs.
    SHARED = 2  # Any codes that mean the same at every hospital.
    EVERY = 3  # The same, all at once. For that, too, each hospital's price is stored.
    LOCAL = 4  # Hospitals' own codes, which are not stored.


class Codes(NamedTuple):
    condition: str
    """SQL, on `code_key`."""
    reach: Reach

    @classmethod
    def of(cls, keys: Collection[str]) -> "Codes":
        reach = max(map(reach_of, keys), default=Reach.SERVICES)
        return cls(f"code_key IN {list_literal(sorted(set(keys)))}", reach)


SHARED_CODES = Codes("true", Reach.EVERY)


def reach_of(code_key: str) -> Reach:
    code_type = code_key.partition(":")[0]
    if code_key in _service_keys():
        return Reach.SERVICES
    if code_type in ("CDM", "LOCAL"):
        return Reach.LOCAL
    return Reach.COMMON if code_type == "APC" or code_type.endswith("DRG") else Reach.SHARED


@cache
def named_codes(name: str) -> Codes:
    """What a stored table's header means by its `codes`."""
    services = Codes.of(_service_keys())
    common = f"{services.condition} OR code_key ^@ 'APC:' OR contains(code_key, 'DRG:')"
    other = f"NOT ({common} OR code_key ^@ 'CDM:' OR code_key ^@ 'LOCAL:')"
    return {
        "services": services,
        "common": Codes(common, Reach.COMMON),
        "not_services": Codes(f"NOT {services.condition}", Reach.SHARED),
        "other": Codes(other, Reach.SHARED),
    }[name]


@cache
def _service_keys() -> frozenset[str]:
    return frozenset(service.code_key for service in common_services())
