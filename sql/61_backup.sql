
-- Writes history from the totals, for each closed window that history lacks or has out of date.

-- Returns a text that changes whenever a window closes or a closed window's totals change. It costs
-- one short scan, and tells backup when there is nothing to do.
CREATE FUNCTION ranking._closed_digest(b ranking._board, unit text, open_from timestamptz)
RETURNS text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT concat_ws(' ', extract(epoch FROM open_from), count(*), sum(id), sum(revision))
    FROM ranking._window WHERE board_id = b.id AND period = unit AND start < open_from
$$;

-- Returns the closed windows whose history may be out of date. A window's scores come from its own
-- totals and from those of the windows before it, so it is returned with the present revision of
-- each.
--
-- A change in a window that is too far back to carry sets no needs_writing. Its revision is still
-- recorded, or raising carry later would rewrite old history.
--
-- A revision that has fallen means that totals were deleted. Within retention a replay did that,
-- and history follows. Before retention it may have been expiry, and history stays.
CREATE FUNCTION ranking._backups_due(b ranking._board, unit text, open_from timestamptz)
RETURNS TABLE (start timestamptz, revisions bigint[], needs_writing boolean,
               rests_until timestamptz)
LANGUAGE sql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    WITH RECURSIVE reached (start, steps, revision) AS (
        SELECT start, 0, revision FROM ranking._window
        WHERE board_id = b.id AND period = unit AND start < open_from
        UNION ALL
        SELECT w.finish, steps + 1, revision
        FROM reached r, ranking._window_at(b.timezone, unit, r.start) w
        WHERE steps < ranking._carry_depth() AND w.finish < open_from
    ), sources AS (
        SELECT start, jsonb_object_agg(steps, revision) AS by_steps FROM reached GROUP BY start
    ), written AS (
        SELECT * FROM ranking._backup
        WHERE board_id = b.id AND list_id = 0 AND period = unit AND start < open_from
    )
    SELECT start, compared.revisions,
           written.revisions IS NULL
               OR compared.nearest_change <= (SELECT ranking._carried_windows(b.id)),
           written.rests_until
    FROM sources FULL JOIN written USING (start), LATERAL (
        SELECT array_agg(latest ORDER BY steps) AS revisions,
               min(steps) FILTER (WHERE latest > noted OR latest < noted
                                        AND start >= (SELECT ranking._retains_from(b.id, unit)))
                   AS nearest_change
        FROM generate_series(0, ranking._carry_depth()) steps,
             LATERAL (SELECT coalesce((by_steps -> steps::text)::bigint, 0),
                             written.revisions[steps + 1]) revision (latest, noted)) compared
    WHERE written.revisions IS NULL OR compared.nearest_change IS NOT NULL
$$;

