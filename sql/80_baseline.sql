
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

-- Returns the factor of the step that is so many before the current one, under a half-life.
CREATE FUNCTION ranking._decay_factor(half_life interval, unit text, steps bigint) RETURNS numeric
LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    -- After 21 halvings the factor rounds to 0.
    SELECT trim_scale(round(round(0.5, 40) ^ least(halvings, 21), 6))
    FROM (SELECT round(steps * CASE unit WHEN '5m' THEN 300 WHEN 'hour' THEN 3600 ELSE 86400 END, 40)
                 / extract(epoch FROM half_life)) age (halvings)
$$;

-- Returns those that are stored of `count` five minutes, hours or days, which end with the one that
-- holds an instant, and how many steps back each is.
CREATE FUNCTION ranking._stored_steps(b ranking._board, unit text, at timestamptz, count integer)
RETURNS TABLE (steps bigint, window_id bigint)
LANGUAGE sql STABLE ROWS 30 SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE hours (steps, start) AS (
        SELECT 0::bigint, date_trunc('hour', at, b.timezone)
        UNION ALL
        SELECT steps + 1, date_trunc('hour', start - interval '1 microsecond', b.timezone)
        FROM hours WHERE steps < count - 1
    ), days (steps, day) AS (
        SELECT row_number() OVER (ORDER BY day DESC) - 1, day
        FROM generate_series(0, count) back,
             LATERAL (SELECT timezone(b.timezone, at)::date - back) d (day)
        -- A zone that crosses the date line skips a day.
        WHERE timezone(b.timezone, timezone(b.timezone, day + time '12:00'))::date = day
    )
    SELECT floor(extract(epoch FROM at - w.start) / 300)::bigint, w.id FROM ranking._window w
    WHERE unit = '5m' AND w.board_id = b.id AND w.period = unit
      AND w.start <= at AND w.start > at - count * interval '5 minutes'
    UNION ALL
    SELECT steps, w.id FROM hours JOIN ranking._window w
        ON date_trunc('hour', w.start, b.timezone) = hours.start
        AND w.start BETWEEN at - (count + 2) * interval '1 hour' AND at
    WHERE unit = 'hour' AND w.board_id = b.id AND w.period = unit
    UNION ALL
    SELECT steps, w.id FROM days JOIN ranking._window w USING (day)
    WHERE unit = 'day' AND w.board_id = b.id AND w.period = unit AND steps < count
$$;

-- Returns the stored windows that make up a score. Each is a `current` part of the period, or is
-- `carried` into it, or is among the `earlier` ones of rising. Where `top` is set, only that many
-- of the window's first items count.
CREATE FUNCTION ranking._terms(b ranking._board, l ranking._list, period text, at timestamptz)
RETURNS TABLE (window_id bigint, part text, factor numeric, top integer)
LANGUAGE sql STABLE ROWS 7 SET search_path = pg_catalog, pg_temp AS $$
    WITH rolling (unit, length) AS (
        SELECT CASE given[2] WHEN 'm' THEN '5m' WHEN 'h' THEN 'hour' ELSE 'day' END,
               given[1]::integer / CASE given[2] WHEN 'm' THEN 5 ELSE 1 END
        FROM regexp_matches(period, '^([0-9]+)([mhd])$') given
    )
    SELECT s.window_id, 'current', factor, NULL::integer
    FROM rolling p, ranking._stored_steps(b, p.unit, at, p.length) s,
         coalesce(ranking._decay_factor(l.half_life, p.unit, s.steps), 1) factor
    WHERE factor <> 0
    UNION ALL
    SELECT s.window_id, 'earlier', 1, NULL
    FROM rolling p, ranking._stored_steps(b, 'day', at, p.length * (l.rising + 1)) s
    WHERE p.unit = 'day' AND l.rising IS NOT NULL AND s.steps >= p.length
    UNION ALL
    SELECT s.window_id, 'earlier', 1, NULL
    FROM rolling p, generate_series(1, l.rising) k,
         timezone(b.timezone, date_trunc('hour', timezone(b.timezone, at))
                              - k * ceil(p.length / 24.0) * interval '1 day') same_time,
         ranking._stored_steps(b, 'hour', same_time, p.length) s
    WHERE p.unit = 'hour'
    UNION ALL
    SELECT s.window_id, CASE s.steps WHEN 0 THEN 'current' ELSE 'carried' END,
           coalesce(c.factor, 1), CASE WHEN s.steps > 0 THEN l.carry_top END
    FROM ranking._stored_steps(b, period, at, 7) s
    LEFT JOIN ranking._carry_factors(l.carry) c USING (steps)
    WHERE period IN ('hour', 'day') AND (s.steps = 0 OR c.factor IS NOT NULL)
    UNION ALL
    SELECT w.id, 'current', 1, NULL FROM ranking._window w
    WHERE w.board_id = b.id AND w.period = 'day'
      AND CASE WHEN _terms.period IN ('week', 'month') THEN
              date_trunc(_terms.period, w.day::timestamp)
                  = date_trunc(_terms.period, timezone(b.timezone, at))
          END
