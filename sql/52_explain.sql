
-- Returns the sums that an item's or a group's score is made of. Each is a `part`: a weighed measure
-- in the period, one that a rate divides by, the carry, or the sum in rising's earlier windows.
CREATE FUNCTION ranking._score_parts(board text, item text, period text, at timestamptz)
RETURNS TABLE (part text, signal_id smallint, name text, lines bigint, total numeric, weight numeric,
               points numeric)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    l ranking._list := ranking._ranking_named(board);
    b ranking._board := ranking._board_of(l);
    members text[] := ARRAY[item];
BEGIN
    IF l.group_by IS NOT NULL THEN
        members := ARRAY(SELECT i.item FROM ranking._item_copy i
                         WHERE i.board = b.name AND i.groups ->> l.group_by = _score_parts.item);
    END IF;
    RETURN QUERY
    WITH totals AS MATERIALIZED (
        SELECT term.*, t.signal_id, t.lines, t.total, t.quantity, t.amount, t.people
        FROM ranking._item_terms(board, item, period, at) term
        JOIN ranking._totals t ON t.window_id = term.window_id AND t.item = ANY (members)
                              AND t.audience = board
    )
    SELECT CASE WHEN t.carried THEN 'carry' WHEN t.expected THEN 'expected'
                WHEN w.divides THEN 'per' ELSE 'own' END,
           w.signal_id, w.signal || CASE w.measure WHEN 'total' THEN '' ELSE '.' || w.measure END,
           sum(t.lines)::bigint, sum(measured.value), w.weight,
           sum(t.factor * w.weight * measured.value)
    FROM totals t JOIN ranking._weights(l) w USING (signal_id),
         LATERAL (SELECT CASE w.measure WHEN 'total' THEN t.total WHEN 'lines' THEN t.lines
                                        WHEN 'quantity' THEN t.quantity WHEN 'amount' THEN t.amount
                                        ELSE t.people END) measured (value)
    GROUP BY 1, 2, 3, w.weight;
END
$$;

CREATE FUNCTION ranking.explain_score(board text, item text, period text DEFAULT NULL,
                                      at timestamptz DEFAULT NULL)
RETURNS TABLE (signal text, lines bigint, total numeric, weight numeric, points numeric)
LANGUAGE plpgsql STABLE ROWS 6
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    chosen text := coalesce(period, ranking._default_period(board));
    instant timestamptz := ranking._readable_at(board, chosen, at);
    l ranking._list := ranking._ranking_named(board);
    -- For rising, both sides of the quotient are multiplied by this, so that no mean is rounded.
    windows integer := coalesce(l.rising, 1);
BEGIN
    RETURN QUERY
    WITH parts AS (
        SELECT * FROM ranking._score_parts(board, item, chosen, instant)
    ), other (points, divisor) AS (
        SELECT rest, CASE WHEN l.rising IS NOT NULL
                          THEN sqrt(round(windows * (greatest(rest, 0) + windows * l.prior), 60))
                          WHEN l.per IS NOT NULL THEN round(rest + l.prior, 60) ELSE 1 END
        FROM (SELECT coalesce(sum(p.points), 0) FROM parts p WHERE p.part <> 'own') summed (rest)
    ), shown (place, signal_id, name, lines, total, weight, points) AS (
        SELECT 1, p.signal_id, p.name, p.lines, p.total, p.weight, p.points * windows
        FROM parts p WHERE p.part = 'own'
        UNION ALL
        SELECT 2, p.signal_id, 'per ' || p.name, p.lines, p.total, p.weight, 0
        FROM parts p WHERE p.part = 'per'
        UNION ALL
        SELECT 3, NULL, 'carry', NULL, NULL, NULL, o.points FROM other o WHERE l.prior IS NULL
        UNION ALL
        SELECT 3, NULL, 'expected', NULL, round(round(o.points, 60) / windows, 6), NULL, -o.points
        FROM other o WHERE l.rising IS NOT NULL
        UNION ALL
        SELECT 4, NULL, 'divisor', NULL, round(o.divisor / windows, 6), NULL, 0
        FROM other o WHERE l.prior IS NOT NULL
    )
    -- Rounding the running sum, rather than each row, makes the points add up to the score.
    SELECT s.name, s.lines, trim_scale(s.total), s.weight,
           CASE WHEN o.divisor > 0 THEN
               trim_scale(round(sum(s.points) OVER so_far / o.divisor, 6)
                          - round((sum(s.points) OVER so_far - s.points) / o.divisor, 6))
           END
    FROM shown s, other o WINDOW so_far AS (ORDER BY s.place, s.signal_id, s.name)
    ORDER BY s.place, s.signal_id, s.name;
END
$$;
COMMENT ON FUNCTION ranking.explain_score(text, text, text, timestamptz) IS
    'Where a score comes from: a row for each weighed measure that it has, and rows for the rest.';
