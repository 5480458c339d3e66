-- Each placed charge with the ids of the service that it prices. Where a service is only ever
-- priced for both settings, the two share an id, and so their prices.
SELECT
    *,
    -- A catalog's integers are signed, so a hash gives up one bit.
    (hash(context_key, setting) >> 1)::BIGINT AS service_key,
    (hash(context_key, run_id, if(shares_id, 'both', setting)) >> 1)::BIGINT AS service_id
FROM placed_charge
JOIN (
    SELECT context_key, run_id, bool_and(for_both) AS shares_id FROM placed_charge GROUP BY ALL
) USING (context_key, run_id)
