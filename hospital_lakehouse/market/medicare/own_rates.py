"""What Medicare pays one hospital, and why some hospitals have no such rates."""

from collections.abc import Iterable
from pathlib import Path

from catalog_layout.engine import connect, list_literal
from catalog_layout.lake import Lake
from catalog_layout.query.scans import PathsSql, paths_for
from hospital_lakehouse.market.directory import ccns
from hospital_lakehouse.market.directory.identity import Identity
from hospital_lakehouse.market.medicare.rates import Rates
from hospital_lakehouse.market.medicare.tables import BASE_RATES, IMPACT

_PAID_IN_ANOTHER_WAY = {
    ccns.CRITICAL_ACCESS: "critical access",
    ccns.RURAL_EMERGENCY: "rural emergency",
    ccns.LONG_TERM: "long-term care",
    ccns.REHABILITATION: "rehabilitation",
    ccns.CHILDRENS: "children's",
    ccns.PSYCHIATRIC: "psychiatric",
    ccns.CANCER: "cancer",
    ccns.FEDERAL: "veterans' and military",
}


def own_rates_sql(rates: Rates, hospitals: Iterable[Identity], paths_sql: PathsSql) -> str:
    """The relation `own_medicare`."""
    known = {each.publisher_id: each.ccn for each in hospitals if each.ccn and not _exempt(each)}
    adjusted = (
        f"SELECT unnest({list_literal(known)}) AS publisher_id, "
        f"unnest({list_literal(known.values())}) AS ccn"
    )
    sql = Path(__file__).with_name("own_medicare.sql").read_text()
    return rates.query(f"WITH adjusted_hospital AS ({adjusted}) FROM ({sql})", paths_sql)


def why_no_own_rates(lake: Lake, rates: Rates, hospitals: Iterable[Identity]) -> dict[str, str]:
    """A sentence for each publisher that lacks its own rates, or its own inpatient rates."""
    with connect(None) as connection:
        sql = rates.query("SELECT ccn FROM medicare_factor", paths_for(lake, connection))
        listed = {ccn for (ccn,) in connection.execute(sql).fetchall()}

    def reason(hospital: Identity) -> str | None:
        if exempt := _exempt(hospital):
            return f"Medicare pays {exempt} hospitals in another way."
        if IMPACT not in rates.years:
            return "The IPPS Impact File is not loaded."
        if not hospital.ccn:
            return "Its CCN is not known."
        if hospital.ccn not in listed:
            return f"The IPPS Impact File for {rates.years[IMPACT]} lacks its CCN, {hospital.ccn}."
        if BASE_RATES not in rates.years:
            return "Its inpatient rates need IPPS Tables 1A to 1E, which are not loaded."
        return None

    return {each.publisher_id: why for each in hospitals if (why := reason(each))}


def _exempt(hospital: Identity) -> str | None:
    """The Impact File cannot tell: in some years it lists Maryland's hospitals too."""
    if not hospital.ccn:
        return None
    if ccns.is_in_maryland(hospital.ccn):
        return "Maryland"
    types = (ccns.type_by_number(hospital.ccn), hospital.hospital_type)
    return next(
        (_PAID_IN_ANOTHER_WAY[each] for each in types if each in _PAID_IN_ANOTHER_WAY), None
    )
