-- Lists: how their settings are stored, what follows the board, and what is refused.
BEGIN;
SELECT no_plan();
SELECT ranking.create_board('b', 'UTC', carry_top => 5, history_percent => 50),
       ranking.set_signal('b', 'cart.add', 0.3);
INSERT INTO ranking.items (board, item, name, segments, groups)
VALUES ('b', '1', 'Mug', '{shoes}', '{"brand": "Acme"}');

SELECT ranking.create_list('plain', 'b'),
       ranking.create_list('sold', 'b', '{" Order.Quantity": 1.50, "cart.add": 2, "cart.add.lines": 0}',
                           '{7d,day,7d}', history_top => 3),
       ranking.create_list('hot', 'b', periods => '{72h}', half_life => '1 month'),
       ranking.create_list('rate', 'b', '{"order": 1}', per => '{"view": 1}'),
       ranking.create_list('brands', 'b', group_by => 'brand');

SELECT is(weights::text, '{"cart.add.lines": 0, "cart.add.total": 2, "order.quantity": 1.5}',
          'weights name their measures') FROM ranking.lists WHERE list = 'sold';
SELECT is(periods, '{7d,day}', 'periods keep their order') FROM ranking.lists WHERE list = 'sold';
SELECT is(half_life::text, '30 days') FROM ranking.lists WHERE list = 'hot';

SELECT ranking.alter_board('b', carry => 0.2, periods => '{day}', key_prefix => 'shop:b');
SELECT results_eq(
    $$SELECT concat_ws(' ', list, periods, carry, carry_top, prior, history_top, history_percent,
                       key_prefix, own_settings) FROM ranking.lists ORDER BY list$$,
    ARRAY['brands {day} 0.2 5 100 50 shop:brands {group_by}',
          'hot {72h} 0 100 50 shop:hot {half_life,periods}',
          'plain {day} 0.2 5 100 50 shop:plain {}',
          'rate {day} 0 10 100 50 shop:rate {per,weights}',
          'sold {7d,day} 0.2 5 3 shop:sold {history_top,periods,weights}'],
    'what is left out follows the board');

SELECT ranking.alter_list('hot', rising => 3, reset => '{half_life}');
SELECT is(own_settings, '{periods,rising}', 'reset takes a setting off')
FROM ranking.lists WHERE list = 'hot';

CREATE TEMP TABLE earlier AS SELECT revision - rescorings AS restarts FROM ranking._board WHERE name = 'b';
SELECT ranking.create_list('brief', 'b'), ranking.alter_list('brief', key_prefix => 'elsewhere'),
       ranking.create_list('brief', 'b', if_not_exists => true), ranking.drop_list('brief');
SELECT is(revision - rescorings, restarts, 'no change to a list restarts the worker')
FROM ranking._board, earlier WHERE name = 'b';

