-- Whether Medicare's rates can be the yardstick: they cover most common services in each setting.
SELECT bool_and(is_covered)
FROM (
    SELECT 2 * count(medicare_rate) > count(*) AS is_covered
    FROM benchmark
    WHERE in_basket AND service_line NOT IN ('lab', 'other')
    GROUP BY setting
)
