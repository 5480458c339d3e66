-- One row per hospital and schedule. Its own rate is the national rate * own_factor + own_add_on.
WITH hospital AS (FROM adjusted_hospital JOIN medicare_factor USING (ccn)),
stay AS (
    SELECT
        publisher_id, uncompensated_care,
        if(wage_index > 1, labor_1a, labor_1b) * wage_index
            + if(wage_index > 1, nonlabor_1a, nonlabor_1b) * cost_of_living AS operating,
        operating * (1 + operating_teaching + operating_dsh)
            + capital * capital_geographic * (1 + capital_teaching + capital_dsh) AS per_weight,
        coalesce(
            (SELECT any_value(base_rate) FROM medicare_rate WHERE schedule = 'ipps'),
            labor_1a + nonlabor_1a + capital) AS national_per_weight
    FROM hospital CROSS JOIN medicare_base_rate
)
SELECT
    publisher_id, 'ipps' AS medicare_schedule, per_weight / national_per_weight AS own_factor,
    uncompensated_care AS own_add_on
FROM stay
UNION ALL
SELECT publisher_id, 'opps', 0.6 * wage_index + 0.4, 0 FROM hospital
UNION ALL
SELECT publisher_id, 'clfs', 1, 0 FROM hospital
