-- The publishers whose prices count in a market.
SELECT publisher_id FROM current_file WHERE file_fault IS NULL
