-- One row per hospital, plan class, basis and line, setting or whole. By payer, one for each
-- insurer.
WITH judged AS (
    SELECT
        *,
        CASE
            WHEN fault IS NOT NULL THEN fault
            -- An emergency claim holds all the tests of the visit, which Medicare's rate does not.
            WHEN basis = 'paid' AND service_line = 'emergency' THEN 'whole_visit'
            WHEN services = 0 THEN 'too_few_services'
            WHEN $has_basket THEN NULL
            WHEN claims < 30 THEN 'too_few_claims'
            WHEN basis = 'contract' AND services < services_needed THEN 'too_few_services'
        END AS line_fault,
        line_fault IS NULL AS counts
    FROM (FROM line_total UNION ALL BY NAME FROM market_total)
),
combined AS (
    SELECT
        publisher_id, plan_class, payer, basis, yardstick, part,
        weighted_avg(if(counts, dollars / yardstick_dollars, NULL),
            coalesce(share, yardstick_dollars))
            AS mixed_ratio,
        coalesce(sum(claims) FILTER (counts), sum(claims)) AS part_claims,
        coalesce(sum(services) FILTER (counts), sum(services)) AS used_services,
        sum(partial_services) AS partial_services,
        max(insurers) AS insurers,
        CASE WHEN NOT $has_basket AND bool_and(part = service_line)
            THEN sum(dollars) / sum(claims) END
            AS dollars_per_claim,
        any_value(part_lines) AS lines,
        list(service_line) FILTER (counts) AS counted_lines,
        CASE
            WHEN NOT bool_or(counts) THEN min(line_fault)
            WHEN $has_basket AND used_services < any_value(basket_minimum) THEN 'too_few_services'
            WHEN part_claims < 30 THEN 'too_few_claims'
            WHEN part = 'overall' AND (
                3 * sum(share) FILTER (counts) < 2 * any_value(part_share)
                OR NOT $has_basket
                    AND count(DISTINCT setting) FILTER (counts) < any_value(part_settings)
            ) THEN 'too_few_lines'
        END AS part_fault,
        CASE WHEN part_fault IS NULL THEN mixed_ratio END AS ratio,
        yardstick = if(basis = 'paid', 'medicare', $yardstick) AS is_main
    FROM judged
    JOIN line_part USING (setting, service_line)
    GROUP BY publisher_id, plan_class, payer, basis, yardstick, part
),
compared AS (
    SELECT
        publisher_id, plan_class, payer, basis, part AS service_line,
        max(ratio) FILTER (is_main) AS main_ratio,
        max(ratio) FILTER (yardstick = 'medicare') AS medicare_ratio,
        max(used_services) FILTER (yardstick = 'medicare') AS medicare_services,
        max(ratio) FILTER (yardstick = 'own_medicare') AS own_ratio,
        max(used_services) FILTER (yardstick = 'own_medicare') AS own_services,
        arg_max(
            struct_pack(
                part_claims, used_services, partial_services, insurers, dollars_per_claim, lines,
                counted_lines, part_fault),
            (ratio IS NOT NULL, is_main, yardstick = 'medicare')) AS shown
    FROM combined
    GROUP BY ALL
)
SELECT
    publisher_id, hospital_name, display_name, city, state, plan_class, payer, basis, service_line,
    if(file_fault IS NULL, main_ratio, NULL) AS ratio,
    if(file_fault IS NULL, round(100 * medicare_ratio, 1), NULL) AS percent_of_medicare,
    -- The two percents must be of the same services.
    if(file_fault IS NULL AND own_services = medicare_services, round(100 * own_ratio, 1), NULL)
        AS percent_of_own_medicare,
    if(file_fault IS NULL, round(shown.dollars_per_claim, 2), NULL) AS dollars_per_claim,
    shown.part_claims AS claims,
    shown.used_services AS services,
    coalesce(medicare_services, 0) AS medicare_services,
    shown.partial_services,
    shown.insurers,
    list_sort([
        line FOR line IN list_distinct(shown.lines)
        IF NOT list_contains(coalesce(shown.counted_lines, []), line)
    ]) AS missing_lines,
    coalesce(file_fault, shown.part_fault) AS no_figure_reason
FROM compared
JOIN current_file USING (publisher_id)