$$;

-- Returns the scores that readers show: ranked, not hidden, and in the segment if one is given.
-- `named` is the list's name, with the audience that is being read.
--
-- A score is made of two sums. `own` is the sum in the period. `other` is the carry, or the sum in
-- rising's earlier windows, or what a rate divides by, since a list has at most one of these.
--
-- The query is planned for each call's settings, so it works out no measure and no second sum that
-- the list has no use for. The planner expects few items, and would sort them where hashing is
-- faster.
CREATE FUNCTION ranking._scores(b ranking._board, l ranking._list, named text, period text,
                                at timestamptz, segment text)
RETURNS TABLE (item text, score float8)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET enable_sort = off
SET plan_cache_mode = force_custom_plan AS $$
#variable_conflict use_column
DECLARE
    totals_only boolean := l.weights IS NULL AND l.per IS NULL;
    two_sums boolean := num_nonnulls(l.rising, l.per, l.minimum) > 0;
BEGIN
    RETURN QUERY
    WITH terms AS (
        SELECT *, part = 'current' AS is_current, factor = 1 AS is_whole
        FROM ranking._terms(b, l, period, at)
    ), weights AS MATERIALIZED (
        SELECT *, NOT divides AND row_number() OVER (PARTITION BY signal_id, divides) = 1 AS has_lines
        FROM ranking._weights(l)
    ), points AS NOT MATERIALIZED (
        SELECT t.window_id, w.divides, CASE WHEN w.has_lines THEN t.lines::float8 END AS lines,
               CASE WHEN l.group_by IS NULL THEN t.item
                    ELSE (SELECT i.groups ->> l.group_by FROM ranking._item_copy i
                          WHERE i.board = b.name AND i.item = t.item) END AS item,
               w.weight * CASE WHEN totals_only OR w.measure = 'total' THEN t.total
                               WHEN w.measure = 'lines' THEN t.lines
                               WHEN w.measure = 'quantity' THEN t.quantity
                               WHEN w.measure = 'amount' THEN t.amount ELSE t.people END AS points
        FROM ranking._totals t JOIN weights w USING (signal_id) WHERE t.audience = named
    ), parts (item, is_own, lines, points, shown) AS (
        SELECT p.item, two_sums AND t.is_current AND NOT p.divides,
               CASE WHEN t.is_current THEN p.lines END,
               CASE WHEN t.is_whole THEN p.points ELSE t.factor * p.points END, NULL::boolean
        FROM terms t JOIN points p USING (window_id) WHERE t.top IS NULL
        UNION ALL
        SELECT leader.item, false, NULL::float8, t.factor * leader.points, NULL::boolean
        FROM terms t, LATERAL (
            SELECT p.item, sum(p.points) AS points FROM points p
            WHERE p.window_id = t.window_id GROUP BY p.item
            HAVING count(p.item) > 0 AND (sum(p.lines) <> 0 OR round(sum(p.points), 6) <> 0)
            ORDER BY sum(p.points) DESC, convert_to(p.item, 'UTF8') DESC LIMIT t.top) leader
        WHERE t.top IS NOT NULL
        UNION ALL
        -- Hidden items and members come in as rows of the union. A join would probe their table
        -- once for each item, as the planner can't know how many items there are.
        SELECT i.item, NULL::boolean, NULL::float8, NULL::numeric, NOT i.hidden
        FROM ranking._item_copy i
        WHERE i.board = CASE WHEN l.group_by IS NULL THEN b.name ELSE l.name END
          AND (i.hidden OR segment = ANY (i.segments))
    ), sums AS (
        SELECT item, coalesce(sum(lines), 0) AS lines,
               coalesce(sum(points) FILTER (WHERE is_own), 0) AS own,
               coalesce(sum(points) FILTER (WHERE NOT is_own), 0) AS other, sum(points) AS whole
        FROM parts GROUP BY item HAVING coalesce(bool_and(shown), segment IS NULL)
    ), scores AS (
        -- With 60 decimals, a quotient that is exactly halfway stays so.
        SELECT item, lines, round(CASE
            WHEN l.rising IS NOT NULL THEN CASE WHEN own * l.rising > other THEN
                (own * l.rising - other)
                / sqrt(round(l.rising * (greatest(other, 0) + l.rising * l.prior), 60)) END
            WHEN l.per IS NOT NULL THEN CASE WHEN other + l.prior > 0 THEN
                round(own, 60) / (other + l.prior) END
            ELSE whole END, 6) AS score
        FROM sums WHERE l.minimum IS NULL OR own >= l.minimum OFFSET 0
    )
    SELECT item, score::float8 FROM scores
    WHERE item IS NOT NULL AND (lines <> 0 AND score IS NOT NULL OR score <> 0);
