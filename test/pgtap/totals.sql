-- Metrics, the baseline and explain_score, over totals that are stored here byte by byte.
BEGIN;
SELECT no_plan();
SELECT ranking.create_board('b', 'America/Chicago', retention => '100 years',
                            hourly_retention => '100 years'),
       ranking.create_board('other', 'UTC');

CREATE FUNCTION pg_temp.store(board text, unit text, at timestamptz, entries bytea) RETURNS void
LANGUAGE sql AS $$
    WITH stored AS (
        INSERT INTO ranking._window (board_id, period, start, day, revision, recorded)
        SELECT id, unit, date_trunc(unit, at, timezone), timezone(timezone, at), 1, false
        FROM ranking._board WHERE name = board RETURNING id)
    INSERT INTO ranking._chunk (window_id, node, entries) SELECT id, 0, '\x01' || entries FROM stored
$$;

-- Monday: A has ten views, B five likes and C an order. Tuesday: C has a view.
SELECT pg_temp.store('b', 'day', '2026-03-09 12:00Z', '\x 0041020a 00420405 00430801'),
       pg_temp.store('b', 'day', '2026-03-10 12:00Z', '\x 00430201'),
-- The hour that Chicago lives twice.
       pg_temp.store('b', 'hour', '2025-11-02 01:30-05', '\x 00410201'),
       pg_temp.store('b', 'hour', '2025-11-02 01:30-06', '\x 00420202'),
-- Sums of -0.000004 and of 2^90 millionths.
       pg_temp.store('b', 'day', '2025-01-01 12:00Z', '\x 0041090107 00420901 80808080808080808080808080 01'),
-- Whatever reads these fails.
       pg_temp.store('b', 'day', '2024-01-01 12:00Z', '\xff'),
       pg_temp.store('other', 'day', '2026-03-09 12:00Z', '\xff');

SELECT is((SELECT string_agg(concat_ws(' ', rank, item, score), ', ')
           FROM ranking.baseline_top('b', period, at => at::timestamptz)), expected, period || ' ' || at)
FROM (VALUES ('day', '2026-03-09 12:00Z', '1 B 1, 1 A 1, 3 C 0.7'),
             ('day', '2026-03-10 12:00Z', '1 C 0.17, 2 B 0.1, 2 A 0.1'),
             ('day', '2026-03-11 12:00Z', '1 C 0.017, 2 B 0.01, 2 A 0.01'),
             ('day', '2026-03-15 12:00Z', '1 C 2e-06, 2 B 1e-06, 2 A 1e-06'),
             ('day', '2026-03-16 12:00Z', NULL),
             ('week', '2026-03-15 12:00Z', '1 B 1, 1 A 1, 3 C 0.8'),
             ('week', '2026-03-16 12:00Z', NULL),
             ('month', '2026-03-01 12:00Z', '1 B 1, 1 A 1, 3 C 0.8'),
             ('7d', '2026-03-16 12:00Z', '1 C 0.1'),
             ('30d', '2026-04-08 12:00Z', '1 C 0.1'),
             ('hour', '2025-11-02 01:59-06', '1 B 0.2, 2 A 0.01'),
             ('24h', '2025-11-03 00:00-06', '1 B 0.2')) cases (period, at, expected);

SELECT results_eq($$SELECT rank::int, item FROM ranking.baseline_top('b', 'day', 1, 1, '2026-03-09 12:00Z')$$,
                  $$VALUES (1, 'A')$$, 'a tie keeps its rank on the next page');
SELECT is(ranking.baseline_rank_of('b', 'C', at => '2026-03-09 12:00Z')::text, '(3,C,0.7)');
SELECT is(ranking.baseline_rank_of('b', 'D', at => '2026-03-09 12:00Z')::text, '(,D,)');
SELECT results_eq(
    $$SELECT signal, lines::int, points FROM ranking.explain_score('b', 'C', at => '2026-03-10 12:00Z')$$,
    $$VALUES ('view', 1, 0.1), ('carry', NULL, 0.07)$$);

SELECT throws_ok(format('SELECT ranking.%s', call), '22023', NULL, call)
FROM unnest(ARRAY[$$baseline_top('b', 'year')$$, $$baseline_top('b', n => -1)$$,
                  $$baseline_top('b', skip => NULL)$$, $$baseline_top('b', at => '1900-01-01')$$,
                  $$baseline_rank_of('b', 'A', segment => repeat('a', 257))$$,
                  $$explain_score('b', 'A', at => 'infinity')$$]) call;

