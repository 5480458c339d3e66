SELECT
    source_id, listed_id, listed_url, dataset_title, title, format,
    table_name IS NOT NULL AND status NOT IN ('skipped', 'gone') AS has_landed
FROM cached_datasets
WHERE portal = %s AND listed_id IS NOT NULL
