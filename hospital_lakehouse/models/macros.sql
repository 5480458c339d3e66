-- How stated text becomes values. Every layout goes through these.

-- `1,200.00` and `1.2e3` are numbers. `12,5` and `1_000` are not.
CREATE MACRO as_number(stated) AS CASE WHEN NOT contains(stated, '_') THEN coalesce(
    try_cast(stated AS DECIMAL(38, 10)),
    CASE WHEN regexp_full_match(stated, '[1-9]\d{0,2}(,\d{3})+(\.\d*)?')
        THEN try_cast(replace(stated, ',', '') AS DECIMAL(38, 10)) END
) END;

CREATE MACRO as_number_with(stated, symbol) AS coalesce(
    CASE WHEN NOT contains(stated, '_') THEN try_cast(stated AS DECIMAL(38, 10)) END,
    as_number(trim(stated, symbol || ' '))
);

-- Unreadable text becomes 0 and never NULL, so the contract on positive amounts sets it aside.
CREATE MACRO measure(stated, symbol) AS
    CASE WHEN stated IS NOT NULL THEN coalesce(as_number_with(stated, symbol), 0) END;
CREATE MACRO dollars(stated) AS measure(stated, '$');
CREATE MACRO percent(stated) AS measure(stated, '%');

-- Equal for `1200`, `1200.0` and `$1,200.00`; different for different unreadable texts.
CREATE MACRO comparable(stated) AS
    CASE WHEN stated IS NOT NULL THEN coalesce(as_number_with(stated, '$'), hash(stated)) END;

-- Hospitals write a cent or less, or nine 9s, where they have no amount to give.
CREATE MACRO is_placeholder(amount) AS (amount <= 0.01 AND amount > 0) OR amount >= 999999999;

-- CMS's word for a plain respelling of it. Other text is left for the contracts to set aside.
CREATE MACRO letters(stated) AS regexp_replace(lower(stated), '[^a-z0-9%]', '', 'g');
CREATE MACRO is_methodology(word) AS
    word IN ('fee schedule', 'case rate', 'percent of total billed charges', 'per diem', 'other');
CREATE MACRO respelled_methodology(word) AS CASE
    WHEN word IN ('feeschedule', 'feeschedules') THEN 'fee schedule'
    WHEN word IN ('caserate', 'caserates') THEN 'case rate'
    WHEN word IN ('perdiem', 'perdiems', 'perdiemrate') THEN 'per diem'
    WHEN regexp_full_match(word, '(percent(age)?|pct|%)(of)?(total)?(billed|gross)?charges?')
        THEN 'percent of total billed charges'
END;
CREATE MACRO respelled_setting(word) AS CASE
    WHEN word IN ('inpatient', 'ip') THEN 'inpatient'
    WHEN word IN ('outpatient', 'op') THEN 'outpatient'
    WHEN regexp_full_match(word, 'inpatient(and)?outpatient|outpatient(and)?inpatient|ipop') THEN 'both'
END;
CREATE MACRO respelled_code_type(word) AS CASE
    WHEN regexp_full_match(word, '(ms|r|s|aps|ap|apr|tris)drg') THEN upper(replace(word, 'drg', '-drg'))
    WHEN regexp_full_match(word, 'rev(enue)?(code)?') THEN 'RC'
    WHEN regexp_full_match(word, 'cpt(4|code)?') THEN 'CPT'
    WHEN regexp_full_match(word, 'hcpcs?(code)?|cpthcpcs|hcpcscpt') THEN 'HCPCS'
    WHEN regexp_full_match(word, 'icd10(cm|pcs)?') THEN 'ICD'
    WHEN word IN ('chargemaster', 'chargecode') THEN 'CDM'
END;
CREATE MACRO respelled_drug_type(word) AS CASE word
    WHEN 'each' THEN 'EA' WHEN 'unit' THEN 'UN' WHEN 'units' THEN 'UN' WHEN 'mg' THEN 'ME'
END;

-- A methodology in another cell shows that a row's cells have shifted.
CREATE MACRO names_methodology(cell) AS
    respelled_methodology(letters(regexp_extract(cell, '^[^,;|\t]*'))) IS NOT NULL;
CREATE MACRO shifted(sign) AS 'the row''s cells have shifted: ' || sign;
CREATE MACRO shifted_by(cells) AS shifted(
    '"' || [cell FOR cell IN cells IF names_methodology(cell)][1] || '" is not under methodology');

-- An aggregate: the different texts, in order. `string_agg` with ORDER BY takes far more memory.
CREATE MACRO each_once(text) AS
    nullif(array_to_string(list_sort(list_distinct(list(text))), ' | '), '');

CREATE MACRO payer_plan_key_of(payer, plan) AS
    concat(canonical_key(payer), '|', canonical_key(plan));

-- A key is the file's prefix and the row's ordinals.
CREATE MACRO item_key(item) AS concat(key_prefix(), '-', item);
CREATE MACRO modifier_key(modifier) AS concat(key_prefix(), '-m', modifier);

CREATE MACRO is_v3() AS template_generation() = 3;
