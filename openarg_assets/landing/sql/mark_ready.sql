-- A resource's newest bytes have landed. If they have just gone live, each mart on its portal is due.
WITH requests AS (
    INSERT INTO mart_refresh_requests (mart_id)
    SELECT mart_id FROM mart_definitions
    WHERE %(changed)s AND source_portals && ARRAY[%(portal)s::text, '*']
), released AS (
    DELETE FROM holds WHERE source_identity = %(source)s AND NOT %(held)s
)
INSERT INTO cached_datasets AS old (
    resource_identity, portal, source_id, title, source_url, status, table_name, landed_by_hand,
    checked_at
)
VALUES (
    %(source)s, %(portal)s::text, %(source_id)s, %(title)s, %(source_url)s, 'ready', %(table)s,
    %(by_hand)s, now()
)
ON CONFLICT (resource_identity) DO UPDATE
SET title = coalesce(nullif(excluded.title, ''), old.title),
    source_url = excluded.source_url,
    status = 'ready',
    error_category = NULL,
    error_message = NULL,
    attempt_count = 0,
    table_name = CASE WHEN %(held)s THEN old.table_name ELSE excluded.table_name END,
    rolled_back_from = CASE WHEN %(source_is_live)s THEN '{}' ELSE old.rolled_back_from END,
    landed_by_hand = old.landed_by_hand OR excluded.landed_by_hand,
    last_seen_at = greatest(old.last_seen_at, now()),
    checked_at = now()
