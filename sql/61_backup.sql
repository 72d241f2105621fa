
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
        SELECT * FROM ranking._backup WHERE board_id = b.id AND period = unit AND start < open_from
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

-- Returns whether history had, or now has, any rows for the window.
CREATE FUNCTION ranking._write_window(b ranking._board, unit text, at timestamptz)
RETURNS boolean LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    local_date date := timezone(b.timezone, at);
    had_rows boolean;
BEGIN
    IF unit = 'hour' THEN
        DELETE FROM ranking.hourly_top WHERE board = b.name AND window_start = at;
        had_rows := FOUND;
        INSERT INTO ranking.hourly_top
        SELECT b.name, at, *
        FROM ranking._standings(b.name, unit, at, b.history_top, b.history_percent);
    ELSE
        DELETE FROM ranking.daily_top WHERE board = b.name AND day = local_date;
        had_rows := FOUND;
        INSERT INTO ranking.daily_top
        SELECT b.name, local_date, *
        FROM ranking._standings(b.name, unit, at, b.history_top, b.history_percent);
    END IF;
    RETURN had_rows OR FOUND;
END
$$;

-- Writes the board's hours or days that are due. The caller has locked its row in _backup_state.
--
-- The worker passes a deadline. The function then stops once that has passed, and skips windows
-- that were written recently, so that a trickle of late events can't keep the worker rewriting
-- large windows.
CREATE FUNCTION ranking._back_up(b ranking._board, unit text, deadline timestamptz,
                                 OUT written integer, OUT unfinished boolean)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    rest_factor constant integer := 200;
    open_from timestamptz := (ranking._window_at(b.timezone, unit, ranking._now())).start;
    digest text := ranking._closed_digest(b, unit, open_from);
    entered timestamptz := clock_timestamp();
    stop_at timestamptz;
    due record;
    began timestamptz;
    resting boolean := false;
BEGIN
    written := 0;
    unfinished := false;
    IF (SELECT s.complete_for = digest OR p.replaying
        FROM ranking._backup_state s JOIN ranking._progress p USING (board_id)
        WHERE board_id = b.id AND s.period = unit) THEN
        RETURN;
    END IF;

    FOR due IN SELECT * FROM ranking._backups_due(b, unit, open_from) ORDER BY start LOOP
        IF deadline IS NOT NULL AND due.rests_until > clock_timestamp() THEN
            resting := true;
            CONTINUE;
        END IF;
        began := clock_timestamp();
        -- Writing goes on for at least as long as it took to find the due windows. Otherwise a long
        -- backlog would take quadratic time.
        stop_at := coalesce(stop_at,
                            greatest(coalesce(deadline, 'infinity'), began + (began - entered)));
        unfinished := began > stop_at;
        EXIT WHEN unfinished;

        IF due.needs_writing THEN
            written := written + ranking._write_window(b, unit, due.start)::integer;
        END IF;
        INSERT INTO ranking._backup
        VALUES (b.id, unit, due.start, due.revisions,
                began + least((clock_timestamp() - began) * rest_factor, '10 minutes'))
        ON CONFLICT (board_id, period, start)
        DO UPDATE SET revisions = excluded.revisions, rests_until = excluded.rests_until;
    END LOOP;

    UPDATE ranking._backup_state
    SET complete_for = CASE WHEN NOT (unfinished OR resting) THEN digest END
    WHERE board_id = b.id AND period = unit;
END
$$;

CREATE FUNCTION ranking.backup(board text DEFAULT NULL) RETURNS integer
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    only_id integer := CASE WHEN board IS NOT NULL THEN ranking._board_id(board) END;
    b ranking._board;
    total integer := 0;
BEGIN
    IF pg_is_in_recovery() THEN
        RETURN 0;
    END IF;

    -- The share lock holds off a replay or a change of settings, but not the worker.
    FOR b IN SELECT * FROM ranking._board WHERE id = coalesce(only_id, id) ORDER BY id FOR SHARE
    LOOP
        PERFORM FROM ranking._backup_state WHERE board_id = b.id ORDER BY period FOR NO KEY UPDATE;
        PERFORM ranking._expire_rejected(b.id);
        total := total + (ranking._back_up(b, 'day', NULL)).written
                       + (ranking._back_up(b, 'hour', NULL)).written;
    END LOOP;
    INSERT INTO ranking._last_backup (finished_at) SELECT clock_timestamp() WHERE only_id IS NULL
    ON CONFLICT (only_row) DO UPDATE SET finished_at = excluded.finished_at;
    RETURN total;
END
$$;
COMMENT ON FUNCTION ranking.backup IS
    'Writes each closed window that history lacks or whose counts have changed; returns how many.';
