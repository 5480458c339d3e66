"""Find a fee schedule in a file: CMS's Addendum B or Table 5, or any codes and amounts."""

import re
from decimal import Decimal
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.market.medicare.rates import INPATIENT_SCHEDULE, OUTPATIENT_SCHEDULE
from hospital_lakehouse.market.services.common import usual_setting
from source_files.tables.options import ReadOptions
from source_files.tables.read import read_tables
from source_files.tables.table import ColumnType, Reason, SourceTable
from source_files.unpack import SourceFile

OWN_SCHEDULE = "own"
MAX_AMOUNT = Decimal(10**9)

# Each column's names, as the reader spells them, in order of preference.
_CODE = (r"hcpcs(_code)?", r"(ms_)?drg(_code)?", r"(billing_|procedure_)?code", r"(cpt|hcpcs).*")
_AMOUNT = (
    r"payment_rate",
    r"(medicare_|benchmark_)?(amount|rate|payment|price|fee)(_usd)?",
    r"medicare|benchmark|allowed(_amount)?|payment_amount",
)
_WEIGHT = (r"weights?_.*cap_applied", r"(relative_)?weights?")
_CODE_TYPE = (r"(billing_)?code_(type|set)",)
_STATUS = (r"si|status_indicator",)

# Addendum B's status indicators for drugs, devices, blood and brachytherapy sources.
_PAID_PER_UNIT = {"G", "H", "H1", "K", "K1", "R", "S1", "U"}
_CMS_TITLE = re.compile(r"addendum[\W_]*b(?![a-z])|table[\W_]*5(?!\d)", re.IGNORECASE)
_CMS_YEAR = re.compile(r"(?<![a-z])[cf]y[\W_]*(20\d\d)(?!\d)", re.IGNORECASE)
_ANY_YEAR = re.compile(r"(?<!\d)(20\d\d)(?!\d)")


class Rate(NamedTuple):
    amount: Decimal
    per_unit: bool


class Schedule(msgspec.Struct, frozen=True):
    name: str
    year: int | None
    part: str
    rates: dict[tuple[str, str], Rate]
    """By code key and setting."""
    base_rate: Decimal | None


def read_schedule(
    file: SourceFile, options: ReadOptions, base_rate: Decimal | None, part: str | None = None
) -> Schedule:
    """CMS's zips hold a table as text and as XLSX, and at times other tables too."""
    # Unless the file shows otherwise, 1.929 is a weight and $1,929 an amount.
    options = replace(options, decimal_char=".", missing_values=(".", "-", "N/A"))
    tables = [t for t in read_tables(file, options) if part is None or part in t.part]
    candidates = [table for table in tables if _is_schedule(table)]
    if not candidates:
        found = ", ".join(column.header for table in tables[:1] for column in table.columns)
        raise HospitalError(
            f"{file.name}: holds no table of codes and amounts. Give OPPS Addendum B, IPPS "
            f"Table 5, or a table with the columns code and amount. Its columns: {found or 'none'}."
        )
    titled = [table for table in candidates if _CMS_TITLE.search(_title(table))]
    first, *others = (_schedule(file, table, base_rate) for table in titled or candidates)
    for other in others:
        if not _agree(first, other):
            raise HospitalError(
                f"{file.name}: {first.part!r} and {other.part!r} give different rates. "
                "Choose one with --part."
            )
    return first


def _is_schedule(table: SourceTable) -> bool:
    has_amounts = _column(table, _AMOUNT) or _column(table, _WEIGHT)
    return bool(_column(table, _CODE) and has_amounts)


