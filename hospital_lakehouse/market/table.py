"""The catalog's declaration of the market mart. The view has the same columns."""

from catalog_layout.schema.tables import Column, Table
from hospital_lakehouse.models.declarations import TRIBUTARY

_MONEY = "DECIMAL(38,10)"
_PERCENTILES = {"p10": "10th", "p25": "25th", "median": "50th", "p75": "75th", "p90": "90th"}

MART = Table(
    TRIBUTARY,
    "result-clean",
    "mart_price_comparison",
    (
        Column("code_key", "VARCHAR", "The code set and the code, such as CPT:70551."),
        Column("description", "VARCHAR", "The first of the hospital's descriptions."),
        Column("setting", "VARCHAR", "inpatient or outpatient. A price for both is in each."),
        Column("billing_class", "VARCHAR", "facility, professional, both, or NULL if unstated."),
        Column("modifiers", "VARCHAR", "The modifiers, sorted and joined by bars."),
        Column("drug_unit", "VARCHAR", "The quantity of a drug and its unit, such as 2.5 ML."),
        Column("price_type", "VARCHAR", "gross charge, cash price, or a rate's methodology."),
        Column("publisher_id", "VARCHAR", "The series of files that the prices come from."),
        Column("hospital_name", "VARCHAR", "The hospital's legal name."),
        Column("state", "VARCHAR", "The state that licenses it."),
        Column("effective_date", "DATE", "The date of its current file."),
        Column("same_file_as", "VARCHAR", "The publisher that votes for this one's file."),
        Column("low", _MONEY, "The lowest amount that is counted."),
        Column("median", _MONEY, "The median of those amounts: the hospital's vote."),
        Column("high", _MONEY, "The highest."),
        Column("market_hospitals", "BIGINT", "How many files have a vote in this context."),
        *(
            Column(f"market_{name}", _MONEY, f"The {nth} percentile of three or more votes.")
            for name, nth in _PERCENTILES.items()
        ),
        Column("stated", "BIGINT", "Prices stated. The next five columns add up to this."),
        Column("not_in_dollars", "BIGINT", "Left out: a percentage, an algorithm or no charge."),
        Column("placeholders", "BIGINT", "Left out: a cent or less, or nine 9s or more."),
        Column("ambiguous", "BIGINT", "Left out: their contract has several amounts."),
        Column("repeats", "BIGINT", "Collapsed into another of the same contract and amount."),
        Column("counted", "BIGINT", "Contracts, or distinct list prices, behind the figures."),
        Column("ambiguous_contracts", "BIGINT", "Contracts that have several amounts."),
    ),
    description="One row per code, context, type of price and publisher, beside the market's.",
)
