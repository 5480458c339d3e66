SELECT resource_identity AS identity, title, dataset_names || dataset_title AS dataset
FROM cached_datasets
WHERE %(portal)s IN (portal, '*') AND %(identity)s IN (resource_identity, '')
