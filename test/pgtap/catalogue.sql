-- What holds for every object of the extension: comments, dumping and privileges.
BEGIN;
SELECT no_plan();

CREATE TEMP VIEW functions AS
SELECT oid, proname::text AS name, prosecdef, proconfig, prolang FROM pg_proc
WHERE pronamespace = 'ranking'::regnamespace;
CREATE TEMP VIEW relations AS
SELECT oid, relname::text AS name, relkind, reltype FROM pg_class
WHERE relnamespace = 'ranking'::regnamespace AND relkind NOT IN ('i', 'I');

SELECT is_empty($$SELECT name FROM functions
                  WHERE name !~ '^_' AND obj_description(oid, 'pg_proc') IS NULL$$,
                'public functions have comments');
SELECT is_empty($$SELECT name FROM relations WHERE name !~ '^_'
                  AND coalesce(obj_description(oid, 'pg_class'), obj_description(reltype, 'pg_type')) IS NULL$$,
                'public relations and types have comments');
SELECT is_empty($$SELECT name, attname FROM relations JOIN pg_attribute ON attrelid = oid
                  WHERE name !~ '^_' AND attnum > 0 AND col_description(oid, attnum) IS NULL$$,
                'public columns have comments');

SELECT is_empty($$SELECT name FROM functions JOIN pg_proc USING (oid)
                  WHERE proargnames[2] IS DISTINCT FROM 'item' OR proargtypes[1] <> 'bigint'::regtype
                  GROUP BY name HAVING count(*) > 1$$,
                'nothing is overloaded, except for an item that is a bigint');
SELECT is_empty($$SELECT name FROM functions JOIN pg_language l ON l.oid = prolang
                  WHERE (prosecdef OR lanname <> 'c')
                    AND NOT coalesce('search_path=pg_catalog, pg_temp' = ANY (proconfig), false)$$,
                'search_path is pinned');
SELECT set_eq($$SELECT name FROM relations, pg_extension
                WHERE extname = 'ranking' AND relkind IN ('r', 'S') AND relations.oid <> ALL (extconfig)$$,
              ARRAY['_claim', '_redis_key', '_item_copy'], 'all but the claims and a copy is dumped');
SELECT set_eq($$SELECT name FROM relations JOIN pg_constraint ON conrelid = relations.oid
                WHERE confrelid = 'ranking._board'::regclass$$,
              ARRAY['_attribute', '_signal', '_backup', '_backup_state', '_list'],
              'counting checks no foreign key that an open drop_board would hold up');
SELECT is_empty($$SELECT name FROM relations WHERE relkind = 'r'
                  AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = oid AND indisprimary)$$,
                'tables have keys, without which a publication FOR ALL TABLES forbids deleting');

