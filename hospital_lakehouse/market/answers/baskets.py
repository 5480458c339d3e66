"""Read a user's basket: a table of codes, each with an optional weight, setting and name."""

import math
from collections.abc import Iterator
from pathlib import Path

from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.market.answers import search
from hospital_lakehouse.market.answers.scope import SETTINGS, ScopedMarket
from hospital_lakehouse.market.services.basket import Basket, BasketItem
from hospital_lakehouse.market.services.common import service_names, usual_setting
from source_files.tables.options import ReadOptions
from source_files.tables.read import read_tables
from source_files.unpack import SourceFile

MAX_SERVICES = 10_000

_NAMES = {
    "code": ("code", "code_key", "codes", "billing_code", "cpt", "hcpcs", "ms_drg", "drg"),
    "code_type": ("code_type", "type", "code_set"),
    "weight": ("weight", "weights", "volume"),
    "setting": ("setting",),
    "name": ("name", "description", "service"),
}


def read_basket(market: ScopedMarket, path: Path) -> Basket:
    rows = list(_rows(path, market.workspace.scratch))
    if not 0 < len(rows) <= MAX_SERVICES:
        raise HospitalError(f"{path}: has {len(rows):,} codes. Give 1 to {MAX_SERVICES:,}.")
    typed = [":".join(filter(None, (row["code_type"], row["code"]))) for row in rows]
    possible = search.shared_keys(market.workspace, typed)
    priced = search.priced_keys(market, [key for keys in possible.values() for key in keys])
    places = {key: place for place, key in enumerate(priced)}
    names = service_names()
    items: dict[tuple[str, str], BasketItem] = {}
    for text, row in zip(typed, rows, strict=True):
        if not (possible[text] and search.is_code(text)):
            raise HospitalError(f"{path}: {text!r} is not a code that hospitals share.")
        # A bare number is the code that most hospitals have. One that none has adds nothing.
        key = min(possible[text], key=lambda key: places.get(key, len(places)))
        setting = row["setting"].casefold() or market.scope.setting or usual_setting(key)
        if setting not in SETTINGS:
            raise HospitalError(f"{path}: {row['setting']!r} is not inpatient or outpatient.")
        name = row["name"] or names.get(key)
        item = BasketItem(key if key in places else text, setting, _weight(path, row), name)
        if items.setdefault(item[:2], item) is not item:
            raise HospitalError(
                f"{path}: lists {key} twice. Keep one row for each code and setting."
            )
    return Basket(f"services of {path.name}", [item for item in items.values() if item.weight])


def _rows(path: Path, scratch: Path) -> Iterator[dict[str, str]]:
    options = ReadOptions(scratch=scratch, field_types=dict.fromkeys(_NAMES["code"], "string"))
    for table in read_tables(SourceFile(path), options):
        names = [column.name for column in table.columns]
        found = {field: next((n for n in _NAMES[field] if n in names), "") for field in _NAMES}
        if not found["code"]:
            headers = ", ".join(column.header for column in table.columns)
            raise HospitalError(f"{path}: has no column named code. Its columns: {headers}.")
        if damaged := next((row for row in table.set_aside if row.kind.is_damage), None):
            raise HospitalError(f"{path}, line {damaged.line}: the row {damaged.reason}.")
        for cells in table.records():
            row = {field: (cells.get(name) or "").strip() for field, name in found.items()}
            yield row if found["weight"] else row | {"weight": "1"}
        return  # A workbook's first sheet is the basket.


def _weight(path: Path, row: dict[str, str]) -> float:
    try:
        weight = float(row["weight"])
    except ValueError:
        weight = math.nan
    if not 0 <= weight < math.inf:
        raise HospitalError(
            f"{path}: the weight of {row['code']}, {row['weight']!r}, is no number from 0 up."
        )
    return weight