END
$$;

CREATE FUNCTION ranking._check_segment(segment text) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT ranking._check_value('segment', segment, false, 'A segment has at most 256 bytes.')
    WHERE length(convert_to(segment, 'UTF8')) > 256
$$;

CREATE FUNCTION ranking.baseline_top(
    board text, period text DEFAULT NULL, n bigint DEFAULT 20, skip bigint DEFAULT 0,
    at timestamptz DEFAULT NULL, segment text DEFAULT NULL)
RETURNS TABLE (rank bigint, item text, score float8) LANGUAGE plpgsql STABLE ROWS 20
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    chosen text := coalesce(period, ranking._default_period(board));
    instant timestamptz := ranking._readable_at(board, chosen, at);
    l ranking._list := ranking._ranking_named(board);
    b ranking._board := ranking._board_of(l);
BEGIN
    PERFORM ranking._check_value('n', n, n >= 0, 'Give a number of rows, 0 or more.');
    PERFORM ranking._check_value('skip', skip, skip >= 0, 'Give a number of rows, 0 or more.');
    PERFORM ranking._check_segment(segment);
    RETURN QUERY
    SELECT rank() OVER (ORDER BY leading_rows.score DESC), leading_rows.*
    FROM (SELECT * FROM ranking._scores(b, l, board, chosen, instant, segment) s
          ORDER BY s.score DESC, convert_to(s.item, 'UTF8') DESC
          LIMIT least(n, 2147483647) + least(skip, 2147483647)) leading_rows
    ORDER BY leading_rows.score DESC, convert_to(leading_rows.item, 'UTF8') DESC OFFSET skip;
END
$$;
COMMENT ON FUNCTION ranking.baseline_top IS
    'The rows of top, worked out in plain SQL with ORDER BY and without Redis.';

CREATE FUNCTION ranking.baseline_rank_of(
    board text, item text, period text DEFAULT NULL, at timestamptz DEFAULT NULL,
    segment text DEFAULT NULL)
RETURNS ranking.ranked LANGUAGE plpgsql STABLE
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    chosen text := coalesce(period, ranking._default_period(board));
    instant timestamptz := ranking._readable_at(board, chosen, at);
    l ranking._list := ranking._ranking_named(board);
    b ranking._board := ranking._board_of(l);
    its_rank bigint;
    its_score float8;
BEGIN
    PERFORM ranking._check_segment(segment);
    WITH scores AS (SELECT * FROM ranking._scores(b, l, board, chosen, instant, segment))
    SELECT (SELECT count(*) + 1 FROM scores better WHERE better.score > s.score), s.score
    INTO its_rank, its_score
    FROM scores s WHERE s.item = baseline_rank_of.item;
    RETURN (its_rank, item, its_score);
END
$$;
COMMENT ON FUNCTION ranking.baseline_rank_of(text, text, text, timestamptz, text) IS
    'The row of rank_of, worked out in plain SQL with count(*) and without Redis.';
