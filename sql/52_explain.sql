
CREATE FUNCTION ranking.explain_score(board text, item text, period text DEFAULT 'day',
                                      at timestamptz DEFAULT NULL)
RETURNS TABLE (signal text, lines bigint, total numeric, weight numeric, points numeric)
LANGUAGE plpgsql STABLE ROWS 6
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    instant timestamptz := ranking._readable_at(board, period, at);
    explained_board integer := ranking._board_id(board);
BEGIN
    RETURN QUERY
    WITH totals AS (
        SELECT term.carried, s.id, s.name, s.weight, t.lines, t.total,
               term.factor * s.weight * t.total AS points
        FROM ranking._item_terms(board, item, period, instant) term
        JOIN ranking._totals t ON t.window_id = term.window_id AND t.item = explain_score.item
        JOIN ranking._signal s ON s.board_id = explained_board AND s.id = t.signal_id
    ), parts (id, name, lines, total, weight, points) AS (
        SELECT t.id, t.name, sum(t.lines)::bigint, sum(t.total), t.weight, sum(t.points)
        FROM totals t WHERE NOT t.carried GROUP BY t.id, t.name, t.weight
        UNION ALL
        SELECT NULL, 'carry', NULL, NULL, NULL, coalesce(sum(t.points), 0)
        FROM totals t WHERE t.carried
    )
    -- Rounding the running sum, rather than each row, makes the points add up to the score.
    SELECT p.name, p.lines, trim_scale(p.total), p.weight,
           trim_scale(round(sum(p.points) OVER so_far, 6)
                      - round(sum(p.points) OVER so_far - p.points, 6))
    FROM parts p WINDOW so_far AS (ORDER BY p.id) ORDER BY p.id;
END
$$;
COMMENT ON FUNCTION ranking.explain_score(text, text, text, timestamptz) IS
    'Where an item''s score comes from: a row for each signal that it has, and one for its carry.';
