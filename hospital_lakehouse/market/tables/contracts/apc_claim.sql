/*
computed_once = true
*/
-- What each contract paid for whole claims, under every code asked for that is in the claims' APC.
SELECT
    publisher_id, code.code_key, code.setting, billing_class, price_type, plan_class, payer_name,
    plan_name, coalesce(payer, payer_name) AS insurer, is_large, paid_amount, paid_claims,
    paid_fault,
    paid_under AS paid_code, service_line
FROM common_contract AS apc
JOIN (FROM benchmark WHERE $codes) AS code ON apc.code_key = paid_under
WHERE apc.code_key BETWEEN 'APC:' AND 'APD' AND paid_claims > 0 AND apc.setting <> 'inpatient'
    AND billing_class = 'facility' AND modifiers IS NULL
