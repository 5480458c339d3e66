WITH waiting AS MATERIALIZED (
    SELECT
        portal, heavy, max(requested_at) AS requested_at,
        concat_ws(':', extract(epoch FROM max(requested_at)), count(*), sum(attempt_count)) AS state
    FROM cached_datasets
    WHERE due
    GROUP BY portal, heavy
)
SELECT * FROM waiting
WHERE pg_try_advisory_xact_lock(
    hashtext(CASE WHEN heavy THEN 'harvest:heavy' ELSE 'harvest:light' END), hashtext(portal)
)
ORDER BY portal, heavy
