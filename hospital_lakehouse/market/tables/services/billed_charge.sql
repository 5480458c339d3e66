-- Each charge group, with whose fee it is. Where the file does not say, revenue codes 096x to 098x
-- mark a physician's.
WITH physician_item AS (
    SELECT item_id, true AS is_physicians
    FROM stg_charge_code
    WHERE code_type = 'RC'
    GROUP BY item_id
    HAVING bool_and(regexp_matches(code, '^\s*0*9[678][\dxX]\b'))
)
SELECT
    charge.*,
    coalesce(billing_class, if(is_physicians, 'professional', 'facility')) AS billed_as
FROM charge
LEFT JOIN physician_item USING (item_id)
