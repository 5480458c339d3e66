/*
computed_once = true
*/
-- One row per code and setting that is a common service or has a Medicare rate: its service line,
-- and the code under which hospitals report what whole claims for it were paid.
WITH lined AS MATERIALIZED (
    SELECT
        code_key, setting, in_basket, medicare_year, medicare_schedule, status, drg_type,
        medicare_amount::DECIMAL(18, 6) AS medicare_rate,
        'APC:' || lpad(apc::VARCHAR, 4, '0') AS apc_key,
        CASE
            WHEN mdc IN ('14', '15') THEN 'maternity'
            WHEN drg_type = 'SURG' THEN 'inpatient_surgery'
            WHEN drg_type = 'MED' THEN 'inpatient_medical'
            WHEN status IN ('J1', 'T') THEN 'outpatient_surgery'
            WHEN apc BETWEEN 5521 AND 5594 THEN 'imaging'
            WHEN apc BETWEEN 5021 AND 5025 THEN 'emergency'
            WHEN medicare_schedule = 'lab' THEN 'lab'
            ELSE coalesce(line, 'other')
        END AS service_line
    FROM medicare_price
    FULL JOIN common_service USING (code_key, setting)
)
SELECT
    code.* EXCLUDE (apc_key),
    -- An APC's claims say little of a code of another kind, such as an operation among infusions.
    CASE WHEN code.service_line IN ('outpatient_surgery', 'imaging', 'emergency')
        AND code.code_key <> apc.code_key THEN apc.code_key
    END AS paid_under
FROM lined AS code
LEFT JOIN lined AS apc ON code.apc_key = apc.code_key AND code.service_line = apc.service_line
