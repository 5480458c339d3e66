-- One sample's report. Each table is first reduced to one row, so that the joins multiply nothing.
WITH sequencing AS (
    SELECT sample_id, string_agg(sequenced_on || ' at ' || site, ', ' ORDER BY sequenced_on) AS sequenced
    FROM {meta} WHERE sample_id = $sample_id GROUP BY ALL
), reads AS (
    SELECT sample_id, sum(read_count) AS reads
    FROM {manifest} WHERE sample_id = $sample_id GROUP BY ALL
), species AS (
    SELECT sample_id, arg_max(species, share) AS species
    FROM {sourmash} WHERE sample_id = $sample_id GROUP BY ALL
), resistance AS (
    SELECT sample_id, string_agg(gene || ' (' || drug_class || ')', ', ' ORDER BY gene) AS resistance_genes
    FROM {amrfinderplus} WHERE sample_id = $sample_id GROUP BY ALL
), screening AS (
    SELECT sample_id, string_agg(category || ': ' || light, ', ' ORDER BY category) AS stoplight
    FROM {stoplight} WHERE sample_id = $sample_id GROUP BY ALL
), software AS (
    SELECT sample_id, string_agg(program || ' ' || version, ', ' ORDER BY program) AS software
    FROM {software_versions} WHERE sample_id = $sample_id GROUP BY ALL
)
SELECT * EXCLUDE (sample_id)
FROM sequencing
FULL JOIN reads USING (sample_id)
FULL JOIN species USING (sample_id)
FULL JOIN resistance USING (sample_id)
FULL JOIN screening USING (sample_id)
FULL JOIN software USING (sample_id)
