-- One row per file, context and type of price. A contract with several amounts is left out.
WITH gathered AS (
    SELECT
        code_key, setting, billing_class, modifiers, drug_unit, price_type, run_id,
        min(description) AS description,
        list_sort(list(low) FILTER (low = high)) AS amounts,
        count(*) FILTER (low < high) AS ambiguous_contracts,
        sum(stated)::BIGINT AS stated,
        sum(stated - in_dollars)::BIGINT AS not_in_dollars,
        sum(in_dollars - priced)::BIGINT AS placeholders,
        sum(if(low < high, priced, 0))::BIGINT AS ambiguous,
        sum(if(low = high, priced - 1, 0))::BIGINT AS repeats
    FROM contract
    GROUP BY ALL
)
SELECT
    * EXCLUDE (amounts),
    coalesce(len(amounts), 0) AS counted,
    amounts[1] AS low,
    -- DuckDB's own quantiles pass through a double.
    ((amounts[(counted + 1) // 2] + amounts[counted // 2 + 1]) * 0.5)::DECIMAL(38, 10) AS median,
    amounts[-1] AS high
FROM gathered
