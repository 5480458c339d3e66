-- One row per code and setting: Medicare's national rate, and how it classifies the service.
WITH stated AS (
    SELECT
        code_key, setting, schedule, year, apc, status, drg_type, mdc,
        coalesce(amount, weight * (SELECT labor_1a + nonlabor_1a + capital FROM medicare_base_rate))
            ::DECIMAL(18, 4) AS amount
    FROM medicare_rate
    -- Hospitals price drugs and blood by the vial or the pack, and Medicare by the unit.
    WHERE NOT per_unit
),
-- A few codes have another status or rate than the rest of their APC. Ties go to the lower value.
apc_rate AS (
    SELECT
        'APC:' || lpad(apc::VARCHAR, 4, '0') AS code_key, setting, schedule, year, apc,
        list_mode(list_sort(list(status))) AS status, list_mode(list_sort(list(amount))) AS amount
    FROM stated
    WHERE apc IS NOT NULL
    GROUP BY setting, schedule, year, apc
)
SELECT
    code_key, setting, amount AS medicare_amount, year AS medicare_year,
    schedule AS medicare_schedule,
    max(apc) OVER service AS apc, max(status) OVER service AS status,
    max(drg_type) OVER service AS drg_type, max(mdc) OVER service AS mdc
FROM (FROM stated UNION ALL BY NAME FROM apc_rate)
WINDOW service AS (PARTITION BY code_key, setting)
-- The user's own tables come first, and the lab fee schedule last.
QUALIFY amount IS NOT NULL AND 1 = row_number() OVER (service ORDER BY
    amount IS NULL, schedule = 'clfs', schedule IN ('opps', 'ipps'), year DESC, schedule)
