ALTER TABLE cached_datasets
    ADD dataset_names text[] NOT NULL DEFAULT '{}';  -- its dataset's id and name in the portal

ALTER TABLE raw_table_versions
    ADD dialect jsonb,  -- the reading options that give this table, whether stated or detected
    ADD has_final_line_end boolean;  -- NULL unless it is known, and the file is delimited text

ALTER TABLE catalog_resources
    ADD has_final_line_end boolean,
    ADD upgrade_warning text;  -- shown with the next version, and then cleared

ALTER TABLE mart_definitions
    -- Each resource, and each mart as mart.NAME, whose rows it has held since they were last removed.
    ADD built_from text[] NOT NULL DEFAULT '{}';

-- The view stays as it is but for its last column, so that nothing that depends on it is lost.
ALTER TABLE holds ADD max_rows_lost float8;  -- the setting under which it was audited
UPDATE holds SET max_rows_lost = CASE WHEN may_shrink THEN 1 ELSE 0.5 END;
CREATE OR REPLACE VIEW held_versions AS
SELECT
    source_identity, resource_identity, version, held_because, source_file_hash, parser_version,
    max_rows_lost = 1 AS may_shrink, max_rows_lost
FROM holds JOIN raw_table_versions USING (resource_identity, version);
ALTER TABLE holds DROP may_shrink, ALTER max_rows_lost SET NOT NULL;

-- Release 0.2.0 filled blank labels down and added _section without being asked.
WITH tables AS (
    SELECT
        resource_identity, notes, columns,
        CASE WHEN resource_identity = source_identity THEN '' ELSE
            format('parts.%s.', to_json(substr(resource_identity, length(source_identity) + 3)))
        END AS part
    FROM (
        SELECT resource_identity, source_identity, table_name, columns FROM catalog_resources
        WHERE starts_with(parser_version, '2')
    ) AS pointer
    LEFT JOIN (SELECT table_name, notes FROM raw_table_versions) AS noted USING (table_name)
), guesses AS (
    SELECT resource_identity, format(
        'civiclake 0.2.0 filled the blank cells of %s with the label above, and they are now NULL;'
        ' if those labels hold for the rows below, set %sfill_down = %s',
        string_agg(found[1], ', '), part, jsonb_agg(found[1])
    ) AS warning
    FROM tables,
        jsonb_array_elements_text(notes) AS note,
        regexp_matches(note, '^column (\S+) has the label above in each blank cell') AS found
    GROUP BY resource_identity, part

    UNION ALL

    SELECT resource_identity, format(
        'civiclake 0.2.0 took some rows for headings, and put them in a column _section;'
        ' if they are headings, set %ssection_column = "_section"', part
    )
    FROM tables WHERE columns @> '[{"header": "_section"}]'
)
UPDATE catalog_resources AS pointer
SET upgrade_warning = (
    SELECT string_agg(warning, '. ') FROM guesses WHERE resource_identity = pointer.resource_identity
)
WHERE resource_identity IN (SELECT resource_identity FROM guesses);

-- Earlier releases kept only a mart's SQL. Every name of a table or view ends in its view's hash.
WITH RECURSIVE marts AS (
    SELECT mart_id, sql_definition AS sql FROM mart_definitions WHERE refreshed_at IS NOT NULL
), reads AS (
    SELECT mart_id, source_identity AS source
    FROM marts,
        regexp_matches(sql, 'live_table\w*\s*\(\s*''((?:[^'']|'''')*)''', 'gi') AS found,
        replace(found[1], '''''', '''') AS argument,
        replace(regexp_replace(argument, '[\\%_]', '\\\&', 'g'), '*', '%') AS pattern,
        catalog_resources
    WHERE resource_identity LIKE pattern OR source_identity = argument

    UNION

    SELECT mart_id, source_identity
    FROM marts JOIN catalog_resources ON strpos(lower(sql), right(view_name, 10)) > 0

    UNION

    SELECT mart_id, 'mart.' || found[1]
    FROM marts, regexp_matches(lower(sql), '\mmart"?\."?(\w+)', 'g') AS found
), derived AS (
    TABLE reads
    UNION
    SELECT reads.mart_id, derived.source FROM reads JOIN derived ON reads.source = 'mart.' || derived.mart_id
)
UPDATE mart_definitions AS mart
SET built_from = ARRAY(SELECT source FROM derived WHERE mart_id = mart.mart_id ORDER BY source);
