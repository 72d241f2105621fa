-- The table of items: what it refuses, and what it tells the worker.
BEGIN;
SELECT no_plan();
SELECT ranking.create_board('b', 'UTC', segment_prefix => 'ranking'), ranking.create_board('c', 'UTC');

CREATE FUNCTION pg_temp.logged_by(statement text) RETURNS text[] LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM ranking._item_change;
    EXECUTE statement;
    RETURN ARRAY(SELECT b.name || '/' || item
                 FROM ranking._item_change JOIN ranking._board b ON b.id = board_id, unnest(items) item
                 ORDER BY 1);
END
$$;

SELECT is(pg_temp.logged_by(statement), expected::text[], split_part(statement, E'\n', 1)) FROM (VALUES
    ($$INSERT INTO ranking.items VALUES ('b', '1', 'plain', NULL, false), ('b', '2', '', '{x}', false),
                                        ('c', '2', '', '{}', true)$$, '{b/2,c/2}'),
    ($$UPDATE ranking.items SET name = 'renamed'$$, '{}'),
    ($$UPDATE ranking.items SET segments = '{x}' WHERE board = 'b'$$, '{b/1}'),
    ($$UPDATE ranking.items SET segments = '{x,y}' WHERE item = '1'$$, '{b/1}'),
    ($$UPDATE ranking.items SET hidden = item = '1'$$, '{b/1,c/2}'),
    ($$UPDATE ranking.items SET item = '3' WHERE item = '1'$$, '{b/1,b/3}'),
    ($$INSERT INTO ranking.items (board, item, hidden) VALUES ('c', '2', true), ('c', '4', true)
       ON CONFLICT (board, item) DO UPDATE SET hidden = true$$, '{c/2,c/4}'),
    ($$INSERT INTO ranking.items (board, item, groups)
       VALUES ('c', '6', '{"brand": "x"}'), ('c', '7', '{}')$$, '{c/6}'),
    ($$UPDATE ranking.items SET groups = '{"brand": "x"}' WHERE item IN ('6', '7')$$, '{c/7}'),
    ($$UPDATE ranking.items SET groups = '{"brand": 5}' WHERE item = '6'$$, '{c/6}'),
    ($$DELETE FROM ranking.items$$, '{b/2,b/3,c/2,c/4,c/6,c/7}')
) steps (statement, expected);

SET session_replication_role = replica;
SELECT is(pg_temp.logged_by($$INSERT INTO ranking.items (board, item, hidden) VALUES ('b', '5', true)$$),
          '{b/5}', 'a loader that passes over triggers is logged too');
RESET session_replication_role;

SELECT is(cardinality(pg_temp.logged_by($$INSERT INTO ranking.items (board, item, hidden)
                                          SELECT 'c', n, true FROM generate_series(1, 25000) n$$)),
          25000, 'a bulk load logs every item');
SELECT is(max(cardinality(items)), 10000, 'in rows of bounded size') FROM ranking._item_change;

CREATE TEMP TABLE earlier AS SELECT id, revision FROM ranking._board;
TRUNCATE ranking.items;
SELECT ok(bool_and(b.revision > e.revision), 'TRUNCATE makes the workers start afresh')
FROM ranking._board b JOIN earlier e USING (id);

SELECT throws_ok(format('INSERT INTO ranking.items (board, item, segments) VALUES (%s)', bad), code,
                 NULL, bad)
FROM (VALUES ($$'none', '1', '{}'$$, '42704'), ($$'b', '', '{}'$$, '22023'),
             ($$'b', repeat('é', 129), '{}'$$, '22023'), ($$'b', '1', '{x,NULL}'$$, '22023'),
             ($$'b', '1', '{""}'$$, '22023'), ($$'b', '1', '{{x},{y}}'$$, '22023'),
             ($$'b', '1', ARRAY[repeat('é', 129)]$$, '22023'),
             ($$'b', '1', ARRAY(SELECT generate_series(0, 10000)::text)$$, '22023'),
             ($$'b', '1', '{c}'$$, '22023'), ($$'b', '1', '{c:shoes}'$$, '22023')) cases (bad, code);
SELECT throws_like(format($$INSERT INTO ranking.items (board, item, groups) VALUES ('b', '1', %L)$$, bad),
                   'invalid group%', 'groups ' || left(bad, 20))
FROM unnest(ARRAY['"x"', '[]', 'null', '{"a": ""}', '{"a": true}', '{"a": ["x"]}', '{"a": {}}',
                  '{"a": 1e300}', format('{"a": "%s"}', repeat('é', 129))]) bad;
SELECT lives_ok($$INSERT INTO ranking.items (board, item, groups)
                  VALUES ('b', 'g', jsonb_build_object('a', repeat('é', 128), 'b', 7, 'c', NULL))$$);
SELECT lives_ok($$INSERT INTO ranking.items (board, item, segments)
                  VALUES ('b', repeat('é', 128), ARRAY['b', 'cc', 'shoes', '{a:b}'])$$);
SELECT throws_ok($$UPDATE ranking.items SET board = 'none'$$, '42704');
SELECT throws_like($$SELECT ranking.create_board('shoes', 'UTC')$$,
                   'segment "shoes" of board "b" would share Redis keys with board "shoes"');

INSERT INTO ranking.items (board, item) VALUES ('c', '1');
INSERT INTO ranking.daily_top SELECT unnest('{b,c}'::text[]), '2026-03-14', 1, 1, '1', 1;
INSERT INTO ranking.hourly_top SELECT unnest('{b,c}'::text[]), '2026-03-14', 1, 1, '1', 1;
SELECT ranking.drop_board('b');
SELECT results_eq(format($$SELECT board FROM ranking.%s WHERE board IN ('b', 'c')$$, kept),
                  ARRAY['c'], 'drop_board takes only its own ' || kept)
FROM unnest('{items,daily_top,hourly_top}'::text[]) kept;

SELECT * FROM finish();
ROLLBACK;
