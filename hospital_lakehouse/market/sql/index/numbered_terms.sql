SELECT *, row_number() OVER ()::INTEGER AS terms_number
FROM (SELECT DISTINCT price_type, payer_name, plan_name, payer_plan_key FROM price)
