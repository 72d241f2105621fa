
-- Finds the windows that a list's history lacks or has out of date. Unlike a board's, it follows
-- every change to the list's settings, as far back as the totals reach.

CREATE FUNCTION ranking._note_regrouping(board integer) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    INSERT INTO ranking._regrouped AS r VALUES (board, 1)
    ON CONFLICT (board_id) DO UPDATE SET changes = r.changes + 1
$$;

-- Writers of ranking.items must not wait for each other, so their changes are counted only as the
-- worker takes them from the log.
CREATE FUNCTION ranking._regrouping_taken() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM ranking._note_regrouping(id) FROM ranking._board WHERE id = OLD.board_id;
    RETURN NULL;
END
$$;

CREATE TRIGGER taken AFTER DELETE ON ranking._item_change
    FOR EACH ROW WHEN (OLD.regroups) EXECUTE FUNCTION ranking._regrouping_taken();

-- Returns a number that rises whenever the groups of a board's items change.
CREATE FUNCTION ranking._regroupings(board integer) RETURNS bigint
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce((SELECT changes FROM ranking._regrouped WHERE board_id = board), 0) + count(*)
    FROM ranking._item_change WHERE board_id = board AND regroups
$$;

-- Returns those of a list's seven latest windows that have missed a regrouping and have rested.
CREATE FUNCTION ranking._recent_regrouped(l ranking._list, unit text) RETURNS SETOF timestamptz
LANGUAGE sql ROWS 7 SET search_path = pg_catalog, pg_temp AS $$
    SELECT start
    FROM (SELECT * FROM ranking._backup WHERE (board_id, list_id, period) = (l.board_id, l.id, unit)
          ORDER BY start DESC LIMIT 7) recent
    WHERE revisions[4] BETWEEN 0 AND (SELECT ranking._regroupings(l.board_id)) - 1
      AND rests_until <= clock_timestamp()
$$;

-- Whether ranking._follow_regroupings has anything to do.
CREATE FUNCTION ranking._regrouping_is_due(l ranking._list, unit text) RETURNS boolean
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT regrouping_rests_until <= clock_timestamp() AND regroupings < ranking._regroupings(board_id)
           OR EXISTS (SELECT FROM ranking._recent_regrouped(l, unit))
    FROM ranking._backup_state WHERE (board_id, list_id, period) = (l.board_id, l.id, unit)
$$;

-- Makes windows due that were written before the last regrouping. The latest few, which people look
-- at, are marked as having seen none.
--
-- For the others it moves on the number of regroupings that they must have seen. That has all of
-- them written again, and a large catalogue changes all day. So unless it is asked for at once, it
-- is followed by a rest that is about a hundred times as long as the writing.
CREATE FUNCTION ranking._follow_regroupings(b ranking._board, l ranking._list, unit text,
                                            at_once boolean)
RETURNS void LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH marked AS (
        UPDATE ranking._backup SET revisions[4] = -1
        WHERE (board_id, list_id, period) = (b.id, l.id, unit)
          AND start IN (SELECT ranking._recent_regrouped(l, unit))
        RETURNING start
    )
    UPDATE ranking._backup_state SET complete_for = NULL
    WHERE (board_id, list_id, period) = (b.id, l.id, unit) AND EXISTS (TABLE marked);

    UPDATE ranking._backup_state s
    SET regroupings = ranking._regroupings(b.id), complete_for = NULL,
        regrouping_rests_until = clock_timestamp() + least(
            interval '0.1 ms' * (SELECT count(*) FROM ranking._item_copy WHERE board = b.name)
            * (SELECT count(*) FROM ranking._backup w
               WHERE (w.board_id, w.list_id, w.period) = (b.id, l.id, unit)), '1 day')
    WHERE (s.board_id, s.list_id, s.period) = (b.id, l.id, unit)
      AND (at_once OR s.regrouping_rests_until <= clock_timestamp())
      AND s.regroupings < ranking._regroupings(b.id)
$$;

-- Returns a hash of the settings that a list's history in one period depends on.
CREATE FUNCTION ranking._history_settings(l ranking._list, period text) RETURNS bigint
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT ('x' || left(md5(ROW(
        period, l.carry, l.carry_top, extract(epoch FROM l.half_life), l.rising, l.prior, l.minimum,
        l.audience, l.group_by, l.history_top, l.history_percent,
        ARRAY(SELECT w FROM ranking._weights(l) w ORDER BY divides, signal_id, measure))::text), 16)
    )::bit(64)::bigint
$$;

-- Returns the closed hours or days in which a list has, or had, something to rank. Some more may
-- come with them.
CREATE FUNCTION ranking._reached_windows(b ranking._board, l ranking._list, unit text, period text,
                                         open_from timestamptz)
