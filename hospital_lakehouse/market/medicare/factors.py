"""Read what turns an MS-DRG's weight into dollars: IPPS Tables 1A to 1E, and the Impact File."""

import re
from collections import defaultdict
from collections.abc import Hashable
from decimal import Decimal
from itertools import islice

from hospital_lakehouse.market.directory.ccns import as_ccn
from hospital_lakehouse.market.reference.found import Found
from hospital_lakehouse.market.reference.kinds import Contents, Row

_TABLE_TITLE = re.compile(r"table\s*(1[a-e])\b(?!\s*(-|to|through)\s*1)", re.IGNORECASE)
# Dollars and cents, as text in either notation or as a workbook's number.
_DOLLARS = re.compile(r"\$?\s*(\d{1,3}(?:[,. ]?\d{3})?)(?:[.,](\d{1,2})|\.(\d{4,}))?\s*\$?")

# Each stored column, its heading, and what a blank cell means.
_FACTORS = {
    "wage_index": (r"(fy_?\d+_)?wage_index", None),
    "cost_of_living": (r"cost_of_living_adjustment|cola", 1.0),
    "operating_teaching": (r"tchop", 0.0),
    "operating_dsh": (r"dshopp", 0.0),
    "capital_teaching": (r"tchcp", 0.0),
    "capital_dsh": (r"dshcpp", 0.0),
    "capital_geographic": (r"gaf", None),
    "uncompensated_care": (r"ucp_(\w+_)?per_claim_amount", 0.0),
}
_PROVIDER = r"provider_(number|id)|ccn"


def is_tables_1(found: Found) -> bool:
    table = found.table
    cells = [column.header for column in table.columns]
    cells += (cell for row in islice(table.set_aside, 10) for cell in row.cells)
    cells += (cell for row in islice(table.records(), 10) for cell in row.values())
    return any(re.search(r"table\s*1a\b.*standardized", cell, re.I | re.DOTALL) for cell in cells)


def read_tables_1(found: Found) -> Contents:
    """Five small tables, one under the other. The first amounts of each are the full update's."""
    amounts: defaultdict[str, list[Decimal]] = defaultdict(list)
    table = ""
    grid = found.reread(header_rows=(), keep_all_rows=True, side_by_side=False)
    for cell in (cell for row in grid.rows() for cell in row.values()):
        if title := _TABLE_TITLE.match(cell):
            table = title[1].upper()
        elif dollars := _DOLLARS.fullmatch(cell):
            whole = re.sub(r"\D", "", dollars[1])
            amounts[table].append(round(Decimal(f"{whole}.{dollars[2] or dollars[3] or 0}"), 2))
    high, low, capital = amounts["1A"][:2], amounts["1B"][:2], amounts["1D"][:1]
    if len(high + low + capital) < 5:
        raise found.refusal("lacks the amounts of Table 1A, 1B or 1D")
    # The two tables divide the same amount in different shares, which catches a misread cell.
    if abs(high[0] + high[1] - low[0] - low[1]) > 1:
        raise found.refusal(f"Table 1A adds up to {sum(high):,}, but Table 1B to {sum(low):,}")
    if high[0] < high[1]:
        raise found.refusal("Table 1A does not start with its labor amount, which is the larger")
    names = ("labor_1a", "nonlabor_1a", "labor_1b", "nonlabor_1b", "capital")
    return Contents({"national": dict(zip(names, high + low + capital, strict=True))})


def is_impact_file(found: Found) -> bool:
    return bool(found.column(_PROVIDER) and found.column("tchop"))


def read_impact_file(found: Found) -> Contents:
    columns = {field: found.column(heading) for field, (heading, _) in _FACTORS.items()}
    if absent := [field.replace("_", " ") for field, column in columns.items() if not column]:
        raise found.refusal(f"is an Impact File, but has no column for {', '.join(absent)}")
    provider = found.column(_PROVIDER)
    rows: dict[Hashable, Row] = {}
    left_out = []
    for row in found.with_numbers(*columns.values()).rows():
        factors = {
            field: float(row[column]) if row[column] else _FACTORS[field][1]
            for field, column in columns.items()
        }
        ccn = as_ccn(row[provider])
        if not (ccn and factors["wage_index"] and factors["capital_geographic"]):
            left_out.append(row[provider][:40] or "(no number)")
        elif rows.setdefault(ccn, {"ccn": ccn, **factors}) != {"ccn": ccn, **factors}:
            raise found.refusal(f"{ccn} has two rows, which differ")
    warning = f"these rows lack a CCN, wage index or GAF, and were not used: {', '.join(left_out)}."
    return Contents(rows, [warning] if left_out else [])