SELECT ranking.alter_board('b', carry_top => 1);
SELECT results_eq($$SELECT item, score FROM ranking.baseline_top('b', at => '2026-03-10 12:00Z')$$,
                  $$VALUES ('C', 0.1::float8), ('B', 0.1)$$, 'of tied leaders, the greater item carries');
SELECT is(sum(points), 0.1, 'explain_score follows carry_top')
FROM ranking.explain_score('b', 'C', at => '2026-03-10 12:00Z');

INSERT INTO ranking.items VALUES ('b', 'B', NULL, '{x}', true), ('b', 'C', NULL, '{x}', false);
SELECT is(ranking.baseline_rank_of('b', 'C', at => '2026-03-09 12:00Z')::text, '(2,C,0.7)');
SELECT is(ranking.baseline_rank_of('b', 'C', 'day', '2026-03-09 12:00Z', 'x')::text, '(1,C,0.7)');

SELECT results_eq($$SELECT total::text FROM ranking.daily_metrics
                    WHERE board = 'b' AND day = '2025-01-01' ORDER BY item$$,
                  ARRAY['-0.000004', '1237940039285380274899.124224'], 'totals are exact');

-- A late view, in version 2 of the format, joins ten that 0.1.0 counted.
INSERT INTO ranking._chunk (window_id, node, entries)
SELECT id, 0, '\x02 00410201' FROM ranking._window WHERE day = '2026-03-09' AND board_id = ranking._board_id('b');
SELECT is((lines, total, quantity, amount, unpriced, people)::text, '(11,11,,,,)',
          'a window that 0.1.0 counted in lacks the newer measures')
FROM ranking.daily_metrics WHERE board = 'b' AND day = '2026-03-09' AND item = 'A';
INSERT INTO ranking._chunk (window_id, node, entries)
SELECT id, 0, '\x02 0041030001' FROM ranking._window WHERE day = '2026-03-09' AND board_id = ranking._board_id('b');
SELECT is(lines, 10::bigint, 'a line can be taken back')
FROM ranking.daily_metrics WHERE board = 'b' AND day = '2026-03-09' AND item = 'A';

SELECT throws_ok('SELECT count(*) FROM ranking.daily_metrics', 'XX001', NULL, 'damage is noticed');

CREATE TEMP TABLE product AS SELECT unnest('{A,C}'::text[]) AS id;
ANALYZE product;
CREATE FUNCTION pg_temp.plan_of(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE plan text;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    RETURN plan;
END
$$;

CREATE TEMP VIEW filters AS
SELECT $$SELECT sum(lines)::int FROM ranking.daily_metrics
         WHERE board = 'b' AND day >= '2026-01-01' AND $$ || condition AS query, *
FROM (VALUES ('true', 17, 'whole windows'), ($$signal IN ('view', 'like')$$, 16, 'whole windows'),
             ($$item = 'C'$$, 2, 'chosen items'), ($$item = ANY ('{C,A,C,NULL}')$$, 12, 'chosen items'),
             ($$item = repeat('C', 65537)$$, NULL, 'chosen items'),
             ('item = (SELECT NULL)', NULL, 'chosen items'),
             ('item IN (SELECT id FROM product)', 12, 'chosen items'),
             ($$item <> ALL ('{A,B}')$$, 2, 'whole windows'),
             ($$item = signal$$, NULL, 'whole windows')) cases (condition, lines, reads);
SELECT results_eq(query, ARRAY[lines], condition) FROM filters;
SELECT matches(pg_temp.plan_of(query), reads, condition || ' reads ' || reads) FROM filters;

SET LOCAL plan_cache_mode = force_generic_plan;
PREPARE one_item(text, date, text) AS
SELECT sum(lines)::int FROM ranking.daily_metrics WHERE board = $1 AND day >= $2 AND item = $3;
SELECT results_eq($$EXECUTE one_item('b', '2026-01-01', 'C')$$, ARRAY[2]);
SELECT matches(pg_temp.plan_of($$EXECUTE one_item('b', '2026-01-01', 'C')$$), 'chosen items');

SELECT ranking.drop_signal('b', 'view'), ranking.set_signal('b', 'view', 1);
SELECT results_eq($$EXECUTE one_item('b', '2026-01-01', 'C')$$, ARRAY[1], 'a signal restarts at zero');
SELECT is(ranking.baseline_rank_of('b', 'A', at => '2026-03-09 12:00Z')::text, '(,A,)');

DELETE FROM ranking._window WHERE day NOT BETWEEN '2025-11-02' AND '2025-11-02';
SELECT is(sum(lines), 3.0, 'with no window named, every one is read') FROM ranking._totals;

SELECT * FROM finish();
ROLLBACK;
