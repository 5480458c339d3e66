"""Which values are dates or timestamps, and whether a column writes the day or the month first."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from datetime import date, datetime, timedelta
from functools import lru_cache, partial

import pyarrow as pa
import pyarrow.compute as pc

from source_files.tables.arrays import bytes_of, distinct, map_distinct
from source_files.tables.notes import NoteKind
from source_files.tables.table import ColumnType
from source_files.tables.typing.conversion import Conversion, Hint, stays_text

_MONTH_NAMES = (
    "january enero janeiro janvier janv januar gennaio januari",
    "february febrero fevereiro février févr februar febbraio februari",
    "march marzo março mars märz mrz maart mrt",
    "april abril avril aprile",
    "may mayo maio maggio mei",
    "june junio junho juin juni giugno",
    "july julio julho juillet juil juli luglio",
    "august agosto août augustus",
    "september septiembre setiembre setembro sept septembre settembre",
    "october octubre outubro octobre oktober ottobre",
    "november noviembre novembro novembre",
    "december diciembre dezembro décembre dezember dicembre",
)
MONTHS = {
    spelling: number
    for number, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for spelling in (name, name[:3])
    if spelling != "jui"  # June or July
}
_MONTH = r"(?P<month>[a-zçéûä]{3,10})\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY_FORMS = (
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    rf"(?P<year>\d{{4}})[-/ ]{_MONTH}[-/ ](?P<day>\d\d?)",
    r"(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.](?P<year>\d{4}|\d\d)",
    rf"{_WEEKDAY}(?P<day>\d\d?)(?: de |\. |(?:st|nd|rd|th) |[-/ ]?){_MONTH}"
    r"(?: de |, |[-/ ]?)(?P<year>\d{4}|\d\d)",
    rf"{_WEEKDAY}{_MONTH}[-/ ](?P<day>\d\d?)(?:st|nd|rd|th)?,?[-/ ](?P<year>\d{{4}})",
)
_DAYS = [re.compile(form, re.IGNORECASE | re.ASCII) for form in _DAY_FORMS]
# SQL keeps microseconds, so further digits may only be zeros.
_MINUTES = r":[0-5]\d(?::[0-5]\d(?:\.\d{1,6}0*)?)?"
_END_OF_DAY = r"24:00(?::00(?:\.0+)?)?"  # SQL reads it as the next midnight.
_ZONE = r" ?(?:Z|UTC|GMT|[-+](?:0\d|1[0-4])(?::?[0-5]\d)?)"
_TIME = (
    rf"(?:T|,? +)(?P<time>(?:0?[1-9]|1[0-2]){_MINUTES} ?[AaPp]\.? ?[Mm]\.?"
    rf"|(?:(?:[01]?\d|2[0-3]){_MINUTES}|{_END_OF_DAY})(?:{_ZONE})?)"
)
_TIME_SHAPE = re.compile(r"(?:T|,? +)99?:99[:9.]*(?: ?[AaPp]\.? ?[Mm]\.?|(?P<zone>.+))?$")
_ISO_SHAPE = re.compile(r"[09]999-99-99([T ]99:[-+:.9Z]*)?")
_ORDERS = ("dmy", "mdy")
_CENTURY = 2000
_DAY_ZERO = date(1899, 12, 30)
_QUARTERS = 4
_MAX_QUOTED = 5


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
        self._impossible: list[str] = []
        self._out_of_order = ""

    def observe(self, values: pa.StringArray, ignored: Collection[str]) -> None:
        if self._impossible or self._out_of_order:
            return
        if b":" in bytes_of(values):
            values = pc.replace_substring_regex(values, _TIME + "$", "")
        for day in distinct(values):
            if day in self._days or day in ignored:
                continue
            self._days.add(day)
            if not (possible := _orders_of(day)):
                self._impossible.append(day)
            elif possible.isdisjoint(self._orders):
                self._out_of_order = day
            else:
                self._orders &= possible

    @property
    def years(self) -> set[int]:
        """Those that are written in full."""
        return {int(year) for year in map(_year_of, self._days) if len(year) == 4}

    def conversion(
        self, examples: Mapping[str, str], hint: Hint | None, years: Collection[int]
    ) -> Conversion:
        """`examples` has a value of each shape. `years` are those that the file writes in full."""
        if self._impossible:
            return stays_text(NoteKind.NOT_A_DATE, *sorted(self._impossible)[:_MAX_QUOTED])
        if self._out_of_order:
            return stays_text(NoteKind.MIXED_ORDERS, self._out_of_order)
        types = {date_shape(shape): value for shape, value in examples.items()}
        if ColumnType.TIMESTAMPTZ in types and len(types) > 1:
            return stays_text(NoteKind.MIXED_ZONES, *types.values())
        found = ColumnType.TIMESTAMP if len(types) > 1 else next(iter(types))
        assert found is not None
        if all(map(_ISO_SHAPE.fullmatch, examples)):
            return Conversion(found)
        return self._respelled(found, hint, years)

    def _respelled(
        self, found: ColumnType, hint: Hint | None, years: Collection[int]
    ) -> Conversion:
        order, notes = min(self._orders), []
        notation = order if len(self._orders) == 1 else ""
        unsure = [day for day in self._days if _iso_day(day, "dmy") != _iso_day(day, "mdy")]
        if short := sorted(day for day in self._days if len(_year_of(day)) == 2):
            if not all(_is_near(_CENTURY + int(_year_of(day)), years) for day in short):
                shown = hint.notation if hint and not notation else order
                pattern = _pattern(short[-1], shown, found)
                return stays_text(NoteKind.NO_CENTURY, short[-1], date_format=pattern)
            notes.append(NoteKind.READ_AS.of("of this century", "the file's other years"))
        if unsure and not notation:
            monthly = next((o for o in _ORDERS if self._are_firsts_of_months(o)), None)
            if monthly and hint and hint.notation != monthly:
                return stays_text(NoteKind.MAY_BE_MONTHS, max(unsure), hint.notation)
            if monthly and not hint:
                hint = Hint(monthly, "its dates being firsts of months")
            if not hint:
                return stays_text(NoteKind.ORDER_IN_DOUBT, min(unsure))
            order, notation = hint.notation, hint.notation if hint.source else ""
            notes.append(NoteKind.READ_AS.of(order, hint.source or "the stated date order"))
        days = {day: _iso_day(day, order) for day in self._days} | {"": ""}
        respell = _respell_days if found is ColumnType.DATE else _respell_timestamps
        return Conversion(found, (partial(respell, days),), tuple(notes), notation)

    def _are_firsts_of_months(self, order: str) -> bool:
        """Whether they are 1/1, 1/2, 1/3 for years on end: hardly the first days of January."""
        days = [_iso_day(day, order) for day in self._days]
        years = Counter(day[:4] for day in days)
        is_series = len(years) > 1 and max(years.values()) >= _QUARTERS
        return is_series and all(day.endswith("-01") for day in days)


def by_pattern(pattern: str, values: pa.StringArray) -> pa.StringArray:
    """The values that fit a `strptime` pattern in ISO's spelling, and the others as they are."""
    has_time = bool(re.search("%[HIX]", pattern))

    def respelled(value: str) -> str:
        start_of_day, days = re.subn(r"(?<=[ T])24(?=:00(:00)?$)", "00", value)
        try:
            moment = datetime.strptime(start_of_day, pattern) + timedelta(days)
        except (ValueError, OverflowError):
            return value
        if value.isdigit() and moment.strftime(pattern) != value:
            return value  # `strptime` would take 202411 for %Y%m%d
        return moment.isoformat(" ") if has_time else moment.date().isoformat()

    return map_distinct(values, respelled)


