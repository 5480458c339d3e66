-- One row per CCN. Enrollments add the hospitals that Hospital General Information leaves out.
WITH enrolled AS (
    -- A unit's row stands in for its hospital only if the hospital has no row of its own.
    SELECT DISTINCT ON (ccn) *
    FROM hospital_enrollment ANTI JOIN hospital_information USING (ccn)
    -- Transplant and dialysis programs enroll too, under numbers that are not a hospital's.
    WHERE hospital_type IS NOT NULL
    ORDER BY ccn, enrolled_ccn <> ccn, NOT is_campus, enrollment_id DESC
),
hospital AS (
    SELECT *, true AS is_listed FROM hospital_information
    UNION ALL BY NAME
    SELECT
        -- General Information has every working acute care hospital. Any other with such a number
        -- has closed or been renumbered, or is a surgery center that enrolled in the pandemic.
        * REPLACE (if(
            hospital_type = 'Acute Care Hospitals' AND EXISTS (FROM hospital_information),
            NULL, hospital_type) AS hospital_type),
        false AS is_listed
    FROM enrolled
),
site AS (SELECT ccn, arg_max(site, (added_at, dataset)) AS site FROM hospital_site GROUP BY ccn)
SELECT
    ccn, coalesce(name, ccn) AS name, address, city, state, zip_code, latitude, longitude,
    hospital_type, ownership, stars, site, is_listed
FROM hospital LEFT JOIN site USING (ccn)
