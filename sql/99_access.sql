
-- Who may do what. Each level includes the one before, and PUBLIC has nothing.

CREATE VIEW ranking._privilege AS
SELECT 'read' AS level, 'USAGE ON SCHEMA ranking' AS privilege
UNION ALL
SELECT CASE name WHEN 'rejected' THEN 'admin' WHEN 'blocked_users' THEN 'admin' ELSE 'read' END,
       pg_catalog.format('SELECT ON ranking.%I', name)
FROM ranking._relation WHERE kind IN ('r', 'v', 'f') AND name !~ '^_'
UNION ALL
SELECT 'read', pg_catalog.format('SELECT (%I) ON ranking.rejected', a.attname)
FROM ranking._relation r JOIN pg_catalog.pg_attribute a ON a.attrelid = r.relation
WHERE r.name = 'rejected'
  AND a.attname IN ('board', 'topic', 'partition', 'offset', 'reason', 'rejected_at', 'cluster',
                    'relation')
UNION ALL
-- Not TRIGGER: a trigger would run with the rights of whoever drops a board.
SELECT 'admin', 'INSERT, UPDATE, DELETE, TRUNCATE ON ranking.items'
UNION ALL
SELECT 'admin', 'INSERT, UPDATE, DELETE, TRUNCATE ON ranking.blocked_users'
UNION ALL
SELECT CASE WHEN p.proname IN ('top', 'rank_of', 'ranks_of', 'around', 'size', 'percentile_of',
                               'chart', 'movers', 'top_by', 'rank_history', 'segment_ranks',
                               'explain_score', 'baseline_top',
                               'baseline_rank_of', 'describe_item', 'parse', 'as_json', 'audience') THEN 'read'
            WHEN p.proname IN ('record', 'sync') THEN 'record'
            ELSE 'admin' END,
       pg_catalog.format('EXECUTE ON FUNCTION ranking.%I(%s)', p.proname,
                         pg_catalog.oidvectortypes(p.proargtypes))
FROM pg_catalog.pg_proc p
JOIN pg_catalog.pg_depend d ON d.classid = p.tableoid AND d.objid = p.oid AND d.deptype = 'e'
WHERE p.pronamespace = 'ranking'::pg_catalog.regnamespace AND p.proname !~ '^_'
  AND p.proname NOT IN ('grant_access', 'revoke_access')
UNION ALL
SELECT 'read', 'EXECUTE ON FUNCTION ranking._try_lock_items' -- for describe_item
UNION ALL
SELECT 'read', 'EXECUTE ON FUNCTION ranking._parse_v1'
UNION
-- A view reads tables with its owner's rights, but calls functions with its user's.
SELECT 'read', pg_catalog.format('EXECUTE ON FUNCTION ranking.%I', p.proname)
FROM ranking._relation v
JOIN pg_catalog.pg_rewrite r ON r.ev_class = v.relation
JOIN pg_catalog.pg_depend d ON d.classid = r.tableoid AND d.objid = r.oid
JOIN pg_catalog.pg_proc p ON p.tableoid = d.refclassid AND p.oid = d.refobjid
WHERE p.pronamespace = 'ranking'::pg_catalog.regnamespace;

CREATE FUNCTION ranking.revoke_access(role text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    privilege text;
BEGIN
    IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = role) THEN
        RAISE 'role "%" does not exist', role USING ERRCODE = 'undefined_object',
            HINT = 'Give the name of a role, without quotes. PUBLIC cannot be given access.';
    END IF;
    PERFORM ranking._require(false, format('role "%s" owns the extension', role),
                             'Its access cannot be changed. Name another role.')
    FROM pg_extension WHERE extname = 'ranking' AND pg_get_userbyid(extowner) = role;

    FOR privilege IN SELECT p.privilege FROM ranking._privilege p LOOP
        EXECUTE format('REVOKE %s FROM %I', privilege, role);
    END LOOP;
END
$$;
COMMENT ON FUNCTION ranking.revoke_access IS 'Takes back all that grant_access gave a role.';

CREATE FUNCTION ranking.grant_access(role text, level text DEFAULT 'read') RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    levels constant text[] := '{read,record,admin}';
    included text[] := levels[:array_position(levels, level)];
    privilege text;
BEGIN
    PERFORM ranking._check_value('level', level, level = ANY (levels),
        'The levels are read, record and admin.');
    PERFORM ranking.revoke_access(role);
    FOR privilege IN SELECT p.privilege FROM ranking._privilege p WHERE p.level = ANY (included)
    LOOP
        EXECUTE format('GRANT %s TO %I', privilege, role);
    END LOOP;
END
$$;
COMMENT ON FUNCTION ranking.grant_access IS
    'Sets a role''s level: read, record (which adds record and sync) or admin.';

-- A REVOKE here records all of an object's grants as initial ones, which pg_dump leaves out. So an
-- update must pass over the objects that have such a record already, and may have users' grants.
DO $$
DECLARE
    object text;
BEGIN
    SET LOCAL search_path = pg_catalog, pg_temp;
    FOR object IN
        SELECT name
        FROM (SELECT tableoid, oid, format('ROUTINE %s', oid::regprocedure) FROM pg_proc
              WHERE pronamespace = 'ranking'::regnamespace
              UNION ALL
              SELECT tableoid, oid, format('TABLE %s', oid::regclass) FROM pg_class
              WHERE relnamespace = 'ranking'::regnamespace AND relkind NOT IN ('i', 'I', 'c')
             ) o (catalogue, id, name)
        JOIN pg_depend d ON d.classid = o.catalogue AND d.objid = o.id AND d.deptype = 'e'
        WHERE NOT EXISTS (SELECT FROM pg_init_privs WHERE classoid = o.catalogue AND objoid = o.id)
    LOOP
        EXECUTE format('REVOKE ALL ON %s FROM PUBLIC', object);
    END LOOP;
END
$$;

-- PostgreSQL copies a trigger to a new partition with the rights of whoever creates that. The
-- function does nothing on a table that is not a source.
GRANT EXECUTE ON FUNCTION ranking._log_row TO PUBLIC;
