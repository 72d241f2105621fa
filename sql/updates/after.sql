
-- Every update ends by carrying over what before.sql noted. An object that was dropped and created
-- again gets the grants that its name had, and each role gets what is new in its levels.

CREATE FUNCTION pg_temp.execute_outside_script(statement text) RETURNS void
    AS 'MODULE_PATHNAME', 'ranking_execute_outside_script' LANGUAGE c STRICT;

SELECT pg_temp.execute_outside_script(
    format('GRANT %s ON %s %s TO %s %s', g.privilege_type, m.kind, m.identity,
           CASE g.grantee WHEN 0 THEN 'PUBLIC' ELSE g.grantee::regrole::text END,
           CASE WHEN g.is_grantable THEN 'WITH GRANT OPTION' END))
FROM pg_temp.old_grant g JOIN pg_temp.member m USING (kind, name)
WHERE m.id <> g.id;

SELECT pg_temp.execute_outside_script(format('GRANT %s TO %s', p.spelt, l.grantee::regrole))
FROM pg_temp.privilege p JOIN pg_temp.old_level l USING (level)
WHERE (p.level, p.privilege) NOT IN (TABLE pg_temp.old_privilege);

DROP FUNCTION pg_temp.execute_outside_script;
DROP TABLE pg_temp.old_privilege, pg_temp.old_grant, pg_temp.old_level;
DROP VIEW pg_temp.member, pg_temp.privilege;
