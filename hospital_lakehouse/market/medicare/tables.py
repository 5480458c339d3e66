"""The tables in which Medicare's files are kept."""

from catalog_layout.schema.tables import Column, Table
from hospital_lakehouse.market.reference.tables import ADDED_AT, SOURCE, reference_table
from hospital_lakehouse.models.declarations import TRIBUTARY

OUTPATIENT, INPATIENT, LAB = "opps", "ipps", "clfs"
BASE_RATES, IMPACT = "base-rates", "impact"

MEDICARE_RATE = Table(
    TRIBUTARY,
    "result-clean",
    "medicare_rate",
    (
        Column("code_key", "VARCHAR", "The code set and the code, as in `CPT:70551`."),
        Column("setting", "VARCHAR", "`inpatient` or `outpatient`."),
        Column(
            "amount", "DECIMAL(18,4)", "The national rate. NULL for a weight with no base rate."
        ),
        Column("per_unit", "BOOLEAN", "Paid by the dose or the unit, as drugs and blood are."),
        SOURCE,
        Column("base_rate", "DECIMAL(18,4)", "The `--base-rate` that the weights were added with."),
        Column("apc", "INTEGER", "The outpatient code's Ambulatory Payment Classification."),
        Column("status", "VARCHAR", "Its status indicator, such as `J1`."),
        Column("weight", "DECIMAL(18,4)", "The MS-DRG's relative weight."),
        Column("drg_type", "VARCHAR", "`SURG` or `MED`."),
        Column("mdc", "VARCHAR", "Its Major Diagnostic Category: `01` to `25`, or `PRE`."),
        ADDED_AT,
    ),
    (
        Column("schedule", "VARCHAR", "`opps`, `ipps`, `clfs`, or the name of your own table."),
        Column("year", "INTEGER", "The fiscal year for `ipps`, and otherwise the calendar year."),
    ),
    "One row per code and setting of each benchmark that was added.",
)

MEDICARE_BASE_RATE = reference_table(
    "medicare_base_rate",
    "One row per fiscal year: the national amounts of IPPS Tables 1A, 1B and 1D.",
    Column("labor_1a", "DECIMAL(18,4)", "The labor amount where the wage index is over 1."),
    Column("nonlabor_1a", "DECIMAL(18,4)", "The nonlabor amount there."),
    Column("labor_1b", "DECIMAL(18,4)", "The labor amount where the wage index is 1 or less."),
    Column("nonlabor_1b", "DECIMAL(18,4)", "The nonlabor amount there."),
    Column("capital", "DECIMAL(18,4)", "The capital rate."),
)

MEDICARE_FACTOR = reference_table(
    "medicare_factor",
    "One row per hospital and fiscal year: its factors in the IPPS Impact File.",
    Column("ccn", "VARCHAR", "The hospital's CMS Certification Number."),
    Column("wage_index", "DOUBLE", "Local wages, where 1 is the national level."),
    Column("cost_of_living", "DOUBLE", "Over 1 in Alaska and Hawaii."),
    Column("operating_teaching", "DOUBLE", "The share added for teaching: `TCHOP`."),
    Column("operating_dsh", "DOUBLE", "The share added for low-income patients: `DSHOPP`."),
    Column("capital_teaching", "DOUBLE", "The same for capital: `TCHCP`."),
    Column("capital_dsh", "DOUBLE", "The same for capital: `DSHCPP`."),
    Column("capital_geographic", "DOUBLE", "`GAF`, which includes the cost of living."),
    Column("uncompensated_care", "DOUBLE", "Dollars added to each stay."),
)

MEDICARE_TABLES = (MEDICARE_RATE, MEDICARE_BASE_RATE, MEDICARE_FACTOR)
