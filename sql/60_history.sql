
-- Makes backup write these windows again, if they are within retention. It is called when a user
-- has deleted all of a window's rows.
CREATE FUNCTION ranking._forget_backups(board text, unit text, starts timestamptz[])
RETURNS void LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    UPDATE ranking._backup_state s SET complete_for = NULL FROM ranking._name n
    WHERE n.name = board AND (s.board_id, s.list_id, s.period) = (n.board_id, n.list_id, unit);

    DELETE FROM ranking._backup w USING ranking._name n
    WHERE n.name = board AND (w.board_id, w.list_id, w.period) = (n.board_id, n.list_id, unit)
      AND w.start = ANY (starts) AND w.start >= ranking._retains_from(n.board_id, unit);
$$;

CREATE FUNCTION ranking._history_deleted() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    unit text := TG_ARGV[0];
BEGIN
    IF TG_OP = 'TRUNCATE' THEN
        PERFORM ranking._forget_backups(n.name, unit, array_agg(w.start))
        FROM ranking._name n JOIN ranking._backup w USING (board_id, list_id) GROUP BY n.name;
    ELSIF unit = 'hour' THEN
        PERFORM ranking._forget_backups(board, unit, array_agg(window_start))
        FROM (SELECT DISTINCT board, window_start FROM old_rows) gone
        WHERE NOT EXISTS (SELECT FROM ranking.hourly_top h
                          WHERE (h.board, h.window_start) = (gone.board, gone.window_start))
        GROUP BY board;
    ELSE
        PERFORM ranking._forget_backups(board, unit, array_agg(w.start))
        FROM (SELECT DISTINCT board, day FROM old_rows) gone
        JOIN ranking._name n ON n.name = board JOIN ranking._board b ON b.id = n.board_id,
             ranking._window_at(b.timezone, unit, timezone(b.timezone, day + time '12:00')) w
        WHERE NOT EXISTS (SELECT FROM ranking.daily_top d
                          WHERE (d.board, d.day) = (gone.board, gone.day))
        GROUP BY board;
    END IF;
    RETURN NULL;
END
$$;

CREATE TRIGGER deleted AFTER DELETE ON ranking.hourly_top REFERENCING OLD TABLE AS old_rows
    FOR EACH STATEMENT EXECUTE FUNCTION ranking._history_deleted('hour');
CREATE TRIGGER deleted AFTER DELETE ON ranking.daily_top REFERENCING OLD TABLE AS old_rows
    FOR EACH STATEMENT EXECUTE FUNCTION ranking._history_deleted('day');
CREATE TRIGGER truncated AFTER TRUNCATE ON ranking.hourly_top
    FOR EACH STATEMENT EXECUTE FUNCTION ranking._history_deleted('hour');
CREATE TRIGGER truncated AFTER TRUNCATE ON ranking.daily_top
    FOR EACH STATEMENT EXECUTE FUNCTION ranking._history_deleted('day');
