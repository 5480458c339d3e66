-- From a batch's `csv_row` and `csv_rate` to the stated tables. Rows come with their item's ordinal.

-- Rows of an item that agree in these cells are one charge group.
CREATE TEMP TABLE csv_group_row AS
WITH spelling AS (
    SELECT
        item_ordinal, setting, billing_class, modifiers, gross_charge, discounted_cash, minimum,
        maximum,
        list({position: source_position, rates: rate_count}) AS rows
    FROM csv_row
    GROUP BY ALL
),
charge_group AS (
    SELECT item_ordinal, list_sort(flatten(list(rows))) AS rows
    FROM spelling
    GROUP BY
        item_ordinal, lower(setting), lower(billing_class), modifier_list(modifiers),
        comparable(gross_charge), comparable(discounted_cash), comparable(minimum),
        comparable(maximum)
),
numbered AS (
    SELECT *, row_number() OVER (PARTITION BY item_ordinal ORDER BY rows[1].position) - 1
        AS group_ordinal
    FROM charge_group
)
SELECT
    position AS source_position,
    item_ordinal,
    group_ordinal,
    is_first,
    (sum(rates) OVER (PARTITION BY item_ordinal, group_ordinal ORDER BY position) - rates)::BIGINT
        AS rates_before
FROM (
    SELECT item_ordinal, group_ordinal, unnest(rows, recursive := true),
        generate_subscripts(rows, 1) = 1 AS is_first
    FROM numbered);

CREATE TEMP TABLE csv_group AS
SELECT csv_row.*, group_ordinal
FROM csv_row JOIN csv_group_row USING (source_position)
WHERE is_first;

CREATE TEMP VIEW stated_item AS
SELECT source_position, item_ordinal, description, drug_unit, drug_type, NULL::VARCHAR AS malformed
FROM csv_group
WHERE group_ordinal = 0;

CREATE TEMP VIEW stated_code AS
SELECT
    source_position,
    item_ordinal,
    code_ordinal,
    split_part(pair, chr(1), 1) AS code,
    nullif(split_part(pair, chr(1), 2), '') AS code_type,
    NULL::VARCHAR AS malformed
FROM (
    SELECT *, unnest(pairs) AS pair, generate_subscripts(pairs, 1) - 1 AS code_ordinal
    FROM (SELECT *, string_split(codes, chr(2))[:-2] AS pairs FROM csv_group WHERE group_ordinal = 0));

-- In a tall file, the notes on a row with a payer belong to that rate.
CREATE TEMP TABLE stated_group AS
WITH remarks AS (
    SELECT
        csv_row.item_ordinal,
        group_ordinal,
        string_agg(DISTINCT notes, ' | ' ORDER BY notes) AS notes,
        min(malformed) FILTER (rate_count = 0) AS malformed
    FROM csv_row JOIN csv_group_row USING (source_position)
    WHERE (rate_count = 0 OR getvariable('layout') = 'wide')
        AND (notes IS NOT NULL OR malformed IS NOT NULL)
    GROUP BY ALL
)
SELECT
    source_position, item_ordinal, group_ordinal, setting, billing_class, gross_charge,
    discounted_cash, minimum, maximum,
    modifier_list(modifiers) AS modifier_codes,
    remarks.notes AS additional_generic_notes,
    remarks.malformed
FROM csv_group LEFT JOIN remarks USING (item_ordinal, group_ordinal);

CREATE TEMP VIEW stated_rate AS
SELECT
    csv_rate.* EXCLUDE (rate_in_row),
    item_ordinal,
    group_ordinal,
    rates_before + rate_in_row AS rate_ordinal
FROM csv_rate JOIN csv_group_row USING (source_position);
