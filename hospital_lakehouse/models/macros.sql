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

-- Unreadable text becomes 0 and never NULL, so the contract on positive amounts rejects its row.
CREATE MACRO measure(stated, symbol) AS
    CASE WHEN stated IS NOT NULL THEN coalesce(as_number_with(stated, symbol), 0) END;
CREATE MACRO dollars(stated) AS measure(stated, '$');
CREATE MACRO percent(stated) AS measure(stated, '%');

-- Equal for `1200`, `1200.0` and `$1,200.00`; different for different unreadable texts.
CREATE MACRO comparable(stated) AS
    CASE WHEN stated IS NOT NULL THEN coalesce(as_number_with(stated, '$'), hash(stated)) END;

-- Hospitals write a cent or less, or nine 9s, where they have no amount to give.
CREATE MACRO is_placeholder(amount) AS amount <= 0.01 OR amount >= 999999999;

-- An aggregate: the different texts, in order. `string_agg` with ORDER BY takes far more memory.
CREATE MACRO each_once(text) AS
    nullif(array_to_string(list_sort(list_distinct(list(text))), ' | '), '');

CREATE MACRO payer_plan_key_of(payer, plan) AS
    concat(canonical_key(payer), '|', canonical_key(plan));

-- A key is the file's prefix and the row's ordinals.
CREATE MACRO item_key(item) AS concat(key_prefix(), '-', item);
CREATE MACRO modifier_key(modifier) AS concat(key_prefix(), '-m', modifier);

CREATE MACRO is_v3() AS template_generation() = 3;
