"""The files that `hospital benchmark add` takes."""

from hospital_lakehouse.market.medicare import factors, schedules
from hospital_lakehouse.market.medicare.rates import TITLES, current_rates
from hospital_lakehouse.market.medicare.tables import (
    BASE_RATES,
    IMPACT,
    INPATIENT,
    LAB,
    MEDICARE_BASE_RATE,
    MEDICARE_FACTOR,
    MEDICARE_RATE,
    OUTPATIENT,
)
from hospital_lakehouse.market.reference.kinds import (
    Family,
    Kind,
    calendar_year,
    fiscal_year,
    last_year,
)

_PAYMENT = "https://www.cms.gov/medicare/payment"
_IPPS_PAGE = f"{_PAYMENT}/prospective-payment-systems/acute-inpatient-pps"

MEDICARE = Family(
    command="benchmark",
    in_use=lambda lake: current_rates(lake).partitions,
    kinds=(
        Kind(
            name=OUTPATIENT,
            title=TITLES[OUTPATIENT],
            table=MEDICARE_RATE,
            gives="national rates for outpatient surgery, imaging and visits",
            page=f"{_PAYMENT}/prospective-payment-systems/hospital-outpatient-pps/quarterly-addenda-updates",
            recognizes=schedules.is_addendum_b,
            read=schedules.read_addendum_b,
            current_year=calendar_year,
        ),
        Kind(
            name=INPATIENT,
            title=TITLES[INPATIENT],
            table=MEDICARE_RATE,
            gives="the weight and service line of each inpatient stay",
            page=_IPPS_PAGE,
            recognizes=schedules.is_table_5,
            read=schedules.read_table_5,
            current_year=fiscal_year,
        ),
        Kind(
            name=BASE_RATES,
            title=TITLES[BASE_RATES],
            table=MEDICARE_BASE_RATE,
            gives="the dollars that Table 5's weights are multiplied by",
            page=_IPPS_PAGE,
            recognizes=factors.is_tables_1,
            read=factors.read_tables_1,
            current_year=fiscal_year,
        ),
        Kind(
            name=IMPACT,
            title=TITLES[IMPACT],
            table=MEDICARE_FACTOR,
            gives="each hospital's own Medicare rates",
            page=_IPPS_PAGE,
            recognizes=factors.is_impact_file,
            read=factors.read_impact_file,
            current_year=fiscal_year,
        ),
        Kind(
            name=LAB,
            title=TITLES[LAB],
            table=MEDICARE_RATE,
            gives="national rates for lab tests",
            page=f"{_PAYMENT}/fee-schedules/clinical-laboratory-fee-schedule-clfs/files",
            recognizes=schedules.is_lab_schedule,
            read=schedules.read_lab_schedule,
            current_year=calendar_year,
        ),
        Kind(
            name="own",
            title="a table with the columns code and amount",
            table=MEDICARE_RATE,
            gives="rates of your own, which take precedence over CMS's",
            page=None,
            recognizes=schedules.is_own_table,
            read=schedules.read_own_table,
            current_year=last_year,
        ),
    ),
)
