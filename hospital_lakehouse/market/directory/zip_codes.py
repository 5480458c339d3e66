"""Where ZIP codes are. The `zipcodes` package takes a quarter of a second at its first use."""

from functools import cache
from typing import Any, NamedTuple

import zipcodes


class ZipCode(NamedTuple):
    latitude: float
    longitude: float
    state: str
    cities: list[str]
    """The Postal Service's name for the place, and then the others that it goes by."""

    def miles_to(self, other: "ZipCode") -> float:
        return float(
            zipcodes.haversine(self.longitude, self.latitude, other.longitude, other.latitude)
        )


@cache
def locate(zip_code: str | None) -> ZipCode | None:
    """None for a ZIP code that does not exist, or that has no place, as a fleet's has not."""
    return next(filter(None, map(_placed, zipcodes.matching(zip_code))), None) if zip_code else None


def within(center: ZipCode, miles: float) -> dict[str, float]:
    """Each ZIP code whose middle is that near, with its distance in a straight line."""
    found = zipcodes.filter_by_coordinates(center.latitude, center.longitude, miles)
    return {each["zip_code"]: center.miles_to(place) for each in found if (place := _placed(each))}


def _placed(record: dict[str, Any]) -> ZipCode | None:
    latitude, longitude = float(record["lat"] or 0), float(record["long"] or 0)
    cities = [record["city"], *record["acceptable_cities"], *record["unacceptable_cities"]]
    return ZipCode(latitude, longitude, record["state"], cities) if latitude else None