CREATE FUNCTION pg_temp.rights(role text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT 'usage' WHERE has_schema_privilege(role, 'ranking', 'USAGE')
    UNION ALL
    SELECT name FROM functions WHERE has_function_privilege(role, oid, 'EXECUTE')
    UNION ALL
    SELECT lower(privilege) || ' ' || name
    FROM relations, unnest('{SELECT,INSERT,UPDATE,DELETE,TRUNCATE,REFERENCES,TRIGGER}'::text[]) privilege
    WHERE has_table_privilege(role, oid, privilege)
    UNION ALL
    SELECT 'some of rejected' WHERE has_any_column_privilege(role, 'ranking.rejected', 'SELECT')
$$;

CREATE ROLE ranking_reader;
CREATE ROLE "ranking; Recorder";
CREATE ROLE ranking_admin;
SELECT ranking.grant_access('ranking_reader', 'admin'), ranking.grant_access('ranking_reader', 'read'),
       ranking.grant_access('ranking; Recorder', 'record'), ranking.grant_access('ranking_admin', 'admin');

SELECT set_eq($$SELECT pg_temp.rights('public')$$, '{_log_row}'::text[],
              'PUBLIC has only the trigger that a new partition needs');
SELECT set_eq($$SELECT r FROM pg_temp.rights('ranking_reader') r WHERE r !~ '^_'$$,
    '{usage,top,rank_of,ranks_of,around,size,percentile_of,chart,movers,explain_score,baseline_top,
      baseline_rank_of,describe_item,parse,select live,select items,select hourly_top,select daily_top,
      select hourly_metrics,select daily_metrics,select boards,select periods,select signals,select sources,
      select lists,select rankings,top_by,rank_history,segment_ranks,
      audience,select attributes,
      select table_sources,
      as_json,select schemas,
      select segments,select partitions,select gaps,select ignored,select status,some of rejected}'::text[], 'read');
SELECT set_eq($$SELECT pg_temp.rights('ranking; Recorder') EXCEPT SELECT pg_temp.rights('ranking_reader')$$,
              '{record,sync}'::text[], 'record');
SELECT set_eq($$SELECT pg_temp.rights('ranking_admin') EXCEPT SELECT pg_temp.rights('ranking; Recorder')$$,
    '{create_board,alter_board,drop_board,pause,resume,set_signal,drop_signal,add_source,alter_source,
      drop_source,seek,replay,rebuild,retry_rejected,backup,schedule_backups,unschedule_backups,
      create_list,alter_list,drop_list,
      add_attribute,drop_attribute,
      select blocked_users,insert blocked_users,update blocked_users,delete blocked_users,
      truncate blocked_users,
      add_table_source,alter_table_source,drop_table_source,
      skip_schema,forget_schemas,
      select rejected,insert items,update items,delete items,truncate items}'::text[], 'admin');
SELECT is_empty($$SELECT name FROM functions JOIN pg_proc p USING (oid)
                  WHERE name ~ '^_' AND p.prosecdef AND has_function_privilege('ranking_admin', oid, 'EXECUTE')$$,
                'no internal function lends its owner''s rights');

GRANT SELECT ON relations TO PUBLIC;
SET ROLE ranking_admin;
SELECT lives_ok(statement, 'admin: ' || statement) FROM unnest(ARRAY[
    $$SELECT ranking.create_board('b', 'UTC')$$, $$SELECT ranking.alter_board('b', carry => 0)$$,
    $$SELECT ranking.set_signal('b', 's', 1)$$, $$SELECT ranking.drop_signal('b', 's')$$,
    $$SELECT ranking.add_source('b', 't')$$, $$SELECT ranking.alter_source('b', 't', '{}')$$,
    $$SELECT ranking.drop_source('b', 't')$$, $$SELECT ranking.retry_rejected('b')$$,
    $$SELECT ranking.record('b', '{"type": "view", "item": 1}')$$, $$SELECT ranking.rebuild('b')$$,
    $$SELECT ranking.pause('b')$$, $$SELECT ranking.resume('b')$$, $$SELECT ranking.backup('b')$$,
    $$INSERT INTO ranking.items (board, item, hidden) VALUES ('b', '1', true)$$,
    $$SELECT payload FROM ranking.rejected$$, $$SELECT ranking.pause('b')$$]) statement;
SELECT throws_ok($$SELECT ranking.grant_access('ranking_reader', 'admin')$$, '42501');

SET ROLE ranking_reader;
SELECT lives_ok(format('SELECT * FROM ranking.%I', name), 'read: ' || name)
FROM relations WHERE name !~ '^_' AND name NOT IN ('rejected', 'blocked_users') AND relkind <> 'c';
SELECT lives_ok(format('SELECT * FROM ranking.%s', call), 'read: ' || call) FROM unnest(ARRAY[
    $$top('b')$$, $$chart('b')$$, $$baseline_top('b')$$, $$baseline_rank_of('b', '1')$$,
    $$explain_score('b', '1')$$, $$describe_item('b', '1')$$, $$top_by('b')$$,
    $$rank_history('b', '{1}')$$, $$segment_ranks('b', '{1}')$$, $$rank_of('b', 1)$$,
    $$percentile_of('b', 1)$$, $$around('b', 1)$$, $$explain_score('b', 1)$$,
    $$baseline_rank_of('b', 1)$$, $$describe_item('b', 1)$$,
    $$parse('b', '{}')$$]) call;
SELECT lives_ok('SELECT reason FROM ranking.rejected');
SELECT throws_ok('SELECT payload FROM ranking.rejected', '42501');

RESET ROLE;
SELECT ranking.revoke_access('ranking_admin');
SELECT is_empty($$SELECT pg_temp.rights('ranking_admin') EXCEPT SELECT pg_temp.rights('public')$$,
                'revoke_access leaves nothing');
SELECT lives_ok('DROP ROLE ranking_admin');

SELECT * FROM finish();
ROLLBACK;
