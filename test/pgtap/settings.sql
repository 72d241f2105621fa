-- Every bad setting is refused, and its nearest good neighbour is not.
BEGIN;
SELECT no_plan();
SELECT ranking.create_board('b', 'UTC'), ranking.create_board('other', 'UTC');

SELECT throws_ok(format('SELECT ranking.create_board(%L, ''UTC'')', name), '22023', NULL,
                 'board name ' || coalesce(to_json(name)::text, 'NULL'))
FROM unnest(ARRAY[NULL, '', 'A', 'a b', 'a:b', 'é', E'a\n', repeat('a', 64)]) name;

SELECT throws_ok(format('SELECT ranking.create_board(''z'', %L)', zone), '22023', NULL,
                 format('time zone %L', zone))
FROM unnest('{NULL,"",KST,CET,EST5EDT,UTC+9,+09,Asia/Seoul9,posix/Asia/Seoul,localtime}'::text[]) zone;

SELECT throws_ok(format('SELECT ranking.create_board(''z'', ''UTC'', %s => NULL)', setting), '22023',
                 NULL, setting || ' is required')
FROM unnest('{preset,periods,carry,retention,hourly_retention,history_top,id_retention,id_limit,
              rejected_retention,audiences,order_retention}'::text[])
    setting;

SELECT CASE WHEN good THEN lives_ok(statement, label)
            ELSE throws_like(statement, 'invalid ' || setting || '%', label) END
FROM (VALUES
    ('carry', ARRAY['-0.000001', '1', '0.1234567', 'NaN'], ARRAY['0', '0.999999', '0.500000000']),
    ('carry_top', '{0,-1}', '{1}'),
    ('periods', ARRAY['{}', '{day,NULL}'], ARRAY['{hour,day,week,month,24h,7d,30d}', '{60m,1d,30d}']),
    ('retention', '{23 hours,-1 day,1001 years,2 months -1 day}', '{1 day,24 hours,100 years}'),
    ('hourly_retention', '{59 minutes,2 days -1 hour}', '{1 hour}'),
    ('history_top', '{0}', '{1}'),
    ('history_percent', '{0,100.1,NaN}', '{0.001,100}'),
    ('id_retention', '{0}', '{1 second}'),
    ('rejected_retention', '{-1 second,1001 years}', '{0,90 days}'),
    ('order_retention', '{0,1001 years}', '{1 second,2 years}'),
    ('id_limit', '{0,1000000001}', '{1}'),
    ('key_prefix', ARRAY['', 'a{', E'a\n', repeat('a', 257)], ARRAY['shop:best sellers']),
    ('segment_prefix', ARRAY['', '}'], ARRAY['shop']),
    ('day_format', ARRAY['', 'YYYYMM', 'YYYYMD', 'YMMDD', 'YYYYMMDDHH24', 'YYYYMMDD-HH24',
                         'YYYY:MM:DD', 'YYYYMMDDTZ', 'DD TMMonth YYYY', '"20"YYYYMMDD'],
                   ARRAY['YYYY-MM-DD', 'YYMMDD', 'DD.MM.YYYY', 'YYYYDDD', '"top of "YYYYMMDD'])
) cases (setting, refused, accepted),
    LATERAL (SELECT false, unnest(refused) UNION ALL SELECT true, unnest(accepted)) v (good, value),
    format('%s: %s', setting, to_json(value)) label,
    format('SELECT ranking.alter_board(''b'', %s => %L)', setting, value) statement;

SELECT throws_ok(format('SELECT ranking.set_signal(''b'', %s)', arguments), '22023', NULL, arguments)
FROM unnest(ARRAY[$$NULL, 1$$, $$' ', 1$$, $$'Carry', 1$$, $$repeat('a', 65), 1$$, $$'s', NULL$$,
                  $$'s', 'NaN'$$, $$'s', '-Infinity'$$, $$'s', 1000000.000001$$, $$'s', 0.0000001$$,
                  $$'s', 1, 'price'$$, $$'s', 1, 'log_amount', 0$$, $$'s', 1, 'log_amount', 'NaN'$$,
                  $$'s', 1, 'amount', 2$$]) arguments;
SELECT lives_ok($$SELECT ranking.set_signal('b', 's', -1000000, 'log_amount', 0.000001)$$);

SELECT throws_ok(format('SELECT ranking.%s', call), '42704', NULL, call)
FROM unnest(ARRAY[$$alter_board('none')$$, $$drop_board('none')$$, $$pause('none')$$,
                  $$resume('none')$$, $$set_signal('none', 's', 1)$$, $$backup('none')$$,
                  $$drop_signal('none', 'view')$$, $$drop_signal('b', 'none')$$]) call;

SELECT ranking.create_board('floats', 'UTC', carry => 0.999999::float8, history_percent => 0.3::float8),
       ranking.set_signal('floats', 's', -999999.999999::float8, 'log_amount', 0.7::float8);
SELECT results_eq($$SELECT ARRAY[carry, history_percent, weight, scale]::text
                    FROM ranking.boards JOIN ranking.signals USING (board)
                    WHERE board = 'floats' AND signal = 's'$$,
                  ARRAY['{0.999999,0.3,-999999.999999,0.7}'], 'a driver''s floats are kept exactly');

-- Once a signal has counts, only its weight can change, and only within its sign.
UPDATE ranking._progress SET used_signals = ARRAY(SELECT id FROM ranking._signal WHERE name = 's');
SELECT lives_ok($$SELECT ranking.set_signal('b', 's', 0)$$, 'a used reversal can be muted');
SELECT throws_ok(format('SELECT ranking.set_signal(''b'', ''s'', %s)', change), '55000', NULL, change)
FROM unnest(ARRAY['1', $$value => 'count'$$, 'scale => 2']) change;
SELECT lives_ok($$SELECT ranking.set_signal('b', 's', -2)$$, 'and given a weight again');
SELECT lives_ok($$SELECT ranking.set_signal('b', 'view', -1, 'amount')$$, 'an unused one is free');
SELECT lives_ok($$SELECT ranking.drop_signal('b', 's'), ranking.set_signal('b', 's', 1)$$,
                'so is one that was dropped and added again');
SELECT lives_ok($$SELECT ranking.alter_board('b', timezone => 'utc')$$, 'the same zone is no change');

SELECT throws_like(format('SELECT ranking.alter_board(''b'', %s => ''ranking:other'')', prefix),
                   '%share Redis keys with board "other"', prefix || ' is a board''s own')
FROM unnest('{key_prefix,segment_prefix}'::text[]) prefix;

SELECT throws_like($$SELECT ranking.create_board('z', 'UTC', periods => '{Day}')$$, 'unknown period%');
SELECT throws_like($$SELECT ranking.create_board('z', 'UTC', periods => '{31d}', retention => '30 d')$$,
                   'period "31d" spans 31 days, beyond the retention%');

SELECT * FROM finish();
ROLLBACK;
