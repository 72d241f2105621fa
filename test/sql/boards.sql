-- Managing boards. Nothing commits, so no worker starts.
\set SHOW_CONTEXT never
\set ON_ERROR_ROLLBACK on
\pset tuples_only on
\pset format unaligned
BEGIN;
SET IntervalStyle = postgres;

SELECT ranking.create_board('all', 'asia/seoul');
SELECT * FROM ranking.boards;
SELECT ranking.create_board('all', 'UTC');
SELECT ranking.create_board('all', 'UTC', if_not_exists => true);

-- Settings that are left out stay, and NULL clears the two that can be absent.
SELECT ranking.alter_board('all', carry_top => 5, history_percent => 2.5, periods => '{7d,day,day}');
SELECT ranking.alter_board('all', timezone => 'Etc/GMT+5', key_prefix => 'shop');
SELECT * FROM ranking.boards;
SELECT ranking.alter_board('all', carry_top => NULL, segment_prefix => 'part');
SELECT ranking.alter_board('all', key_prefix => 'ranking:all', day_format => 'YYYY-MM-DD');
SELECT * FROM ranking.boards;
SELECT ranking.alter_board('all', history_percent => NULL), ranking.pause('all');
SELECT history_percent, paused FROM ranking.boards;
SELECT ranking.resume('all');
SELECT paused FROM ranking.boards;

-- A copy is paused until it is claimed.
UPDATE ranking._claim SET database = 'another';
SELECT paused FROM ranking.boards;
SELECT ranking.resume('all');
SELECT paused FROM ranking.boards;

-- Each kind of refusal says what to do.
SELECT ranking.create_board('Best Sellers', 'UTC');
SELECT ranking.create_board('b', 'KST');
SELECT ranking.create_board('b', 'UTC', 'sales');
SELECT ranking.create_board('b', 'UTC', periods => '{year}');
SELECT ranking.create_board('b', 'UTC', carry => 1);
SELECT ranking.create_board('b', 'UTC', retention => '1 hour');
SELECT ranking.create_board('b', 'UTC', key_prefix => '{shop}');
SELECT ranking.create_board('b', 'UTC', key_prefix => 'ranking:all');
SELECT ranking.create_board('b', 'UTC', day_format => 'MMDD');
SELECT ranking.create_board('b', 'UTC', day_format => 'YYYYMMDD"00"');

-- Signals, and what a board with counts can no longer change.
SELECT ranking.set_signal('all', ' Cart ', 0.35, 'quantity'), ranking.drop_signal('all', 'UNLIKE');
SELECT ranking.set_signal('all', 'cart', 0.4), ranking.alter_board('all', preset => 'log_sales');
SELECT * FROM ranking.signals ORDER BY signal;
SELECT ranking.set_signal('all', 'share');
SELECT ranking.drop_signal('all', 'share');
UPDATE ranking._progress SET used_signals = '{4}';
SELECT ranking.alter_board('all', preset => 'counts');
SELECT ranking.alter_board('all', timezone => 'UTC');

SELECT ranking.grant_access('public', 'read');
SELECT ranking.grant_access('pg_monitor', 'write');
ROLLBACK;
