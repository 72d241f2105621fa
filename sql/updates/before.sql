
-- Every update begins by noting who may do what, for after.sql to carry over.

CREATE VIEW pg_temp.member AS
SELECT o.*
FROM (SELECT tableoid AS catalogue, oid AS id, 'ROUTINE' AS kind, proname AS name,
             oid::regprocedure::text AS identity, proowner AS owner, proacl AS acl
      FROM pg_proc
      UNION ALL
      SELECT tableoid, oid, 'TABLE', relname, oid::regclass::text, relowner, relacl
      FROM pg_class) o
JOIN pg_depend d ON d.classid = o.catalogue AND d.objid = o.id AND d.deptype = 'e'
JOIN pg_extension e ON e.tableoid = d.refclassid AND e.oid = d.refobjid
WHERE e.extname = 'ranking';

-- Functions go by name alone, since a new form of one gets the grants that the old form has.
CREATE VIEW pg_temp.privilege AS
SELECT level, privilege AS spelt, regexp_replace(privilege, '^(EXECUTE .*)\(.*', '\1') AS privilege
FROM ranking._privilege;

CREATE TABLE pg_temp.old_privilege AS SELECT DISTINCT level, privilege FROM pg_temp.privilege;

CREATE TABLE pg_temp.old_grant AS
SELECT m.id, m.kind, m.name, a.grantee, a.privilege_type, a.is_grantable
FROM pg_temp.member m, aclexplode(m.acl) a WHERE a.grantee <> m.owner;

-- Levels are not stored, so a role has one if it was granted all of its functions. The read level
-- is told by its private functions alone, as an administrator may have revoked some of the others.
CREATE TABLE pg_temp.old_level AS
WITH sign AS (
    SELECT p.level, m.id, count(*) OVER (PARTITION BY p.level) AS needed
    FROM pg_temp.member m
    JOIN pg_temp.old_privilege p ON p.privilege = format('EXECUTE ON FUNCTION ranking.%I', m.name)
    WHERE m.kind = 'ROUTINE' AND (p.level <> 'read' OR m.name ~ '^_')
)
SELECT g.grantee, s.level
FROM sign s JOIN pg_temp.old_grant g ON g.kind = 'ROUTINE' AND g.id = s.id AND g.grantee <> 0
GROUP BY g.grantee, s.level, s.needed HAVING count(DISTINCT s.id) = s.needed;
