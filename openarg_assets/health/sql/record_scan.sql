INSERT INTO table_scans VALUES (%s, %s)
ON CONFLICT (table_name) DO UPDATE SET write_counts = excluded.write_counts
