-- One side as a percent of another, on the services that both price. The sides are two insurers at
-- one hospital, or else two hospitals: for one insurer, or for all (an empty place).
WITH offered AS MATERIALIZED (
    SELECT
        if($pairs_payers, publisher_id, coalesce(payer, '')) AS place,
        if($pairs_payers, payer, publisher_id) AS side,
        plan_class, basis, code_key, setting, coalesce(drug_unit, '') AS unit, service_line,
        services_needed, weight, claims, amount
    FROM studied_price
    WHERE amount IS NOT NULL AND fault IS NULL
),
paired AS (
    SELECT
        place, plan_class, basis, setting, one.service_line, one.side, other.side AS other_side,
        one.services_needed, one.amount, other.amount AS other_amount,
        one.claims, other.claims AS other_claims,
        -- A paid amount counts for as much as the smaller number of claims allows.
        CASE
            WHEN one.weight IS NULL THEN coalesce(1 / (1 / one.claims + 1 / other.claims), 1)
            WHEN $weights_are_counts THEN one.weight
            ELSE one.weight / sqrt(one.amount * other.amount)
        END AS quantity
    FROM offered AS one
    JOIN offered AS other USING (place, plan_class, basis, code_key, setting, unit)
    WHERE one.side <> other.side AND one.amount / other.amount BETWEEN 0.05 AND 20
),
line AS (
    SELECT
        place, plan_class, basis, setting, service_line, side, other_side,
        sum(quantity * amount) AS dollars,
        sum(quantity * other_amount) AS other_dollars,
        count(*) AS line_services,
        sum(claims) AS line_claims,
        sum(other_claims) AS other_line_claims
    FROM paired
    GROUP BY place, plan_class, basis, setting, service_line, side, other_side
    HAVING $has_basket OR if(basis = 'paid',
        least(line_claims, other_line_claims) >= 30, line_services >= any_value(services_needed))
),
combined AS (
    SELECT
        place, plan_class, basis, side, other_side, part AS service_line,
        -- Either way, the two directions are each other's inverse.
        100 * if($has_basket, sum(dollars) / sum(other_dollars),
            exp(weighted_avg(ln(dollars / other_dollars), share))) AS percent_of_other,
        sum(line_services) AS services,
        sum(line_claims) AS claims,
        sum(other_line_claims) AS other_claims,
        any_value(part_lines) AS lines,
        list(line.service_line) AS shared_lines,
        coalesce(sum(share) / any_value(part_share), services / any_value(part_services)) AS covered
    FROM line
    JOIN line_part USING (setting, service_line)
    GROUP BY place, plan_class, basis, side, other_side, part
    HAVING (NOT $has_basket OR services >= any_value(basket_minimum))
        AND coalesce(least(claims, other_claims), 30) >= 30
)
SELECT
    *,
    list_sort([line FOR line IN list_distinct(lines) IF NOT list_contains(shared_lines, line)])
        AS missing_lines
FROM combined
-- Paid amounts are the better basis, unless they cover under half of the mix and contracts cover
-- more.
QUALIFY basis = arg_max(basis, if(service_line <> 'overall', -1,
        if(basis = 'paid' AND covered >= 0.5, 2, covered)) + if(basis = 'paid', 0.001, 0))
    OVER (PARTITION BY place, plan_class, side, other_side)
