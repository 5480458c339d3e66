SELECT source_id, listed_id, listed_url, dataset_title, title, format
FROM cached_datasets
WHERE portal = %s AND listed_id IS NOT NULL
