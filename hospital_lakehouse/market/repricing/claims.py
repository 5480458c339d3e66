"""Read a user's claims. No message or result shows a claim's id, or a column that is not used."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
from duckdb import DuckDBPyConnection

from catalog_layout.errors import counted
from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.market.answers.user_tables import (
    CODE_HEADINGS,
    Layout,
    UserTable,
    read_user_tables,
)

_CLAIM = "(medical)?(claim|clm)"
_ID = "(id|num|nbr|number|no|key)"
_ALLOWED = "(net|plan)?(allowed|allow|allowable|alwd|allw|eligible)(charges?|cost|spend)?"
_COUNTED = "(claims?|cases?|visits?|services?|admissions?|admits|stays?|procedures?)"
CLAIMS = Layout(
    "claims",
    {
        **CODE_HEADINGS,
        "claim": [f"{_CLAIM}(control)?{_ID}?", f"(encounter|visit){_ID}", "[idt]cn"],
        "count": [
            "(allowed|paid|billed|service|svc|line)?(units?|quantity|qty)(count|cnt|service)?",
            f"(num|number|no)?{_COUNTED}(count|cnt)?",
            "count|cnt|volume|frequency|utilization|n",
        ],
        "allowed": [f"({_CLAIM})?line{_ALLOWED}", f"{_ALLOWED}(line)?", f"{_CLAIM}{_ALLOWED}"],
        "average": [f"(average|avg|mean|unit){_ALLOWED}(per.*)?", f"{_ALLOWED}per.*"],
        "plan_paid": [
            f"({_CLAIM})?(line|net|plan|employer|insurance|insurer|payer)*(paid|pd|pay|payments?)(byplan)?"
        ],
        "spend": ["spend|spending|cost|amount"],
        "hospital": [
            "(hospital|facility)(name)?",
            "(billing|servicing|rendering|service)?(provider|prov|facility)(name)?",
        ],
        "insurer": ["(insurer|payer|payor|carrier|insurance|insurancecompany|healthplan)(name)?"],
        "claim_type": [
            f"({_CLAIM}|bill|billing|form|claimform)(type|class|form|category)(code|cd|desc|description)?",
            "(facility|fac|institutional|inst|professional|prof|or){2,}(ind|indicator|flag)?",
            "(provider|service)(type|category)",
        ],
        "setting": ["(care|service)?setting", "ipop", "inpatientoutpatient", "patient(type|class)"],
        "place": ["(placeservice|pos)(code|cd)?"],
        "revenue_code": ["(revenue|rev)(code|cd)", "rev|rc"],
        "modifier": ["(cpt|hcpcs|procedure|proc)?(modifiers?|mod)(code|cd)?1?"],
    },
    max_bytes=2 << 30,
    max_rows=5_000_000,
)  # fmt: skip
# The first of these that the file has is what the claims cost.
_AMOUNTS = ("allowed", "average", "plan_paid", "spend")


class Claims(NamedTuple):
    columns: dict[str, str]
    """The heading of each field that is used."""
    warnings: list[str]

    @property
    def has_amounts(self) -> bool:
        return not self.columns.keys().isdisjoint(_AMOUNTS)


def load_claims(db: DuckDBPyConnection, given: Any) -> Claims:
    """Fill the table `claim_line` from a file or a frame."""
    (table, *later), others = read_user_tables(given, CLAIMS)
    if later:
        sheets = ", ".join(repr(each.source.part) for each in (table, *later))
        raise HospitalError(f"{table.name}: has claims in {sheets}. Put them in one table.")
    amount = next((field for field in _AMOUNTS if field in table.columns), None)
    columns = {f: c for f, c in table.columns.items() if f == amount or f not in _AMOUNTS}
    table = UserTable(table.name, table.source, columns)
    table.require_numbers("count")
    table.require_numbers(amount)

    fields = list(CLAIMS.headings)
    schema = pa.schema(dict.fromkeys(fields, pa.string()))
    db.register("stated_line", pa.RecordBatchReader.from_batches(schema, table.batches(fields)))
    db.execute(Path(__file__).with_suffix(".sql").read_text("utf-8"))
    if db.sql("FROM amounts_repeat").fetchall() == [(True,)] and amount:
        raise HospitalError(
            f"{table.name}: {columns[amount].header!r} is the same on every line of a claim, so it "
            "is the claim's total. Give each line's own amount, or the total on one line only."
        )
    headings = {field: column.header for field, column in columns.items()}
    warnings = [*_warnings(headings), *table.not_used(others)]
    [(blank,)] = db.sql("SELECT count(*) FROM claim_line WHERE lacks_amount").fetchall()
    if amount and blank:
        warnings.append(
            f"{headings[amount]!r} is blank, and counts as $0, on {counted(blank, 'line')}."
        )
    return Claims(headings, warnings)


def _warnings(headings: dict[str, str]) -> Iterator[str]:
    if paid := headings.get("plan_paid"):
        yield (
            f"The claims give only what the plan paid ({paid!r}), which omits the member's share. "
            "Hospitals' prices include that share, so the savings are understated. Add an allowed "
            "amount if you can."
        )
    if spend := headings.get("spend"):
        yield f"{spend!r} is taken to be the allowed amount, which includes the member's share."
    if headings.keys().isdisjoint(_AMOUNTS):
        yield "The claims have no column headed Allowed Amount, so there are no savings to show."
