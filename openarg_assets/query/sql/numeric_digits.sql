-- How many digits the values of a numeric column need.
SELECT
    coalesce(length(trunc(max(abs({column})))::text), 0) AS before_point,
    coalesce(max(min_scale({column})), 0) AS after_point,
    -- Only NaN and the infinities have no scale.
    count(scale({column})) = count({column}) AS all_finite
FROM {table}
