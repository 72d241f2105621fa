
-- Drops totals that are past their retention, and has the steps of the worker's periodic upkeep.

-- Drops the board's expired hours or days, except those that unwritten history still needs. Returns
-- whether the deadline cut it short.
CREATE FUNCTION ranking._expire_unit(b ranking._board, unit text, deadline timestamptz)
RETURNS boolean LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    open_from timestamptz := (ranking._window_at(b.timezone, unit, ranking._now())).start;
    horizon timestamptz := ranking._retains_from(b.id, unit);
    needed_from timestamptz := ranking._oldest_needed(b.timezone, unit, horizon);
    expired record;
    dropped_any boolean := false;
BEGIN
    PERFORM FROM ranking._window WHERE board_id = b.id AND period = unit AND start < needed_from;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    SELECT least(needed_from, ranking._oldest_needed(b.timezone, unit, min(start))) INTO needed_from
    FROM ranking._backups_due(b, unit, open_from);
    needed_from := least(needed_from, ranking._lists_need_from(b, unit));

    FOR expired IN SELECT id, start FROM ranking._window
                   WHERE board_id = b.id AND period = unit AND start < needed_from ORDER BY start
    LOOP
        IF dropped_any AND clock_timestamp() > deadline THEN
            RETURN true;
        END IF;
        DELETE FROM ranking._window WHERE id = expired.id;
        DELETE FROM ranking._backup
        WHERE board_id = b.id AND period = unit AND start <= expired.start;
        IF NOT dropped_any THEN
            UPDATE ranking._progress
            SET hourly_floor = CASE unit WHEN 'hour' THEN horizon ELSE hourly_floor END,
                daily_floor = CASE unit WHEN 'day' THEN horizon ELSE daily_floor END
            WHERE board_id = b.id;
        END IF;
        dropped_any := true;
    END LOOP;
    RETURN false;
END
$$;

-- Takes the locks for writing history and returns the board. It returns NULL if someone else holds
-- them, or if a replay is in progress.
CREATE FUNCTION ranking._try_upkeep(board_id integer) RETURNS ranking._board
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH locked AS (
        SELECT FROM ranking._backup_state s WHERE s.board_id = _try_upkeep.board_id
        FOR NO KEY UPDATE SKIP LOCKED
    )
    SELECT b.* FROM ranking._board b JOIN ranking._progress p ON p.board_id = b.id
    WHERE b.id = _try_upkeep.board_id AND NOT p.replaying
      AND (SELECT count(*) FROM locked)
          = (SELECT count(*) FROM ranking._backup_state s WHERE s.board_id = b.id)
    FOR KEY SHARE OF b SKIP LOCKED
$$;

CREATE FUNCTION ranking._expire(board_id integer, deadline timestamptz DEFAULT 'infinity')
RETURNS boolean LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    b ranking._board := ranking._try_upkeep(board_id);
BEGIN
    IF b.id IS NULL THEN
        RETURN false;
    END IF;
    DELETE FROM ranking._window w
    WHERE w.board_id = b.id AND w.period = '5m'
      AND w.start < (SELECT ranking._retains_from(b.id, '5m'));
    RETURN ranking._expire_unit(b, 'hour', deadline) OR ranking._expire_unit(b, 'day', deadline);
END
$$;

-- Whether ranking._write_history may have work to do. This takes no lock, which would cost WAL.
CREATE FUNCTION ranking._history_is_due(board_id integer) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '250 ms' AS $$
DECLARE
    b ranking._board := (SELECT stored FROM ranking._board stored WHERE id = board_id);
    l ranking._list;
BEGIN
    IF ranking._cron_backs_up() THEN
        RETURN false;
    END IF;
    FOR l IN SELECT * FROM ranking._rankings r WHERE r.board_id = b.id LOOP
        IF ranking._may_need_backup(b, l, 'hour') OR ranking._may_need_backup(b, l, 'day') THEN
            RETURN NOT (SELECT p.replaying FROM ranking._progress p WHERE p.board_id = b.id);
        END IF;
    END LOOP;
    RETURN false;
END
$$;

-- Writes history for a short time, or for one window if that takes longer. Returns whether more is
-- due. It needs no worker lock.
CREATE FUNCTION ranking._write_history(board_id integer) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '250 ms' AS $$
DECLARE
    deadline timestamptz := clock_timestamp() + '200 ms';
    b ranking._board := ranking._try_upkeep(board_id);
    l ranking._list;
    unit text;
    step record;
BEGIN
    IF b.id IS NULL OR b.paused OR ranking._cron_backs_up() THEN
        RETURN false;
    END IF;
    FOR l IN SELECT * FROM ranking._rankings r WHERE r.board_id = b.id ORDER BY id LOOP
        FOREACH unit IN ARRAY '{day,hour}'::text[] LOOP
            step := ranking._back_up(b, l, unit, deadline);
            IF step.unfinished OR step.written > 0 AND clock_timestamp() > deadline THEN
                RETURN true;
            END IF;
        END LOOP;
    END LOOP;
    RETURN false;
END
$$;

-- Does one short step of expiry, since the worker counts nothing meanwhile. Returns whether more is
-- due.
CREATE FUNCTION ranking._maintain(board_id integer) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '250 ms' AS $$
BEGIN
    -- A paused board has no worker of its own to do this.
    PERFORM ranking._expire_rejected(id)
    FROM ranking._board JOIN ranking.boards shown ON shown.board = name
    WHERE id = board_id OR shown.paused;

    RETURN ranking._expire(board_id, clock_timestamp() + '200 ms');
END
$$;
