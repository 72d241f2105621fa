
-- Two things keep the planner from reading more totals than it needs. First, the CASE makes the
-- window's id depend on the board, so that conditions on the board and the window are applied
-- before any totals are read. Second, signals get their names from an array that is built once for
-- each board, because a join could read each window once for every signal.
CREATE VIEW ranking._metrics AS
SELECT n.name AS board, w.period, w.start, w.day, t.item, b.signals[t.signal_id] AS signal,
       t.lines, t.total,
       CASE WHEN w.measured THEN t.quantity END AS quantity,
       CASE WHEN w.measured THEN t.amount END AS amount,
       CASE WHEN w.measured THEN t.unpriced END AS unpriced,
       CASE WHEN w.start >= b.people_since[t.signal_id] THEN t.people END AS people
FROM (SELECT id,
             ARRAY(SELECT s.name FROM generate_series(1, last_signal_id) signal_id
                   LEFT JOIN ranking._signal s ON s.board_id = _board.id AND s.id = signal_id
                   ORDER BY signal_id) AS signals,
             ARRAY(SELECT s.people_since FROM generate_series(1, last_signal_id) signal_id
                   LEFT JOIN ranking._signal s
                       ON s.board_id = _board.id AND s.id = signal_id AND s.people
                   ORDER BY signal_id) AS people_since
      FROM ranking._board OFFSET 0) b
JOIN ranking._board_names n ON n.board_id = b.id
JOIN ranking._window w ON w.board_id = b.id
JOIN ranking._totals t ON t.audience = n.audience
     AND t.window_id = CASE WHEN w.board_id = b.id AND n.board_id = b.id THEN w.id END
WHERE b.signals[t.signal_id] IS NOT NULL;

CREATE VIEW ranking.hourly_metrics AS
SELECT board, start AS window_start, item, signal, lines, total, quantity, amount, unpriced, people
FROM ranking._metrics WHERE period = 'hour';
COMMENT ON VIEW ranking.hourly_metrics IS 'Totals by hour, item and signal, as of the last commit.';
COMMENT ON COLUMN ranking.hourly_metrics.board IS
    'The board''s name, or one with an audience if the query names that.';
COMMENT ON COLUMN ranking.hourly_metrics.window_start IS 'When the hour began.';
COMMENT ON COLUMN ranking.hourly_metrics.item IS 'The item, hidden or not.';
COMMENT ON COLUMN ranking.hourly_metrics.signal IS 'The kind of event.';
COMMENT ON COLUMN ranking.hourly_metrics.lines IS 'How many lines were counted.';
COMMENT ON COLUMN ranking.hourly_metrics.total IS 'The sum of their values, before weighting.';
COMMENT ON COLUMN ranking.hourly_metrics.quantity IS
    'The sum of their quantities; NULL if version 0.1.0 counted in the hour.';
COMMENT ON COLUMN ranking.hourly_metrics.amount IS 'The sum of their amounts; NULL when quantity is.';
COMMENT ON COLUMN ranking.hourly_metrics.unpriced IS
    'How many of the lines have no amount; NULL when quantity is.';
COMMENT ON COLUMN ranking.hourly_metrics.people IS
    'Distinct users; NULL unless the signal kept them for the whole hour.';

CREATE VIEW ranking.daily_metrics AS
SELECT board, day, item, signal, lines, total, quantity, amount, unpriced, people
FROM ranking._metrics WHERE period = 'day';
COMMENT ON VIEW ranking.daily_metrics IS 'Totals by day, item and signal, as of the last commit.';
COMMENT ON COLUMN ranking.daily_metrics.board IS
    'The board''s name, or one with an audience if the query names that.';
COMMENT ON COLUMN ranking.daily_metrics.day IS 'The date in the board''s time zone.';
COMMENT ON COLUMN ranking.daily_metrics.item IS 'The item, hidden or not.';
COMMENT ON COLUMN ranking.daily_metrics.signal IS 'The kind of event.';
COMMENT ON COLUMN ranking.daily_metrics.lines IS 'How many lines were counted.';
COMMENT ON COLUMN ranking.daily_metrics.total IS 'The sum of their values, before weighting.';
COMMENT ON COLUMN ranking.daily_metrics.quantity IS
    'The sum of their quantities; NULL if version 0.1.0 counted in the day.';
COMMENT ON COLUMN ranking.daily_metrics.amount IS 'The sum of their amounts; NULL when quantity is.';
COMMENT ON COLUMN ranking.daily_metrics.unpriced IS
    'How many of the lines have no amount; NULL when quantity is.';
COMMENT ON COLUMN ranking.daily_metrics.people IS
    'Distinct users; NULL unless the signal kept them for the whole day.';
