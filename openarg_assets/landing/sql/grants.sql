-- The commands that would repeat a relation's grants.
SELECT concat(
    'GRANT ', privilege_type, ' ON ', oid::regclass,
    ' TO ', CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
    CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END
) AS command
FROM pg_class, aclexplode(relacl)
WHERE oid = to_regclass(%s) AND grantee <> relowner
