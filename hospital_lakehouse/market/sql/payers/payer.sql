-- One row per published name in the current files.
SELECT payer_name, payer, count(*) AS hospitals, sum(rates)::BIGINT AS rates
FROM (SELECT payer_name, publisher_id, count(*) AS rates FROM stg_payer_rate GROUP BY ALL)
JOIN named_payer USING (payer_name)
GROUP BY ALL
