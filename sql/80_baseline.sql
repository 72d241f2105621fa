
-- Scoring in plain SQL and exact decimals. It shares only the stored totals with the scoring in C,
-- so that each checks the other.

-- Returns the factor of each of the six earlier windows that can carry into a score, unless it is
-- 0.
CREATE FUNCTION ranking._carry_factors(carry numeric) RETURNS TABLE (steps integer, factor numeric)
LANGUAGE sql IMMUTABLE ROWS 6 SET search_path = pg_catalog, pg_temp AS $$
    -- A power has as many decimals as its base, and needs 36 to be exact.
    SELECT steps, trim_scale(factor)
    FROM generate_series(1, 6) steps, round(round(carry, 36) ^ steps, 6) factor
    WHERE factor <> 0
$$;

-- Returns the stored hours or days up to the one that holds an instant, and how many steps back
-- each is.
CREATE FUNCTION ranking._stored_before(b ranking._board, unit text, at timestamptz)
RETURNS TABLE (steps bigint, window_id bigint)
LANGUAGE sql STABLE ROWS 30 SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE hours (steps, start) AS (
        SELECT 0::bigint, date_trunc('hour', at, b.timezone)
        UNION ALL
        SELECT steps + 1, date_trunc('hour', start - interval '1 microsecond', b.timezone)
        FROM hours WHERE steps < 23
    ), days (steps, day) AS (
        SELECT row_number() OVER (ORDER BY day DESC) - 1, day
        FROM generate_series(0, 30) back,
             LATERAL (SELECT timezone(b.timezone, at)::date - back) d (day)
        -- A zone that crosses the date line skips a day.
        WHERE timezone(b.timezone, timezone(b.timezone, day + time '12:00'))::date = day
    )
    SELECT steps, w.id FROM hours JOIN ranking._window w
        ON date_trunc('hour', w.start, b.timezone) = hours.start
        AND w.start BETWEEN at - interval '26 hours' AND at
    WHERE unit = 'hour' AND w.board_id = b.id AND w.period = unit
    UNION ALL
    SELECT steps, w.id FROM days JOIN ranking._window w USING (day)
    WHERE unit = 'day' AND w.board_id = b.id AND w.period = unit
$$;

-- Returns the stored windows that make up a score. Where `top` is set, only that many of the
-- window's first items count.
CREATE FUNCTION ranking._terms(b ranking._board, period text, at timestamptz)
RETURNS TABLE (window_id bigint, carried boolean, factor numeric, top integer)
LANGUAGE sql STABLE ROWS 7 SET search_path = pg_catalog, pg_temp AS $$
    SELECT s.window_id, s.steps >= p.length, coalesce(c.factor, 1),
           CASE WHEN s.steps >= p.length THEN b.carry_top END
    FROM (VALUES ('hour', 'hour', 1), ('day', 'day', 1),
                 ('24h', 'hour', 24), ('7d', 'day', 7), ('30d', 'day', 30)) p (name, unit, length)
    CROSS JOIN ranking._stored_before(b, p.unit, at) s
    LEFT JOIN ranking._carry_factors(b.carry) c ON c.steps = s.steps AND p.name = p.unit
    WHERE p.name = period AND (s.steps < p.length OR c.factor IS NOT NULL)
    UNION ALL
    SELECT w.id, false, 1, NULL FROM ranking._window w
    WHERE w.board_id = b.id AND w.period = 'day'
      AND CASE WHEN _terms.period IN ('week', 'month') THEN
              date_trunc(_terms.period, w.day::timestamp)
                  = date_trunc(_terms.period, timezone(b.timezone, at))
          END
$$;

CREATE VIEW ranking._points AS
SELECT s.board_id, t.window_id, t.item, s.id AS signal_id, s.name AS signal, s.weight, t.lines,
       t.total, s.weight * t.total AS points
FROM ranking._totals t JOIN ranking._signal s ON s.id = t.signal_id;

CREATE FUNCTION ranking._leaders(board_id integer, window_id bigint, top integer)
RETURNS TABLE (item text, own numeric)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT p.item, sum(p.points) FROM ranking._points p
    WHERE p.board_id = _leaders.board_id AND p.window_id = _leaders.window_id
    GROUP BY p.item ORDER BY sum(p.points) DESC, convert_to(p.item, 'UTF8') DESC LIMIT top
