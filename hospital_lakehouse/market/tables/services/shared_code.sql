-- Each shared code with the key on which it matches: its code set, and one spelling of it.
WITH bare AS (
    -- Without what export tools append: ` [record number]`, or the `.0` of a spreadsheet.
    SELECT *, upper(regexp_replace(code, '\s*\[\d+\]$|\s+', '', 'g')) AS whole,
        regexp_replace(whole, '\.0$', '') AS bare
    FROM (SELECT DISTINCT code_type, code FROM stg_charge_code)
    WHERE code_type NOT IN ('CDM', 'LOCAL')
),
split AS (
    SELECT
        *,
        -- `70551-26` and `70551TC` are a code and a modifier.
        CASE WHEN code_type IN ('CPT', 'HCPCS')
            AND regexp_full_match(bare, '\w\d{3}\w([-,.:]?[A-Z0-9]{2})+')
            THEN regexp_extract_all(bare[6:], '[A-Z0-9]{2}')
        END AS code_modifiers,
        CASE
            WHEN code_modifiers IS NOT NULL THEN bare[:5]
            WHEN code_type = 'ICD' THEN replace(whole, '.', '')
            WHEN code_type = 'APR-DRG' THEN regexp_replace(bare, '^(\d+)[-.](\d)$', '\1\2')
            WHEN code_type = 'NDC' AND regexp_full_match(bare, '\d{4,5}-\d{3,4}-\d\d?') THEN concat(
                lpad(split_part(bare, '-', 1), 5, '0'),
                lpad(split_part(bare, '-', 2), 4, '0'),
                lpad(split_part(bare, '-', 3), 2, '0'))
            ELSE bare
        END AS spelled,
        CASE
            WHEN code_type IN ('CPT', 'HCPCS') THEN 5
            WHEN code_type IN ('RC', 'APC') THEN 4
            -- The fourth digit of an APR-DRG is its severity.
            WHEN code_type = 'APR-DRG' AND (length(spelled) > 3 OR spelled <> bare) THEN 4
            WHEN code_type LIKE '%DRG' OR code_type = 'EAPG' THEN 3
        END AS width
    FROM bare
)
SELECT
    code_type, code, code_modifiers,
    concat(
        CASE
            WHEN code_type NOT IN ('CPT', 'HCPCS') THEN code_type
            WHEN spelled < 'A' THEN 'CPT'
            ELSE 'HCPCS'
        END,
        ':',
        CASE WHEN spelled < 'A' AND length(ltrim(spelled, '0')) <= width
            THEN lpad(ltrim(spelled, '0'), width, '0')
            ELSE spelled
        END) AS code_key,
    -- Hospitals also put words, and their own numbers, under a shared code set.
    regexp_full_match(code_key, concat_ws('|',
        'CPT:\d{4}[0-9AFMTU]', 'HCPCS:[A-V]\d{4}', 'CDT:D\d{4}', 'NDC:\d{10,11}',
        '(RC|APC):\d{4}', 'APR-DRG:\d{3,4}', '(.*DRG|EAPG):\d{3}', '(ICD|HIPPS|CMG):\w{3,7}'
    )) AS has_shape
FROM split
