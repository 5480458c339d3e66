-- The hospitals' prices or, by payer, their insurers'.
SELECT *, if(is_partial, NULL, median) AS whole_price, NULL::VARCHAR AS payer
FROM hospital_price
WHERE NOT $by_payer
UNION ALL BY NAME
FROM payer_price WHERE $by_payer
