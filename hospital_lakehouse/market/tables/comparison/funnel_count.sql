-- What became of the rates in `price_comparison`, for the funnel.
SELECT coalesce(sum(COLUMNS(*)), 0)::BIGINT AS '\0'
FROM (
    SELECT
        stated, not_in_dollars, placeholders, ambiguous, repeats,
        partial_contracts AS partial,
        if(no_vote_reason ^@ 'far_', counted, 0) AS implausible,
        if(no_vote_reason = 'unusable_file', counted, 0) AS unusable_file,
        if(no_vote_reason = 'same_hospital', counted, 0) AS shared_file,
        if(no_vote_reason = 'units_differ', counted, 0) AS units_differ,
        if(no_vote_reason = 'revenue_code', counted, 0) AS revenue_code,
        if(no_vote_reason IS NULL AND market_median IS NULL, counted, 0) AS too_few_hospitals
    FROM price_comparison
    WHERE plan_class IS NOT NULL
)
