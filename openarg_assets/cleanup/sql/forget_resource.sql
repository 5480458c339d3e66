-- The pointers stay, so that no version number is reused. So does the listing of a resource whose
-- portal is still harvested: it ties the portal's id for the resource to ours.
WITH pointers AS (
    UPDATE catalog_resources
    SET schema_name = NULL, table_name = NULL, row_count = NULL, source_file_hash = NULL,
        columns = '[]', view_blocked_by = NULL, updated_at = now()
    WHERE source_identity = %(source)s
    RETURNING resource_identity, portal
), drift AS (
    DELETE FROM schema_changes WHERE resource_identity IN (SELECT resource_identity FROM pointers)
), requests AS (
    INSERT INTO mart_refresh_requests (mart_id)
    SELECT mart_id FROM mart_definitions
    WHERE source_portals && ARRAY(SELECT portal FROM pointers UNION SELECT '*' FROM pointers)
), listed AS (
    UPDATE cached_datasets
    SET status = 'skipped', error_message = 'it was removed', error_category = NULL,
        table_name = NULL, requested_at = NULL, content_hash = NULL, unpacked_hash = NULL,
        validators = NULL, refused_under = NULL, rolled_back_from = '{}', landed_by_hand = false
    WHERE resource_identity = %(source)s AND listed_id IS NOT NULL AND NOT %(whole_portal)s
)
DELETE FROM cached_datasets
WHERE resource_identity = %(source)s AND (listed_id IS NULL OR %(whole_portal)s)
