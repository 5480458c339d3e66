"""Which values are dates or timestamps, and whether a column writes the day or the month first."""

import re
from collections.abc import Collection
from datetime import date
from functools import lru_cache, partial

import pyarrow as pa
import pyarrow.compute as pc

from source_files.tables.arrays import bytes_of, map_distinct
from source_files.tables.table import ColumnType, DateOrder
from source_files.tables.typing.conversion import Conversion, stays_text

_MONTH_NAMES = (
    "january enero janeiro", "february febrero fevereiro", "march marzo março",
    "april abril", "may mayo maio", "june junio junho", "july julio julho", "august agosto",
    "september septiembre setiembre setembro sept", "october octubre outubro",
    "november noviembre novembro", "december diciembre dezembro",
)  # fmt: skip
_MONTHS = {
    spelling: number
    for number, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for spelling in (name, name[:3])
}
_DAY_FORMS = (
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    r"(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.](?P<year>\d{4}|\d\d)",
    r"(?P<day>\d\d?)(?: de |[-/ ]?)(?P<month>[a-zç]{3,10})\.?"
    r"(?: de |, |[-/ ]?)(?P<year>\d{4}|\d\d)",
    r"(?P<month>[a-zç]{3,10})\.? (?P<day>\d\d?),? (?P<year>\d{4})",
)
_DAYS = [re.compile(form, re.IGNORECASE | re.ASCII) for form in _DAY_FORMS]
# Postgres keeps microseconds, so further digits may only be zeros.
_MINUTES = r":[0-5]\d(?::[0-5]\d(?:\.\d{1,6}0*)?)?"
_ZONE = r" ?(?:Z|UTC|GMT|[-+](?:0\d|1[0-4])(?::?[0-5]\d)?)"
_TIME = (
    rf"(?:T|,? +)(?P<time>(?:0?[1-9]|1[0-2]){_MINUTES} ?[AaPp]\.? ?[Mm]\.?"
    rf"|(?:[01]?\d|2[0-3]){_MINUTES}(?:{_ZONE})?)"
)
_TIME_SHAPE = re.compile(r"(?:T|,? +)99?:99[:9.]*(?: ?[AaPp]\.? ?[Mm]\.?|(?P<zone>.+))?$")
_ISO_SHAPE = re.compile(r"[09]999-99-99([T ]99:[-+:.9Z]*)?")
_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy")


@lru_cache(maxsize=4096)
def date_shape(shape: str) -> ColumnType | None:
    """The type of the values of this shape, if they look like dates or timestamps."""
    time = _TIME_SHAPE.search(shape)
    if _parts(shape[: time.start()] if time else shape) is None:
        return None
    if time is None:
        return ColumnType.DATE
    return ColumnType.TIMESTAMPTZ if time["zone"] else ColumnType.TIMESTAMP


class DateEvidence:
    """The days seen in one column, and the orders under which every one of them exists."""

    def __init__(self) -> None:
        self._days: set[str] = set()
        self._orders = set(_ORDERS)
        self._doubt = ""

    def observe(self, values: pa.StringArray, ignored: Collection[str]) -> None:
        if self._doubt:
            return
        if b":" in bytes_of(values):
            values = pc.replace_substring_regex(values, _TIME + "$", "")
        for day in pc.unique(values).to_pylist():
            if day in self._days or day in ignored:
                continue
            self._days.add(day)
            possible = {order for order in _ORDERS if _iso_day(day, order)}
            self._orders &= possible
            if not self._orders:
                self._doubt = _doubt_about(day, bool(possible))
                return

    def conversion(self, shapes: Collection[str], stated: DateOrder | None) -> Conversion:
        if self._doubt:
            return stays_text(self._doubt)
        types = set(map(date_shape, shapes))
        if ColumnType.TIMESTAMPTZ in types and len(types) > 1:
            return stays_text("only some of its values have a time zone")
        found = ColumnType.TIMESTAMP if len(types) > 1 else types.pop()
        assert found is not None
        if all(map(_ISO_SHAPE.fullmatch, shapes)):
            return Conversion(found)
        order, note = min(self._orders), ""
        unsure = (day for day in self._days if _iso_day(day, "dmy") != _iso_day(day, "mdy"))
        if len(self._orders) > 1 and (example := min(unsure, default=None)):
            if stated is None:
                return stays_text(
                    f"{example} may have the day or the month first; set the portal's date order"
                )
            if self._is_only_early_januaries(stated):
                return stays_text(
                    f"read as {stated}, its dates all fall on 1 to 12 January of several years, "
                    "so they may be months written the other way round"
                )
            order, note = stated, f"was read as {stated}, the portal's date order"
        days = {day: _iso_day(day, order) for day in self._days} | {"": ""}
        respell = _respell_days if found is ColumnType.DATE else _respell_timestamps
        return Conversion(found, partial(respell, days), note)

    def _is_only_early_januaries(self, order: DateOrder) -> bool:
        years, months, days = map(set, zip(*(_iso_day(d, order).split("-") for d in self._days)))  # noqa: B905
        return months == {"01"} and len(years) > 1 and len(days) > 2


def _parts(day: str) -> dict[str, str] | None:
    for form in _DAYS:
        if match := form.fullmatch(day):
            month = match.groupdict().get("month", "0")
            return match.groupdict() if month.isdigit() or month.lower() in _MONTHS else None
    return None


@lru_cache(maxsize=1 << 15)
def _iso_day(day: str, order: DateOrder) -> str:
    """The day as YYYY-MM-DD, or "" if there is no such day."""
    parts = _parts(day)
    if parts is None or len(parts["year"]) < 4:
        return ""
    if "first" in parts:
        pair = parts["first"], parts["second"]
        parts["day"], parts["month"] = pair if order == "dmy" else pair[::-1]
    month = _MONTHS.get(parts["month"].lower()) or int(parts["month"])
    try:
        return date(int(parts["year"]), month, int(parts["day"])).isoformat()
    except ValueError:
        return ""


def _doubt_about(day: str, is_possible: bool) -> str:
    if is_possible:
        return f"{day} has day and month in another order than the dates before it"
    if (parts := _parts(day)) and len(parts["year"]) < 4:
        return f"{day} does not say its century"
    return f"{day} is not a date or time that Postgres can hold"


def _respell_days(days: dict[str, str], values: pa.StringArray) -> pa.StringArray:
    return map_distinct(values, days.__getitem__)


def _respell_timestamps(days: dict[str, str], values: pa.StringArray) -> pa.StringArray:
    day, time = pc.extract_regex(values, f"^(?P<day>.*?)(?:{_TIME})?$").flatten()
    if b"m" in bytes_of(time).lower():
        time = pc.replace_substring_regex(time, r"([AaPp])\.? ?[Mm]\.?$", r"\1M")
    return pc.ascii_rtrim(pc.binary_join_element_wise(_respell_days(days, day), time, " "), " ")
