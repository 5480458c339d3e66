-- What one of each of the basket's services costs: at each hospital or, by payer, under each
-- insurer.
WITH hospital AS MATERIALIZED (
    FROM basket_price SEMI JOIN counted_file USING (publisher_id)
),
offered AS (
    SELECT *, NULL::VARCHAR AS payer FROM hospital WHERE NOT $by_payer
    UNION ALL BY NAME
    SELECT payer_breakdown.*, service_line, medicare_rate
    FROM payer_breakdown
    JOIN hospital USING (publisher_id, code_key, setting, billing_class, price_type, plan_class)
    WHERE $by_payer AND payer_breakdown.modifiers IS NULL
        AND payer_breakdown.drug_unit IS NOT DISTINCT FROM hospital.drug_unit
)
SELECT
    publisher_id, plan_class, payer, code_key, setting, service_line,
    if(no_vote_reason IS NULL, median, NULL)::DECIMAL(18, 6) AS price,
    if(is_whole_claim, paid_amount, NULL)::DECIMAL(18, 6) AS paid_amount,
    if(is_whole_claim, paid_claims, NULL) AS paid_claims,
    if(is_whole_claim, paid_code, NULL) AS paid_code,
    medicare_rate
FROM (
    SELECT
        *,
        (paid_code ^@ 'MS-DRG:' OR paid_code ^@ 'APC:')
            AND (paid_amount / medicare_rate BETWEEN 0.05 AND 100) IS NOT FALSE AS is_whole_claim
    FROM offered
)
WHERE no_vote_reason IS NULL OR is_whole_claim
