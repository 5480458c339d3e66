-- From `stated_line`, whose fields are all text, to `claim_line`.
CREATE TABLE typed_line AS
SELECT
    nullif(claim, '') AS claim, replace(hospital, chr(160), ' ') AS hospital, insurer,
    -- What decides a line's code. There are few distinct ones, so each is parsed once.
    upper(concat_ws('|', code, drg, revenue_code, modifier, place, code_type, claim_type, setting)) AS coding,
    coalesce(try_cast(count AS DOUBLE), 1) AS count,
    coalesce(
        try_cast(concat(allowed, plan_paid, spend) AS DECIMAL(18, 2)),
        try_cast(try_cast(average AS DOUBLE) * coalesce(try_cast(count AS DOUBLE), 1) AS DECIMAL(18, 2))
    ) AS allowed
FROM stated_line
WHERE NOT regexp_matches(concat_ws('|', claim, code, drg, hospital), '(?i)(^|\|)(grand |sub ?)?totals?:?(\||$)');

CREATE TABLE claim_line AS
WITH split AS (
    SELECT
        coding,
        -- Without what a spreadsheet adds to a code that it takes for a number: `470.0`, `70,551`.
        string_split(regexp_replace(coding, '\.0(\||$)', '\1', 'g'), '|') AS part,
        regexp_replace(part[1], '^(\d\d)[^\w-](\d{3})$', '\1\2') AS code,
        part[2] AS drg, part[4] AS modifier, part[5] AS place,
        array_to_string(part[5:], ' ') AS kind
    FROM (SELECT DISTINCT coding FROM typed_line)
),
parsed AS (
    SELECT
        *,
        regexp_extract(code, '^(?:(?:CPT|HCPCS)\W*)?(\d{4}[0-9A-Z]|[A-V]\d{4})((?:\W*\w\w)*)$', ['code', 'modifiers']) AS procedure,
        CASE
            WHEN regexp_matches(kind, '\bAP-?R?-?DRG|\bAPR\b') THEN NULL
            WHEN regexp_matches(drg, '^((MS)?\W?DRG\W*)?0?\d{1,3}\b') THEN regexp_extract(drg, '\d+')::INTEGER
            WHEN regexp_full_match(code, '(MS)?\W?DRG\W*0?\d{1,3}') THEN regexp_extract(code, '\d+')::INTEGER
            -- A short number is a DRG, unless the line says otherwise.
            WHEN regexp_full_match(code, '\d{1,3}') AND NOT regexp_matches(kind, '\b(RC|REV|CPT|HCPCS|APC|ICD|OUTP|OP\b)') THEN code::INTEGER
        END AS drg_number,
        try_cast(coalesce(nullif(part[3], ''), regexp_extract(code, '^0\d{3}$')) AS INTEGER) AS revenue_code
    FROM split
),
coded AS (
    SELECT
        coding,
        -- Extracts fill the column with 000 or 999 where there is no DRG.
        CASE WHEN drg_number BETWEEN 1 AND 997 THEN printf('MS-DRG:%03d', drg_number) END AS drg_key,
        CASE WHEN procedure.code <> '' THEN if(procedure.code < 'A', 'CPT:', 'HCPCS:') || procedure.code END AS procedure_key,
        regexp_matches(kind, '\b(PROF|PHYS|PRO\b|P\b|HCFA|(CMS)?1500|837P|OFFICE)')
            OR place = '11'
            OR regexp_matches(concat(procedure.modifiers, ' ', modifier), '(^|\W)(\w\w)*26(\w\w)*(\W|$)')
            OR coalesce(revenue_code BETWEEN 960 AND 989, false) AS is_professional,
        -- Revenue codes 0100 to 0219 are room and board.
        regexp_matches(kind, '\b(INPAT|IP\b)') OR coalesce(revenue_code BETWEEN 100 AND 219, false) AS is_inpatient
    FROM parsed
)
SELECT
    claim IS NOT NULL AS has_claim_id,
    -- A line without an id is a claim of its own.
    if(has_claim_id, hash(claim), typed_line.rowid::UBIGINT) AS claim_number,
    hospital, insurer, drg_key, procedure_key, is_professional, is_inpatient,
    coalesce(typed_line.allowed, 0) AS allowed, typed_line.allowed IS NULL AS lacks_amount,
    -- A reversal takes back its units, whichever sign the file gives them.
    if(typed_line.allowed < 0, -abs(count), count) AS units
FROM typed_line JOIN coded USING (coding);

DROP TABLE typed_line;

-- A total's label may be in a column that is not read.
DELETE FROM claim_line
WHERE NOT has_claim_id AND drg_key IS NULL AND procedure_key IS NULL AND allowed <> 0
    AND allowed * 2 = (SELECT sum(allowed) FROM claim_line);

-- Some extracts repeat a claim's total on each of its lines, and a sum would multiply it.
CREATE VIEW amounts_repeat AS
SELECT count(*) >= 3 AND bool_and(lowest = highest)
FROM (
    SELECT min(allowed) AS lowest, max(allowed) AS highest
    FROM claim_line WHERE has_claim_id GROUP BY claim_number
    HAVING min(coalesce(procedure_key, '')) <> max(coalesce(procedure_key, '')) AND highest > 0
);
