\echo Use "CREATE EXTENSION ranking" to load this file. \quit

SET LOCAL search_path = pg_catalog, pg_temp;

-- The schema may have been there before. Whoever can create in it could have a function of theirs
-- chosen over one of ours, and run with a superuser's rights.
DO $$
BEGIN
    SET LOCAL search_path = pg_catalog, pg_temp;
    IF EXISTS (SELECT FROM pg_namespace, aclexplode(acldefault('n', nspowner) || nspacl) granted
               WHERE nspname = 'ranking' AND granted.privilege_type = 'CREATE'
                 AND granted.grantee NOT IN (SELECT oid FROM pg_roles WHERE rolsuper)) THEN
        RAISE 'schema "ranking" is open to roles other than superusers'
            USING ERRCODE = 'insufficient_privilege',
                  HINT = 'Drop or rename it, and CREATE EXTENSION makes one of its own.';
    END IF;
END
$$;
