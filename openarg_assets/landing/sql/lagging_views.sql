-- The resources with a view that was blocked, or that someone dropped.
SELECT DISTINCT source_identity
FROM catalog_resources
WHERE portal = coalesce(%s, portal)
    AND (
        view_blocked_by IS NOT NULL
        OR (table_name IS NOT NULL AND to_regclass('live.' || view_name) IS NULL)
    )
