/*
computed_once = true
*/
-- The services behind each basis. They are a user's basket, or else every MS-DRG, with the common
-- outpatient services on the contract basis and the APCs on the paid basis.
WITH chosen AS (
    SELECT code_key, setting, weight, unnest(['contract', 'paid']) AS basis FROM basket
    UNION ALL
    SELECT code_key, setting, NULL, basis
    FROM benchmark, unnest(['contract', 'paid']) AS bases(basis)
    WHERE NOT $has_basket AND service_line <> 'other' AND CASE
        WHEN code_key ^@ 'MS-DRG:' THEN in_basket OR medicare_rate IS NOT NULL
        WHEN code_key ^@ 'APC:' THEN basis = 'paid'
        ELSE in_basket AND basis = 'contract'
    END
)
SELECT
    code_key, setting, weight, basis, medicare_rate, medicare_schedule,
    coalesce(service_line, 'other') AS service_line,
    -- A figure needs eight services, or most of a line that has fewer.
    least(8, count(*) OVER (PARTITION BY basis, setting, service_line) // 2 + 1) AS services_needed
FROM chosen
LEFT JOIN benchmark USING (code_key, setting)
WHERE basis = 'contract' OR medicare_rate IS NOT NULL