$$;

-- Returns the scores of the items that readers show: ranked, not hidden, and in the segment if one
-- is given.
CREATE FUNCTION ranking._scores(b ranking._board, period text, at timestamptz, segment text)
RETURNS TABLE (item text, score float8)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH terms AS (
        SELECT * FROM ranking._terms(b, period, at)
    ), parts AS (
        SELECT p.item, t.carried, t.factor * p.points AS points, NULL::boolean AS shown
        FROM terms t JOIN ranking._points p USING (window_id)
        WHERE t.top IS NULL AND p.board_id = b.id
        UNION ALL
        SELECT l.item, t.carried, t.factor * l.own, NULL
        FROM terms t, ranking._leaders(b.id, t.window_id, t.top) l WHERE t.top IS NOT NULL
        UNION ALL
        -- Hidden items and members come in as rows of the union. A join would probe their table
        -- once for each item, as the planner can't know how many items there are.
        SELECT i.item, true, 0, NOT i.hidden FROM ranking._item_copy i
        WHERE i.board = b.name AND (i.hidden OR segment = ANY (i.segments))
    )
    SELECT p.item, round(sum(p.points), 6)::float8 FROM parts p GROUP BY p.item
    HAVING (bool_or(NOT p.carried) OR round(sum(p.points), 6) <> 0)
       AND coalesce(bool_and(p.shown), segment IS NULL)
$$;

CREATE FUNCTION ranking._board_named(board text) RETURNS ranking._board
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT * FROM ranking._board WHERE id = (SELECT ranking._board_id(board))
$$;

CREATE FUNCTION ranking._check_segment(segment text) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT ranking._check_value('segment', segment, false, 'A segment has at most 256 bytes.')
    WHERE length(convert_to(segment, 'UTF8')) > 256
$$;

CREATE FUNCTION ranking.baseline_top(
    board text, period text DEFAULT 'day', n bigint DEFAULT 20, skip bigint DEFAULT 0,
    at timestamptz DEFAULT NULL, segment text DEFAULT NULL)
RETURNS TABLE (rank bigint, item text, score float8) LANGUAGE plpgsql STABLE ROWS 20
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    instant timestamptz := ranking._readable_at(board, period, at);
    b ranking._board := ranking._board_named(board);
BEGIN
    PERFORM ranking._check_value('n', n, n >= 0, 'Give a number of rows, 0 or more.');
    PERFORM ranking._check_value('skip', skip, skip >= 0, 'Give a number of rows, 0 or more.');
    PERFORM ranking._check_segment(segment);
    RETURN QUERY
    SELECT rank() OVER (ORDER BY leading_rows.score DESC), leading_rows.*
    FROM (SELECT * FROM ranking._scores(b, period, instant, segment) s
          ORDER BY s.score DESC, convert_to(s.item, 'UTF8') DESC
          LIMIT least(n, 2147483647) + least(skip, 2147483647)) leading_rows
    ORDER BY leading_rows.score DESC, convert_to(leading_rows.item, 'UTF8') DESC OFFSET skip;
END
$$;
COMMENT ON FUNCTION ranking.baseline_top IS
    'The rows of top, worked out in plain SQL with ORDER BY and without Redis.';

CREATE FUNCTION ranking.baseline_rank_of(
    board text, item text, period text DEFAULT 'day', at timestamptz DEFAULT NULL,
    segment text DEFAULT NULL)
RETURNS ranking.ranked LANGUAGE plpgsql STABLE
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    instant timestamptz := ranking._readable_at(board, period, at);
    b ranking._board := ranking._board_named(board);
    its_rank bigint;
    its_score float8;
BEGIN
    PERFORM ranking._check_segment(segment);
    WITH scores AS (SELECT * FROM ranking._scores(b, period, instant, segment))
    SELECT (SELECT count(*) + 1 FROM scores better WHERE better.score > s.score), s.score
    INTO its_rank, its_score
    FROM scores s WHERE s.item = baseline_rank_of.item;
    RETURN (its_rank, item, its_score);
END
$$;
COMMENT ON FUNCTION ranking.baseline_rank_of IS
    'The row of rank_of, worked out in plain SQL with count(*) and without Redis.';
