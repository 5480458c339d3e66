-- How many digits the values of a numeric column need.
SELECT
    coalesce(length(trunc(max(abs({column})))::text), 0) AS before_point,
    coalesce(max(min_scale({column})), 0) AS after_point,
    -- Significant digits, of the values that have unusually many decimal places.
    coalesce(max(length(btrim(translate({column}::text, '-.', ''), '0')))
        FILTER (WHERE min_scale({column}) > {usual_scale}), 0) AS longest_fraction,
    -- Only NaN and the infinities have no scale.
    count(scale({column})) = count({column}) AS all_finite
FROM {table}
