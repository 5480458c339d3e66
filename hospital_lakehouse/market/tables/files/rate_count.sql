-- All rates, those whose item has a shared code, and the same counted once under each such code.
SELECT
    coalesce(sum(rates), 0)::BIGINT AS rates,
    coalesce(sum(coded_rates), 0)::BIGINT AS coded_rates,
    (
        SELECT round(coalesce(sum(stated_once * if(setting = 'both', 2, 1)), 0))::BIGINT
        FROM (FROM common_contract UNION ALL FROM other_contract)
    ) AS keyed_rates
FROM run_plan
