/*
computed_once = true
*/
-- Each line, and each figure that it is a part of: its own, its setting's and the overall one.
-- Lines are combined by their share of the mix. A basket has no mix, and its services are pooled.
WITH line AS (
    SELECT setting, service_line, count(*) AS services, if($has_basket, NULL, any_value(share))
        AS mixed
    FROM studied_service
    LEFT JOIN mix USING (service_line)
    WHERE basis = 'contract' AND ($setting IS NULL OR setting = $setting)
    GROUP BY setting, service_line
)
SELECT
    setting, service_line, part,
    if($has_basket, NULL, if(part = service_line, 1, mixed)) AS share,
    list(service_line) OVER same_part AS part_lines,
    sum(share) OVER same_part AS part_share,
    count(DISTINCT setting) OVER same_part AS part_settings,
    sum(services) OVER same_part AS part_services,
    -- A basket's figure needs five services or most of a smaller basket, and a tenth of a large
    -- one.
    greatest(least(5, part_services // 2 + 1), part_services // 10) AS basket_minimum
FROM line, unnest([service_line, setting, 'overall']) AS parts(part)
WHERE part = service_line OR $has_basket OR mixed > 0
WINDOW same_part AS (PARTITION BY part)
