"""Reprice claims: read them, ask the market for the prices of their codes, and add those up."""

from pathlib import Path
from typing import Any, Literal

import duckdb
import msgspec
import pyarrow as pa

from catalog_layout.engine import connect
from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.market.answers.scope import ScopedMarket
from hospital_lakehouse.market.answers.study import unit_prices
from hospital_lakehouse.market.repricing.claims import load_claims
from hospital_lakehouse.market.services.common import service_names, usual_setting
from hospital_lakehouse.market.tables.workspace import ResultRow

# The lines that are compared keep this share of what the best-covered hospital prices.
SHARE_KEPT = 0.6

Basis = Literal["paid", "contract"]


class Repricing(msgspec.Struct, frozen=True):
    rows: list[ResultRow]
    """One for each hospital, or each insurer at a hospital, the lowest cost first."""
    columns: dict[str, str]
    """The headings that were used, by what they were taken for."""
    lines: int
    allowed: Any
    """Of all lines, or None if the claims have no amounts."""
    left_out: list[ResultRow]
    """Lines that no hospital could price, by reason."""
    unpriced: list[ResultRow]
    """The other lines that are not compared, by code, with who lacks a price."""
    by_origin: list[ResultRow]
    """The compared lines by the claims' own hospital, if they name one."""
    warnings: list[str]


def reprice(
    market: ScopedMarket, given: Any, by_payer: bool = False, basis: Basis | None = None
) -> Repricing:
    """`given` is a file or a frame. Only its distinct codes reach the market."""
    # With no scratch folder, DuckDB can write nothing of the claims to disk.
    with connect(None, market.workspace.lake.memory_limit) as db:
        try:
            claims = load_claims(db, given)
            _load_prices(db, market, by_payer, basis)
            db.execute(f"SET VARIABLE has_amounts = {claims.has_amounts}")
            db.execute(f"SET VARIABLE share_kept = {SHARE_KEPT}")
            db.execute(Path(__file__).with_suffix(".sql").read_text("utf-8"))
        except duckdb.OutOfMemoryException:
            raise HospitalError(
                "These claims need more memory than memory_limit allows, and claims are never "
                "written to disk. Raise memory_limit, or choose fewer hospitals."
            ) from None
        rows = _records(db, "FROM total")
        offers = {row.pop("offer_id"): row for row in rows}
        unpriced, names = _records(db, "FROM unpriced"), service_names()
        for row in unpriced:
            lacking = (offers[offer_id] for offer_id in row["lacking"] or ())
            row["lacking"] = [
                " / ".join(filter(None, (o["display_name"], o["payer"]))) for o in lacking
            ]
            row["name"] = names.get(row["code_key"])
        [(lines, allowed)] = db.sql("SELECT count(*), sum(allowed) FROM claim_line").fetchall()
        by_origin = "SELECT *, allowed - lowest_cost AS savings FROM by_origin"
        return Repricing(
            rows,
            claims.columns,
            lines,
            allowed if claims.has_amounts else None,
            _records(db, "FROM left_out"),
            unpriced,
            _records(db, by_origin) if "hospital" in claims.columns else [],
            claims.warnings,
        )


def _load_prices(
    db: duckdb.DuckDBPyConnection, market: ScopedMarket, by_payer: bool, basis: Basis | None
) -> None:
    """Fill `price`, `offer`, and `insurer_meant` with the payers that each insurer's name means."""
    codes = db.sql(
        "SELECT DISTINCT unnest([drg_key, procedure_key]) FROM claim_line WHERE NOT is_professional"
    )
    services = [(key, usual_setting(key)) for (key,) in codes.fetchall() if key]
    names = [name for (name,) in db.sql("SELECT DISTINCT insurer FROM claim_line").fetchall()]
    meant = [
        [] if by_payer or not name else market.settings.rules.payers_meant(name) for name in names
    ]
    db.execute(
        "CREATE TABLE insurer_meant AS SELECT *, dense_rank() OVER (ORDER BY payers) AS insurer_id "
        "FROM (SELECT unnest(?::VARCHAR[]) AS insurer, unnest(?::VARCHAR[][]) AS payers)",
        [names, meant],
    )

    kinds = [True] if by_payer else [False, True] if any(meant) else [False]
    db.register(
        "unit_price", pa.concat_tables(unit_prices(market, services, each) for each in kinds)
    )
    hospitals = [
        {
            "publisher_id": key,
            "display_name": each.display_name,
            "city": each.city,
            "state": each.state,
        }
        for key, each in market.hospitals.items()
    ]
    db.register(
        "hospital",
        pa.Table.from_pylist(hospitals, pa.schema(dict.fromkeys(hospitals[0], pa.string()))),
    )
    db.execute(
        "CREATE TABLE price AS FROM (SELECT * REPLACE (if($basis = 'paid', NULL, price) AS price, "
        "if($basis = 'contract', NULL, paid_amount) AS paid_amount) FROM unit_price) "
        "WHERE price IS NOT NULL OR paid_amount IS NOT NULL",
        {"basis": basis or ""},
    )
    db.execute(
        "CREATE TABLE offer AS "
        "SELECT row_number() OVER (ORDER BY publisher_id, payer) AS offer_id, * "
        "FROM hospital LEFT JOIN (SELECT DISTINCT publisher_id, payer FROM price WHERE $by_payer) "
        "USING (publisher_id)",
        {"by_payer": by_payer},
    )


def _records(db: duckdb.DuckDBPyConnection, query: str) -> list[ResultRow]:
    return db.sql(query).to_arrow_table().to_pylist()
