SELECT
    resource_identity AS identity, title, dataset_title AS dataset, state AS status, error_category, error_message,
    held_identity, held_version, held_because,
    ARRAY(
        SELECT jsonb_array_elements_text(warnings)
        FROM catalog_resources AS pointer
        JOIN raw_table_versions AS versions USING (schema_name, table_name)
        WHERE source_identity = resource_states.resource_identity
    ) AS warnings
FROM resource_states
JOIN (SELECT resource_identity, dataset_title FROM cached_datasets) AS listing USING (resource_identity)
WHERE portal = coalesce(%(portal)s, portal) AND state = coalesce(%(status)s, state)
ORDER BY array_position('{failed,held,pending,ready,skipped,unlisted}', state), identity
