-- One row per service: what Medicare plans pay the hospital, to set its commercial price against.
SELECT service_id, list_median(list(price)) AS own_medicare_price
FROM contract
WHERE price_type = 'negotiated' AND plan_class = 'medicare'
GROUP BY service_id
