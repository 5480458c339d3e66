SELECT
    resource_identity,
    concat(
        'live.', view_name, ' is held at an older version by ',
        array_to_string(view_blocked_by, ', ')
    ) AS problem
FROM catalog_resources
WHERE portal = %(portal)s AND view_blocked_by IS NOT NULL
