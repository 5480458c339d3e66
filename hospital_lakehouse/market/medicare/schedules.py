"""Read a fee schedule: CMS's Addendum B, Table 5 or lab fees, or a user's codes and amounts."""

import re
from collections.abc import Callable, Hashable
from decimal import Decimal

from hospital_lakehouse.market.reference.found import Found
from hospital_lakehouse.market.reference.kinds import Contents, Row
from hospital_lakehouse.market.services.common import usual_setting

MAX_AMOUNT = Decimal(10**9)

# Each column's names, as the reader spells them, in order of preference.
_CODE = (r"hcpcs(_code)?", r"(ms_)?drg(_code)?", r"(billing_|procedure_)?code", r"(cpt|hcpcs).*")
_AMOUNT = (
    r"payment_rate",
    r"(medicare_|benchmark_)?(amount|rate|payment|price|fee)(_usd)?",
    r"medicare|benchmark|allowed(_amount)?|payment_amount",
)
_WEIGHT = (r"weights?_.*cap_applied", r"(relative_)?weights?")
_CODE_TYPE = r"(billing_)?code_(type|set)"
_STATUS = r"si|status_indicator"
_MODIFIER = r"mod(ifier)?"

# Addendum B's status indicators for drugs, devices, blood and brachytherapy sources.
_PAID_PER_UNIT = {"G", "H", "H1", "K", "K1", "R", "S1", "U"}


def is_addendum_b(found: Found) -> bool:
    # Addendum C and others in the same zip repeat some codes under the same headings.
    title = f"{found.table.part} {found.title}".lower()
    letters = re.findall(r"addendum[\W_]*(?:a and )?([a-z]{1,2})(?![a-z])", title)
    has_columns = found.column(*_CODE) and found.column(_STATUS) and found.column("payment_rate")
    return bool(has_columns) and (not letters or "b" in letters)


def is_table_5(found: Found) -> bool:
    return bool(found.column(*_CODE) and found.column(*_WEIGHT) and not found.column(*_AMOUNT))


def is_lab_schedule(found: Found) -> bool:
    return all(found.column(name) for name in ("year", "hcpcs", "mod", r"rate(_?\d{4})?"))


def is_own_table(found: Found) -> bool:
    return bool(found.column(*_CODE) and found.column(*_AMOUNT))


def read_addendum_b(found: Found) -> Contents:
    status, apc = found.column(_STATUS), found.column("apc")

    def details(row: dict[str, str]) -> Row:
        return {
            "per_unit": row[status].upper() in _PAID_PER_UNIT,
            "status": row[status].upper() or None,
            "apc": int(row[apc]) if re.fullmatch(r"[0-9]{1,4}", row[apc]) else None,
        }

    return Contents(_read(found, found.column(*_AMOUNT), "amount", details).rows)


def read_table_5(found: Found) -> Contents:
    drg_type, mdc = found.column("(drg_)?type"), found.column("mdc")

    def details(row: dict[str, str]) -> Row:
        category = row[mdc].upper().zfill(2) if row[mdc] else None
        return {"drg_type": row[drg_type].upper() or None, "mdc": category}

    return Contents(_read(found, found.column(*_WEIGHT), "weight", details).rows)


def read_lab_schedule(found: Found) -> Contents:
    return Contents(_read(found, found.column(r"rate(_?\d{4})?"), "amount").rows)


def read_own_table(found: Found) -> Contents:
    """Whatever is not used is named, since the user meant something by it."""
    amount = found.column(*_AMOUNT)
    rows, warnings, _ = _read(found, amount, "amount")
    used = {amount, found.column(*_CODE), found.column(_CODE_TYPE), found.column(_MODIFIER)}
    columns = [c for c in found.table.columns if c.name not in {*used, "setting", "year"}]
    names = ", ".join(repr(column.header or column.name) for column in columns)
    lines = [f"line {row.line} {row.reason}, and was not used." for row in found.table.set_aside]
    unused_columns = [f"these columns were not used: {names}."] if columns else []
    return Contents(rows, [*unused_columns, *lines, *warnings])


def _read(
    found: Found, column: str, field: str, details: Callable[[dict[str, str]], Row] = lambda _: {}
) -> Contents:
    """One row for each code and setting, with the number in `column` as its `field`."""
    found = found.with_numbers(column)
    code, code_type, modifier = (
        found.column(*_CODE),
        found.column(_CODE_TYPE),
        found.column(_MODIFIER),
    )
    rows: dict[Hashable, Row] = {}
    left_out: dict[str, list[str]] = {"have no amount": [], "have a modifier": []}
    for row in found.rows():
        value = Decimal(row[column] or 0)
        if not value or row[modifier]:  # Medicare pays for many codes only along with another.
            cause = "have a modifier" if value else "have no amount"
            left_out[cause].append(f"{row[code] or '(no code)'} {row[modifier]}".strip())
            continue
        if not 0 < value < MAX_AMOUNT:
            raise found.refusal(f"{row[column]} is no amount for {row[code]!r}")
        key = _code_key(found, row[code], row[code_type] or code)
        for setting in _settings(found, key, row.get("setting", "")):
            rate = {"code_key": key, "setting": setting, field: round(value, 4), "per_unit": False}
            earlier = rows.setdefault((key, setting), rate | details(row))[field]
            if earlier != rate[field]:
                raise found.refusal(
                    f"{key} has two amounts, {earlier:,.2f} and {value:,.2f}. "
                    "Keep one row for each code and setting"
                )
    warnings = [
        f"these rows {cause}, and were not used: {', '.join(codes)}."
        for cause, codes in left_out.items()
        if codes
    ]
    return Contents(rows, warnings)


def _code_key(found: Found, stated: str, code_set: str) -> str:
    """As comparisons key a hospital's codes. `code_set` is a stated type, or the column's name."""
    code, code_set = stated.upper().removesuffix(".0"), code_set.upper().replace("_", "-")
    if re.fullmatch(r"\d{1,5}", code) and re.search("CPT|HCPCS", code_set):
        code = code.zfill(5)  # A spreadsheet drops the zeros of 00100.
    if re.fullmatch(r"\w\d{3}\w", code) and "DRG" not in code_set:
        return f"{'CPT' if code[0].isdigit() else 'HCPCS'}:{code}"
    if re.fullmatch(r"\d{1,3}", code) and re.fullmatch(r"(MS-?)?DRG(-CODE)?|.*CODE", code_set):
        return f"MS-DRG:{code.zfill(3)}"
    raise found.refusal(f"{stated!r} is not a CPT, HCPCS or MS-DRG code")


def _settings(found: Found, key: str, stated: str) -> list[str]:
    match stated.casefold():
        case "":
            return [usual_setting(key)]
        case "both":
            return ["inpatient", "outpatient"]
        case "inpatient" | "outpatient" as setting:
            return [setting]
    raise found.refusal(f"{stated!r} is not inpatient, outpatient or both")