RETURNS TABLE (start timestamptz, finish timestamptz)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE stretches AS (
        -- The margin allows for summer time, and for months of different lengths.
        SELECT unnest(range_agg(tstzrange(w.start, w.start + (r.finish - r.start) + margin))) AS reach
        FROM ranking._stored_range(l.name, period, open_from) r,
             LATERAL (SELECT CASE r.unit WHEN 'day' THEN interval '32 days' ELSE '3 hours' END)
                 m (margin),
             ranking._window w
        WHERE w.board_id = b.id AND w.period = r.unit AND w.start < open_from
    ), reached AS (
        SELECT w.*, least(upper(reach), open_from) AS until
        FROM stretches, ranking._window_at(b.timezone, unit, lower(reach)) w
        UNION ALL
        SELECT w.*, r.until FROM reached r, ranking._window_at(b.timezone, unit, r.finish) w
        WHERE r.finish < r.until
    )
    SELECT start, finish FROM reached
    UNION
    SELECT w.* FROM ranking._backup k, ranking._window_at(b.timezone, unit, k.start) w
    WHERE (k.board_id, k.list_id, k.period) = (b.id, l.id, unit) AND k.start < open_from
$$;

-- As ranking._backups_due, for a list. A window may be made from hundreds of stored ones, so its
-- `revisions` are their greatest revision, their number, the list's settings and the regroupings
-- that it has seen.
--
-- A window is written only if readers would answer for it. After an outage, the windows that follow
-- the last one written need only have lost no totals.
CREATE FUNCTION ranking._list_backups_due(b ranking._board, l ranking._list, unit text, period text,
                                          open_from timestamptz)
RETURNS TABLE (start timestamptz, revisions bigint[], needs_writing boolean,
               rests_until timestamptz, needs_from timestamptz)
LANGUAGE sql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    WITH written AS (
        SELECT k.* FROM ranking._backup k WHERE (k.board_id, k.list_id, k.period) = (b.id, l.id, unit)
    ), known AS MATERIALIZED (
        SELECT ranking._history_settings(l, _list_backups_due.period) AS settings,
               ranking._regroupings(b.id) AS regroupings, s.regroupings AS to_follow,
               ranking._oldest_needed(b.timezone, source.unit,
                                      ranking._retains_from(b.id, source.unit)) AS readable_from,
               coalesce(ranking._oldest_needed(b.timezone, source.unit, nullif(
                   CASE source.unit WHEN 'day' THEN p.daily_floor ELSE p.hourly_floor END,
                   '-infinity')), '-infinity') AS whole_from,
               (SELECT max(start) FROM written) AS last_written
        FROM ranking._period(_list_backups_due.period) source,
             ranking._backup_state s JOIN ranking._progress p USING (board_id)
        WHERE (s.board_id, s.list_id, s.period) = (b.id, l.id, unit)
    )
    SELECT w.start, made_from || known.regroupings, true,
           CASE WHEN written.revisions[3] = known.settings THEN written.rests_until END, r.start
    FROM known,
         ranking._reached_windows(b, l, unit, _list_backups_due.period, open_from) w
         LEFT JOIN written USING (start),
         ranking._stored_range(l.name, _list_backups_due.period,
                               w.finish - interval '1 microsecond') r,
         LATERAL (SELECT ARRAY[coalesce(max(revision), 0), count(*), known.settings] AS made_from
                  FROM ranking._window stored
                  WHERE stored.board_id = b.id AND stored.period = r.unit
                    AND stored.start >= r.start AND stored.start < w.finish) sources
    WHERE r.start >= CASE WHEN w.start > known.last_written THEN known.whole_from
                          ELSE known.readable_from END
      AND CASE WHEN written.start IS NULL THEN made_from[2] > 0
               ELSE written.revisions[1:3] <> made_from
                    OR l.group_by IS NOT NULL AND written.revisions[4] < known.to_follow END
$$;

-- Returns the start of the oldest stored hour or day that the lists' unwritten history needs.
CREATE FUNCTION ranking._lists_need_from(b ranking._board, stored_unit text) RETURNS timestamptz
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    l ranking._list;
    oldest timestamptz;
BEGIN
    FOR l IN SELECT * FROM ranking._rankings WHERE board_id = b.id AND id <> 0 LOOP
        SELECT least(oldest, min(due.needs_from)) INTO oldest
        FROM (SELECT unit, period
              FROM unnest('{hour,day}'::text[]) unit, ranking._history_period(l, unit) period
              WHERE (ranking._period(period)).unit = stored_unit
                AND ranking._may_need_backup(b, l, unit) OFFSET 0) kept,
             ranking._window_at(b.timezone, kept.unit, ranking._now()) open_window,
             ranking._list_backups_due(b, l, kept.unit, kept.period, open_window.start) due;
    END LOOP;
    RETURN oldest;
END
$$;
