-- The objects that depend on a relation or on its row type, other than its own parts.
SELECT DISTINCT coalesce(
    (pg_identify_object('pg_class'::regclass, rule.ev_class, 0)).identity,
    (pg_identify_object(link.classid, link.objid, link.objsubid)).identity
) AS name
FROM pg_class AS relation
JOIN pg_depend AS link
    ON link.refclassid = 'pg_class'::regclass AND link.refobjid = relation.oid
    OR link.refclassid = 'pg_type'::regclass AND link.refobjid = relation.reltype
LEFT JOIN pg_rewrite AS rule ON link.classid = 'pg_rewrite'::regclass AND rule.oid = link.objid
WHERE relation.oid = to_regclass(%s)
    AND link.deptype = 'n'
    AND NOT EXISTS (
        SELECT FROM pg_depend AS part
        WHERE (part.classid, part.objid, part.refobjid) = (link.classid, link.objid, relation.oid)
            AND part.deptype IN ('a', 'i')
    )
ORDER BY name