-- Returns the period that the hourly or daily history of a board or a list holds, if any.
CREATE FUNCTION ranking._history_period(l ranking._list, unit text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF l.id = 0 THEN
        RETURN unit;
    END IF;
    RETURN (SELECT CASE unit WHEN 'hour' THEN hourly_period ELSE daily_period END
            FROM ranking.rankings WHERE board = (ranking._board_of(l)).name AND name = l.name);
END
$$;

-- Returns a text that changes whenever that history may need writing, apart from regroupings.
CREATE FUNCTION ranking._history_digest(b ranking._board, l ranking._list, period text,
                                        open_from timestamptz)
RETURNS text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN ranking._closed_digest(b, (ranking._period(period)).unit, open_from)
           || CASE l.id WHEN 0 THEN '' ELSE ' ' || ranking._history_settings(l, period) END;
END
$$;

-- Whether the hourly or daily history of a board or a list may lack something. This is cheap, as it
-- does not look for the windows.
CREATE FUNCTION ranking._may_need_backup(b ranking._board, l ranking._list, unit text)
RETURNS boolean LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    held text := ranking._history_period(l, unit);
    open_from timestamptz := (ranking._window_at(b.timezone, unit, ranking._now())).start;
BEGIN
    IF held IS NULL
       OR NOT EXISTS (SELECT FROM ranking._window WHERE board_id = b.id AND start < open_from
                        AND period = (ranking._period(held)).unit)
          AND NOT EXISTS (SELECT FROM ranking._backup
                          WHERE (board_id, list_id, period) = (b.id, l.id, unit)) THEN
        RETURN false;
    END IF;
    RETURN (SELECT complete_for IS DISTINCT FROM ranking._history_digest(b, l, held, open_from)
            FROM ranking._backup_state WHERE (board_id, list_id, period) = (b.id, l.id, unit))
           OR l.group_by IS NOT NULL AND ranking._regrouping_is_due(l, unit);
END
$$;

-- Writes a period as it stood at the end of the hour or day that begins `at`. Returns whether
-- history had, or now has, any rows for that window.
CREATE FUNCTION ranking._write_window(b ranking._board, l ranking._list, unit text, period text,
                                      at timestamptz)
RETURNS boolean LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    local_date date := timezone(b.timezone, at);
    last_instant timestamptz :=
        (ranking._window_at(b.timezone, unit, at)).finish - interval '1 microsecond';
    had_rows boolean;
BEGIN
    IF unit = 'hour' THEN
        DELETE FROM ranking.hourly_top WHERE board = l.name AND window_start = at;
        had_rows := FOUND;
        INSERT INTO ranking.hourly_top
        SELECT l.name, at, *
        FROM ranking._standings(l.name, period, last_instant, l.history_top, l.history_percent);
    ELSE
        DELETE FROM ranking.daily_top WHERE board = l.name AND day = local_date;
        had_rows := FOUND;
        INSERT INTO ranking.daily_top
        SELECT l.name, local_date, *
        FROM ranking._standings(l.name, period, last_instant, l.history_top, l.history_percent);
    END IF;
    RETURN had_rows OR FOUND;
END
$$;

-- Writes the hours or days that are due for a board or one of its lists. The caller has locked the
-- board's rows in _backup_state.
--
-- ranking._write_history passes a deadline. The function then stops once that has passed, and skips
-- windows that were written recently, so that a trickle of late events can't keep it rewriting large
-- windows. That caller does not hold off changes to the board, so the function also stops at one.
CREATE FUNCTION ranking._back_up(b ranking._board, l ranking._list, unit text, deadline timestamptz,
                                 regroups_at_once boolean DEFAULT false,
                                 OUT written integer, OUT unfinished boolean)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    rest_factor constant integer := 200;
    held text := ranking._history_period(l, unit);
    open_from timestamptz := (ranking._window_at(b.timezone, unit, ranking._now())).start;
    digest text := ranking._history_digest(b, l, held, open_from);
    entered timestamptz := clock_timestamp();
    stop_at timestamptz;
    due record;
    began timestamptz;
    resting boolean := false;
BEGIN
    written := 0;
    unfinished := false;
    IF l.group_by IS NOT NULL THEN
        PERFORM ranking._follow_regroupings(b, l, unit, regroups_at_once);
    END IF;
    IF held IS NULL OR (SELECT s.complete_for = digest OR p.replaying
                        FROM ranking._backup_state s JOIN ranking._progress p USING (board_id)
                        WHERE (board_id, s.list_id, s.period) = (b.id, l.id, unit)) THEN
        RETURN;
    END IF;

    FOR due IN SELECT * FROM ranking._backups_due(b, unit, open_from) WHERE l.id = 0
               UNION ALL
               SELECT start, revisions, needs_writing, rests_until
               FROM ranking._list_backups_due(b, l, unit, held, open_from) WHERE l.id <> 0
               ORDER BY start
    LOOP
        IF deadline IS NOT NULL AND due.rests_until > clock_timestamp() THEN
            resting := true;
            CONTINUE;
        END IF;
        began := clock_timestamp();
        -- Writing goes on for at least as long as it took to find the due windows. Otherwise a long
        -- backlog would take quadratic time.
        stop_at := coalesce(stop_at,
                            greatest(coalesce(deadline, 'infinity'), began + (began - entered)));
        unfinished := began > stop_at
                      OR (SELECT revision FROM ranking._board WHERE id = b.id) <> b.revision;
        EXIT WHEN unfinished;

        IF due.needs_writing THEN
            written := written + ranking._write_window(b, l, unit, held, due.start)::integer;
        END IF;
        INSERT INTO ranking._backup
        VALUES (b.id, unit, due.start, due.revisions,
                began + least((clock_timestamp() - began) * rest_factor, '10 minutes'), l.id)
        ON CONFLICT (board_id, list_id, period, start)
        DO UPDATE SET revisions = excluded.revisions, rests_until = excluded.rests_until;
    END LOOP;

    UPDATE ranking._backup_state
    SET complete_for = CASE WHEN NOT (unfinished OR resting) THEN digest END
    WHERE (board_id, list_id, period) = (b.id, l.id, unit);
END
$$;

CREATE FUNCTION ranking.backup(board text DEFAULT NULL) RETURNS integer
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    named ranking._list := CASE WHEN board IS NOT NULL THEN ranking._ranking_named(board) END;
    b ranking._board;
    l ranking._list;
    total integer := 0;
BEGIN
    IF pg_is_in_recovery() THEN
        RETURN 0;
    END IF;

    -- The share lock holds off a replay or a change of settings, but not the worker.
    FOR b IN SELECT * FROM ranking._board WHERE board IS NULL OR id = named.board_id
             ORDER BY id FOR SHARE
    LOOP
        PERFORM FROM ranking._backup_state WHERE board_id = b.id
        ORDER BY list_id, period FOR NO KEY UPDATE;
        PERFORM ranking._expire_rejected(b.id);
        FOR l IN SELECT * FROM ranking._rankings
                 WHERE board_id = b.id AND coalesce(named.id, 0) IN (0, id) ORDER BY id
        LOOP
            total := total + (ranking._back_up(b, l, 'day', NULL, board IS NOT NULL)).written
                           + (ranking._back_up(b, l, 'hour', NULL, board IS NOT NULL)).written;
        END LOOP;
    END LOOP;
    INSERT INTO ranking._last_backup (finished_at) SELECT clock_timestamp() WHERE board IS NULL
    ON CONFLICT (only_row) DO UPDATE SET finished_at = excluded.finished_at;
    RETURN total;
END
$$;
COMMENT ON FUNCTION ranking.backup IS
    'Writes each closed window that history lacks or whose counts have changed; returns how many.';