CREATE FUNCTION pg_temp.refusal(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    hint text;
BEGIN
    EXECUTE statement;
    RETURN 'accepted';
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
    RETURN CASE hint WHEN '' THEN 'no hint: ' ELSE '' END || SQLERRM;
END
$$;

SELECT alike(pg_temp.refusal(format($$SELECT ranking.create_list('x', 'b', %s)$$, given)), message, given)
FROM (VALUES
    ($$'{"orders": 1}'$$, 'board "b" has no signal "orders", %weights'),
    ($$per => '{"views.lines": 1}'$$, 'board "b" has no signal "views", %per'),
    ($$'{"order.units": 1}'$$, 'unknown measure "units" in weights'),
    ($$'{"order": 1, "ORDER.total": 2}'$$, '"order.total" is named twice%'),
    ($$'{"order.people": 1}'$$, 'signal "order" does not count people'),
    ($$'{}'$$, 'invalid weights%'), ($$'[1]'$$, 'invalid weights%'),
    ($$'{"order": "1"}'$$, 'invalid weight of%'), ($$'{"order": null}'$$, 'invalid weight of%'),
    ($$'{"order": 1000001}'$$, 'invalid weight of%'), ($$'{"order": 1e-7}'$$, 'invalid weight of%'),
    ($$group_by => 'brnad'$$, 'no item of board "b" has a group "brnad"'),
    ($$group_by => ''$$, 'invalid group_by%'),
    ($$periods => '{}'$$, 'invalid periods%'), ($$periods => '{7d,NULL}'$$, 'invalid periods%'),
    ($$periods => '{7m}'$$, '%"7m"%'),
    ($$half_life => '1 h', rising => 2$$, 'half_life and rising exclude each other'),
    ($$rising => 2, per => '{"view": 1}'$$, 'rising and per exclude each other'),
    ($$per => '{"view": 1}', carry => 0.1$$, 'per and carry exclude each other'),
    ($$half_life => '1 h', carry_top => 3$$, 'half_life and carry_top exclude each other'),
    ($$prior => 1$$, 'prior needs rising or per'),
    ($$half_life => '1 h'$$, 'half_life needs a rolling period'),
    ($$periods => '{7d}', half_life => '0'$$, 'invalid half_life%'),
    ($$rising => 2$$, 'rising does not work with period "day"'),
    ($$periods => '{60m}', rising => 2$$, 'rising does not work with period "60m"'),
    ($$periods => '{1d}', rising => 0$$, 'invalid rising%'),
    ($$periods => '{1d}', rising => 61$$, 'invalid rising%'),
    ($$periods => '{1d}', rising => 1, prior => 0$$, 'invalid prior%'),
    ($$per => '{"view": 1}', prior => 'NaN'$$, 'invalid prior%'),
    ($$minimum => 'Infinity'$$, 'invalid minimum%'), ($$carry => 1$$, 'invalid carry%'),
    ($$periods => '{3h}', rising => 14$$, 'period "3h" with rising 14 spans %hourly_retention%'),
    ($$periods => '{25h}', rising => 7$$, 'period "25h" with rising 7 spans 15 days 01:00:00%'),
    ($$periods => '{201d}', rising => 1$$, 'period "201d" with rising 1 spans 402 days%'),
    ($$history_top => 0$$, 'invalid history_top%'), ($$day_format => 'YYYY'$$, 'invalid day_format%'),
    ($$key_prefix => '{a}'$$, 'invalid key_prefix%'),
    ($$key_prefix => 'shop:b'$$, 'list "x" would share Redis keys with board "b"'),
    ($$key_prefix => 'shop:hot:shoes'$$, 'segment "shoes" of list "hot" would share % list "x"')
) cases (given, message);

SELECT alike(pg_temp.refusal('SELECT ranking.' || call), message, call)
FROM (VALUES
    ($$create_list('A', 'b')$$, 'invalid list name%'),
    ($$create_list('x', 'none')$$, 'board "none" does not exist'),
    ($$create_list('hot', 'b')$$, 'list "hot" already exists'),
    ($$create_list('b', 'b')$$, 'a board or list named "b" already exists'),
    ($$create_board('hot', 'UTC')$$, 'a board or list named "hot" already exists'),
    ($$alter_list('none')$$, 'list "none" does not exist'),
    ($$drop_list(NULL)$$, 'list "<NULL>" does not exist'),
    ($$drop_list('b')$$, '"b" is a board, not a list'),
    ($$alter_list('hot', reset => '{name}')$$, 'invalid reset%'),
    ($$alter_list('hot', rising => 2, reset => '{rising}')$$, 'rising is both given and reset'),
    ($$alter_list('hot', reset => '{periods}')$$, 'rising does not work with period "day"'),
    ($$alter_board('b', hourly_retention => '9 days')$$, 'this change would break list "hot": %'),
    ($$drop_signal('b', 'Order')$$, '%"order", which is needed by list "rate", list "sold"'),
    ($$drop_signal('b', 'view')$$, '%"view", which is needed by list "rate"'),
    ($$drop_board('b')$$, 'cannot drop board "b", which is needed by list "brands", list "hot", %'),
    ($$create_list('x' || n, 'b') FROM generate_series(1, 28) n$$, '%more than 32 lists'),
    ($$create_list('y', 'b', periods => '{200d}', rising => 1, carry => 0)$$, 'accepted'),
    ($$set_signal('b', 'like', people => true)$$, 'accepted'),
    ($$alter_list('y', '{"like.people": 1}')$$, 'accepted'),
    ($$set_signal('b', 'like', people => false)$$, 'this change would break list "y": %people'),
    ($$drop_signal('b', 'unlike')$$, 'accepted')
) cases (call, message);

SELECT is(pg_temp.refusal($$INSERT INTO ranking.items (board, item) VALUES ('hot', '1')$$),
          'list "hot" has no items of its own');
DELETE FROM ranking._item_change;
INSERT INTO ranking.items (board, item, name, hidden) VALUES ('brands', '1', 'One', true);
SELECT results_eq('SELECT board_id, list_id, items FROM ranking._item_change',
                  $$SELECT board_id, id, ARRAY['1'] FROM ranking._list WHERE name = 'brands'$$,
                  'a change to a group is logged for its board');
SELECT is(ARRAY(SELECT (ranking.describe_item(name, '1')).name FROM unnest('{b,hot,brands}'::text[]) name),
          '{Mug,Mug,One}', 'only a list of groups has names of its own');

SELECT ranking.drop_board('b', cascade => true);
SELECT is_empty($$SELECT list FROM ranking.lists WHERE board = 'b'
                  UNION SELECT board FROM ranking.items WHERE board IN ('b', 'brands')$$,
                'cascade drops the lists and their rows');

SELECT * FROM finish();
ROLLBACK;
