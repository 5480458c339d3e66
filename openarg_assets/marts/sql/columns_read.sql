-- The columns of one view that another reads. Where it takes whole rows, that is all of them.
SELECT attname AS name
FROM pg_rewrite AS rule
JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = rule.oid
JOIN pg_attribute
    ON attrelid = refobjid AND (attnum = refobjsubid OR ev_action::text ~ ':varattno 0 ')
WHERE ev_class = %(reader)s::regclass AND refobjid = %(source)s::regclass AND attnum > 0
