/*
grain = "One row per current file that shares its CCN with another."
kind = "stored"

[columns]
facility_services = "BIGINT: How many procedure codes and DRGs it has facility charges for."
*/
SELECT publisher_id, count(DISTINCT code) AS facility_services
FROM stg_charge_code
SEMI JOIN (FROM billed_charge WHERE billed_as <> 'professional') USING (item_id)
WHERE code_type IN ('CPT', 'HCPCS') OR code_type LIKE '%DRG'
GROUP BY publisher_id
