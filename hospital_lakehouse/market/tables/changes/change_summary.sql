-- One row per kind of rate and of change: how many there are, and their median change in percent.
-- A median keeps every value in memory, so it is found from a tally of the distinct ones.
WITH tally AS (
    SELECT
        rate_kind, change, percent_change,
        sum(count(*)) OVER (same_kind ORDER BY percent_change) AS reached,
        sum(count(*)) OVER same_kind AS rates
    FROM rate_change
    GROUP BY rate_kind, change, percent_change
    WINDOW same_kind AS (PARTITION BY rate_kind, change)
)
SELECT
    rate_kind, change, rates,
    (
        min(percent_change) FILTER (2 * reached >= rates)
        + min(percent_change) FILTER (2 * reached > rates)
    ) / 2 AS percent_change
FROM tally
GROUP BY rate_kind, change, rates
ORDER BY rate_kind, change
