-- Medicare's rates can be the yardstick if they cover most common services in each setting. Only
-- CMS's own tables also give each MS-DRG its type, and each code its APC.
SELECT
    bool_and(is_covered) AS has_medicare,
    (SELECT count(drg_type) > 0 AND count(paid_under) > 0 FROM benchmark) AS has_service_lines
FROM (
    SELECT 2 * count(medicare_rate) > count(*) AS is_covered
    FROM benchmark
    WHERE in_basket AND service_line NOT IN ('lab', 'other')
    GROUP BY setting
)