def _schedule(file: SourceFile, table: SourceTable, base_rate: Decimal | None) -> Schedule:
    where = f"{file.name}: {table.part}" if table.part else file.name
    if damaged := next((row for row in table.set_aside if row.kind.is_damage), None):
        raise HospitalError(f"{where}, line {damaged.line}: the row {damaged.reason}.")
    code, status = _column(table, _CODE), _column(table, _STATUS)
    amount = _column(table, _AMOUNT)
    has_weights = not amount
    if has_weights and base_rate is None:
        raise HospitalError(
            f"{where}: has weights, not dollars. Give the year's operating and capital rates, "
            "added up, as --base-rate. CMS states them in IPPS Tables 1A and 1D."
        )
    if base_rate is not None and not has_weights:
        raise HospitalError(f"{where}: has dollars already, so it takes no --base-rate.")
    amount = amount or _column(table, _WEIGHT)
    _require_numbers(where, table, amount)

    rates: dict[tuple[str, str], Rate] = {}
    code_type = _column(table, _CODE_TYPE)
    for row in table.records():
        dollars = Decimal(row[amount] or 0) * (base_rate or 1)
        if not dollars:  # Medicare pays for it with another service, or not at all.
            continue
        if not 0 < dollars < MAX_AMOUNT:
            raise HospitalError(f"{where}: {row[amount]} is no amount for {row[code]!r}.")
        key = _code_key(where, row[code], row.get(code_type) or code)
        rate = Rate(round(dollars, 4), row.get(status, "") in _PAID_PER_UNIT)
        for setting in _settings(where, key, row.get("setting", "")):
            if rates.setdefault((key, setting), rate) != rate:
                raise HospitalError(
                    f"{where}: {key} has two amounts, {rates[key, setting].amount:,.2f} and "
                    f"{dollars:,.2f}. Keep one row for each code and setting."
                )
    if not rates:
        raise HospitalError(f"{where}: no code in it has an amount.")

    if has_weights:
        name = INPATIENT_SCHEDULE
    else:
        name = OUTPATIENT_SCHEDULE if status and amount == "payment_rate" else OWN_SCHEDULE
    return Schedule(name, _year(file, table), table.part, rates, base_rate)


def _require_numbers(where: str, table: SourceTable, name: str) -> None:
    column = next(column for column in table.columns if column.name == name)
    if table.row_count and column.type not in (ColumnType.NUMERIC, ColumnType.BIGINT):
        values = (row[name] for row in table.records())
        odd = next((text for text in values if not re.fullmatch(r"[\d.,$ ]*", text)), None)
        cause = f"{odd!r} is not a number" if odd else "it does not hold plain numbers"
        raise HospitalError(f"{where}: in column {column.header!r}, {cause}.")


def _code_key(where: str, stated: str, code_set: str) -> str:
    """As comparisons key a hospital's codes. `code_set` is a stated type, or the column's name."""
    code, code_set = stated.upper().removesuffix(".0"), code_set.upper().replace("_", "-")
    if re.fullmatch(r"\d{1,5}", code) and re.search("CPT|HCPCS", code_set):
        code = code.zfill(5)  # A spreadsheet drops the zeros of 00100.
    if re.fullmatch(r"\w\d{3}\w", code) and "DRG" not in code_set:
        return f"{'CPT' if code[0].isdigit() else 'HCPCS'}:{code}"
    if re.fullmatch(r"\d{1,3}", code) and re.fullmatch(r"(MS-?)?DRG(-CODE)?|.*CODE", code_set):
        return f"MS-DRG:{code.zfill(3)}"
    raise HospitalError(f"{where}: {stated!r} is not a CPT, HCPCS or MS-DRG code.")


def _settings(where: str, key: str, stated: str) -> list[str]:
    match stated.casefold():
        case "":
            return [usual_setting(key)]
        case "both":
            return ["inpatient", "outpatient"]
        case "inpatient" | "outpatient" as setting:
            return [setting]
    raise HospitalError(f"{where}: {stated!r} is not inpatient, outpatient or both.")


def _year(file: SourceFile, table: SourceTable) -> int | None:
    """The first place that names one year. A bare year in a title may be its copyright's."""
    headers = " ".join(column.header for column in table.columns)
    places = [
        _CMS_YEAR.findall(_title(table)),
        _CMS_YEAR.findall(headers),
        [row["year"] for row in table.records() if _ANY_YEAR.fullmatch(row.get("year", ""))],
        _ANY_YEAR.findall(table.part),
        _ANY_YEAR.findall(file.name.rpartition("/")[2]),
    ]
    return next((int(years[0]) for years in places if len(set(years)) == 1), None)


def _agree(one: Schedule, other: Schedule) -> bool:
    """To the cent: a sheet may keep digits that its text rounds away."""
    return one.rates.keys() == other.rates.keys() and all(
        abs(rate.amount - other.rates[key].amount) <= Decimal("0.01")
        for key, rate in one.rates.items()
    )


def _title(table: SourceTable) -> str:
    titles = [row for row in table.set_aside if row.kind is Reason.TITLE]
    return " ".join([table.part, *(titles[0].cells if titles else [])])


def _column(table: SourceTable, patterns: tuple[str, ...]) -> str:
    names = [column.name for column in table.columns]
    return next((name for p in patterns for name in names if re.fullmatch(p, name)), "")