def is_day_number(value: str) -> bool:
    """Whether it is a date of 1954 to 2064 as spreadsheets store it."""
    return len(value) == 5 and value.isdecimal() and 20_000 <= int(value) < 60_000


def from_day_numbers(values: pa.StringArray) -> pa.StringArray:
    def respelled(value: str) -> str:
        return str(_DAY_ZERO + timedelta(int(value))) if is_day_number(value) else value

    return map_distinct(values, respelled)


def _is_near(year: int, years: Collection[int]) -> bool:
    return any(year + distance in years for distance in range(-2, 3))


def _year_of(day: str) -> str:
    parts = _parts(day)
    return parts["year"] if parts else ""


def _pattern(day: str, order: str, found: ColumnType) -> str:
    """The `strptime` pattern of a day whose year has two digits."""
    has_month_name = any(map(str.isalpha, day))
    in_digits = ["%d", "%m"] if order == "dmy" else ["%m", "%d"]
    fields = iter(["%d", "%b"] if has_month_name else in_digits)
    pattern = re.sub(r"\d+|[^\W\d]+", lambda _: next(fields, "%y"), day)
    return pattern if found is ColumnType.DATE else f"{pattern} %H:%M"


@lru_cache(maxsize=1 << 15)
def _parts(day: str) -> dict[str, str] | None:
    for form in _DAYS:
        if match := form.fullmatch(day):
            month = match.groupdict().get("month", "0")
            return match.groupdict() if month.isdigit() or month.lower() in MONTHS else None
    return None


@lru_cache(maxsize=1 << 15)
def _orders_of(day: str) -> frozenset[str]:
    """Those under which the day exists."""
    return frozenset(order for order in _ORDERS if _iso_day(day, order))


@lru_cache(maxsize=1 << 15)
def _iso_day(day: str, order: str) -> str:
    """The day as YYYY-MM-DD, or "" if there is no such day."""
    if (parts := _parts(day)) is None:
        return ""
    if "first" in parts:
        day_is, month_is = ("first", "second") if order == "dmy" else ("second", "first")
        parts = parts | {"day": parts[day_is], "month": parts[month_is]}
    year = int(parts["year"]) + (_CENTURY if len(parts["year"]) == 2 else 0)
    month = MONTHS.get(parts["month"].lower()) or int(parts["month"])
    try:
        return date(year, month, int(parts["day"])).isoformat()
    except ValueError:
        return ""


def _respell_days(days: dict[str, str], values: pa.StringArray) -> pa.StringArray:
    return map_distinct(values, days.__getitem__)


def _respell_timestamps(days: dict[str, str], values: pa.StringArray) -> pa.StringArray:
    day, time = pc.extract_regex(values, f"^(?P<day>.*?)(?:{_TIME})?$").flatten()
    if b"m" in bytes_of(time).lower():
        time = pc.replace_substring_regex(time, r"([AaPp])\.? ?[Mm]\.?$", r"\1M")
    return pc.ascii_rtrim(pc.binary_join_element_wise(_respell_days(days, day), time, " "), " ")
