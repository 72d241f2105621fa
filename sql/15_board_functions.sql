
-- Creating, changing, pausing and dropping boards.
--
-- Fractions are taken as float8, to which every type of number casts by itself, so that a driver
-- may pass a float. The cast to numeric keeps 15 digits, which is more than any of them may have.

CREATE FUNCTION ranking.create_board(
    board text, timezone text, preset text DEFAULT 'counts', periods text[] DEFAULT '{hour,day}',
    carry float8 DEFAULT 0.1, carry_top integer DEFAULT NULL,
    retention interval DEFAULT '400 days', hourly_retention interval DEFAULT '14 days',
    history_top integer DEFAULT 100, history_percent float8 DEFAULT NULL,
    key_prefix text DEFAULT NULL, segment_prefix text DEFAULT NULL,
    day_format text DEFAULT 'YYYYMMDD', if_not_exists boolean DEFAULT false,
    id_retention interval DEFAULT '48 hours', id_limit bigint DEFAULT 50000000,
    rejected_retention interval DEFAULT '30 days', audiences text[] DEFAULT '{}',
    order_retention interval DEFAULT '90 days')
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    b record := jsonb_populate_record(NULL::ranking._board, '{}');
BEGIN
    PERFORM ranking._check_name('board name', board);
    b.name := board;
    b.timezone := ranking._canonical_zone(timezone);
    b.periods := ranking._canonical_periods(periods);
    b.carry := trim_scale(carry::numeric);
    b.carry_top := carry_top;
    b.retention := retention;
    b.hourly_retention := hourly_retention;
    b.history_top := history_top;
    b.history_percent := history_percent;
    b.key_prefix := coalesce(key_prefix, 'ranking:' || board);
    b.segment_prefix := coalesce(segment_prefix, b.key_prefix);
    b.day_format := coalesce(day_format, 'YYYYMMDD');
    b.id_retention := id_retention;
    b.id_limit := id_limit;
    b.rejected_retention := rejected_retention;
    b.order_retention := order_retention;
    b.audiences := ranking._canonical_audiences(audiences);
    PERFORM ranking._check_settings(b);
    PERFORM ranking._check_day_format(b.day_format) WHERE b.day_format <> 'YYYYMMDD';

    INSERT INTO ranking._board (name, timezone, periods, carry, carry_top, retention,
                                hourly_retention, history_top, history_percent, key_prefix,
                                segment_prefix, day_format, id_retention, id_limit, id_seed,
                                rejected_retention, audiences, order_retention)
    VALUES (b.name, b.timezone, b.periods, b.carry, b.carry_top, b.retention, b.hourly_retention,
            b.history_top, b.history_percent, b.key_prefix, b.segment_prefix, b.day_format,
            b.id_retention, b.id_limit, uuid_hash_extended(gen_random_uuid(), 0),
            b.rejected_retention, b.audiences, b.order_retention)
    ON CONFLICT (name) DO NOTHING RETURNING id INTO b.id;

    IF FOUND THEN
        PERFORM ranking._check_keys(b);
        INSERT INTO ranking._progress (board_id) VALUES (b.id);
        INSERT INTO ranking._backup_state (board_id, period) VALUES (b.id, 'hour'), (b.id, 'day');
        INSERT INTO ranking._claim (board_id, database) VALUES (b.id, ranking._database_identity());
        PERFORM ranking._apply_preset(b.id, preset);
        PERFORM ranking._note_awaited_attributes(b.audiences);
    ELSIF if_not_exists THEN
        RAISE NOTICE 'board "%" already exists, skipping', board USING ERRCODE = 'duplicate_object';
    ELSE
        RAISE 'board "%" already exists', board USING ERRCODE = 'duplicate_object',
            HINT = 'Change it with ranking.alter_board, or pass if_not_exists => true.';
    END IF;
END
$$;
COMMENT ON FUNCTION ranking.create_board IS
    'Creates a board, a ranking with its own signals and sources. Its worker starts at commit.';

CREATE FUNCTION ranking._require_uncounted_board(board integer, old_zone text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF EXISTS (SELECT FROM ranking._progress WHERE board_id = board AND used_signals <> '{}')
       OR EXISTS (SELECT FROM ranking._window WHERE board_id = board) THEN
        RAISE 'cannot change the time zone of board "%", which has counts',
            (SELECT name FROM ranking._board WHERE id = board)
            USING ERRCODE = 'object_not_in_prerequisite_state',
                  DETAIL = format('Its totals are kept by the hours and days of %s.', old_zone),
                  HINT = 'Create a new board in that zone, with the same sources.';
    END IF;
END
$$;

-- Events older than hourly_retention were counted in their day alone, so their hours must stay
-- unreadable when it is lengthened.
CREATE FUNCTION ranking._raise_hourly_floor(board integer, old_retention interval) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp SET timezone = 'UTC' AS $$
    UPDATE ranking._progress SET hourly_floor = greatest(hourly_floor, first_hour.start)
    FROM ranking._board b,
         ranking._window_at(b.timezone, 'hour', ranking._now() - old_retention) first_hour
    WHERE board_id = board AND b.id = board
      AND EXISTS (SELECT FROM ranking._window w
                  WHERE w.board_id = board AND w.period = 'day' AND w.start < first_hour.start)
$$;

-- NULL clears carry_top and history_percent, so their defaults are values that no one would give.
CREATE FUNCTION ranking.alter_board(
    board text, timezone text DEFAULT NULL, preset text DEFAULT NULL, periods text[] DEFAULT NULL,
    carry float8 DEFAULT NULL, carry_top integer DEFAULT -2147483648,
    retention interval DEFAULT NULL, hourly_retention interval DEFAULT NULL,
    history_top integer DEFAULT NULL, history_percent float8 DEFAULT -2147483648,
    key_prefix text DEFAULT NULL, segment_prefix text DEFAULT NULL, day_format text DEFAULT NULL,
    id_retention interval DEFAULT NULL, id_limit bigint DEFAULT NULL,
    rejected_retention interval DEFAULT NULL, audiences text[] DEFAULT NULL,
    order_retention interval DEFAULT NULL)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    left_out constant integer := -2147483648;
    was ranking._board := ranking._edit_board(board);
    old_settings jsonb := ranking._counting_settings(was.id);
    b record := was;
BEGIN
    IF timezone IS NOT NULL THEN
        b.timezone := ranking._canonical_zone(timezone);
    END IF;
    b.periods := ranking._canonical_periods(coalesce(periods, was.periods));
    b.carry := trim_scale(coalesce(carry::numeric, was.carry));
    b.carry_top := CASE carry_top WHEN left_out THEN was.carry_top ELSE carry_top END;
    b.retention := coalesce(retention, was.retention);
    b.hourly_retention := coalesce(hourly_retention, was.hourly_retention);
    b.history_top := coalesce(history_top, was.history_top);
    b.history_percent := CASE history_percent WHEN left_out THEN was.history_percent
                         ELSE history_percent::numeric END;
    b.key_prefix := coalesce(key_prefix, was.key_prefix);
    b.segment_prefix :=
        coalesce(segment_prefix, nullif(was.segment_prefix, was.key_prefix), b.key_prefix);
    b.day_format := coalesce(day_format, was.day_format);
    b.id_retention := coalesce(id_retention, was.id_retention);
    b.id_limit := coalesce(id_limit, was.id_limit);
    b.rejected_retention := coalesce(rejected_retention, was.rejected_retention);
    b.order_retention := coalesce(order_retention, was.order_retention);
    b.audiences := ranking._canonical_audiences(coalesce(audiences, was.audiences));
    PERFORM ranking._require_attributes(was, audiences);
    PERFORM ranking._check_settings(b);
    PERFORM ranking._check_day_format(b.day_format) WHERE b.day_format <> was.day_format;
    IF b.timezone <> was.timezone THEN
        PERFORM ranking._require_uncounted_board(b.id, was.timezone);
        PERFORM ranking._at_commit(b.id, 'check_zone', jsonb_build_object('zone', was.timezone));
    END IF;
    PERFORM ranking._at_commit(b.id, 'raise_hourly_floor',
                               jsonb_build_object('retention', was.hourly_retention))
    WHERE b.hourly_retention > was.hourly_retention;

    UPDATE ranking._board
    SET timezone = b.timezone, periods = b.periods, carry = b.carry, carry_top = b.carry_top,
        retention = b.retention, hourly_retention = b.hourly_retention,
        history_top = b.history_top, history_percent = b.history_percent,
        key_prefix = b.key_prefix, segment_prefix = b.segment_prefix, day_format = b.day_format,
        id_retention = b.id_retention, id_limit = b.id_limit,
        rejected_retention = b.rejected_retention, audiences = b.audiences,
        order_retention = b.order_retention,
        order_floor = CASE WHEN b.order_retention <= was.order_retention THEN was.order_floor
            ELSE greatest(was.order_floor,
                (ranking._now() AT TIME ZONE 'UTC' - was.order_retention) AT TIME ZONE 'UTC') END
    WHERE id = b.id;
    PERFORM ranking._expire_rejected(b.id);

    PERFORM ranking._check_keys(b)
    WHERE (b.key_prefix, b.segment_prefix) <> (was.key_prefix, was.segment_prefix);
    PERFORM ranking._apply_preset(b.id, preset) WHERE preset IS NOT NULL;
    PERFORM ranking._recheck_lists(b.id);
    PERFORM ranking._keep_worker_if_same(b.id, old_settings);
END
$$;
COMMENT ON FUNCTION ranking.alter_board IS
    'Changes a board''s settings; those left out stay. NULL clears carry_top and history_percent.';

CREATE FUNCTION ranking.drop_board(board text, cascade boolean DEFAULT false) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    b ranking._board := ranking._edit_board(board);
BEGIN
    PERFORM ranking._drop_lists(b, cascade);

    -- This waits for those who are writing the board's items or history. What the worker writes is
    -- deleted at commit.
    DELETE FROM ranking._board WHERE id = b.id;
    DELETE FROM ranking.blocked_users blocked WHERE blocked.board = b.name;
    PERFORM ranking._delete_named_rows(b.name);
END
$$;
COMMENT ON FUNCTION ranking.drop_board IS
    'Drops a board with its totals, offsets, items, history and Redis sets; with cascade, its lists.';

CREATE FUNCTION ranking.pause(board text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    b ranking._board := ranking._edit_board(board);
BEGIN
    UPDATE ranking._board SET paused = true WHERE id = b.id;
END
$$;
COMMENT ON FUNCTION ranking.pause IS
    'Stops a board''s worker. Events wait where they are, and readers answer from PostgreSQL.';

CREATE FUNCTION ranking.resume(board text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    b ranking._board := ranking._edit_board(board);
    here text := ranking._database_identity();
BEGIN
    PERFORM ranking._advance_sequences();
    DELETE FROM ranking._claim WHERE board_id = b.id AND database <> here;
    INSERT INTO ranking._claim (board_id, database) VALUES (b.id, here) ON CONFLICT DO NOTHING;
    IF FOUND THEN
        PERFORM ranking._copy_all_items(b.name); -- A restore may have turned the triggers off.
    END IF;
    UPDATE ranking._board SET paused = false WHERE id = b.id;
END
$$;
COMMENT ON FUNCTION ranking.resume IS
    'Starts a paused board again, or starts a restored or cloned board in this database.';

CREATE VIEW ranking.boards AS
SELECT b.name AS board, b.timezone, b.periods, b.carry, b.carry_top, b.retention,
       b.hourly_retention, b.history_top, b.history_percent, b.key_prefix, b.segment_prefix,
       b.day_format, b.id_retention, b.id_limit,
       b.paused OR c.database IS DISTINCT FROM ranking._database_identity() AS paused,
       b.rejected_retention, b.audiences, b.order_retention
FROM ranking._board b LEFT JOIN ranking._claim c ON c.board_id = b.id;
COMMENT ON VIEW ranking.boards IS 'Each board''s settings.';
COMMENT ON COLUMN ranking.boards.board IS 'The board''s name.';
COMMENT ON COLUMN ranking.boards.timezone IS 'The IANA zone whose hours and days it ranks.';
COMMENT ON COLUMN ranking.boards.periods IS 'The periods that are kept live in Redis.';
COMMENT ON COLUMN ranking.boards.carry IS
    'The share of an hour''s or a day''s score that the next inherits.';
COMMENT ON COLUMN ranking.boards.carry_top IS
    'How many of a window''s first items carry; NULL for all.';
COMMENT ON COLUMN ranking.boards.retention IS 'How long daily totals are kept.';
COMMENT ON COLUMN ranking.boards.hourly_retention IS 'How long hourly totals are kept.';
COMMENT ON COLUMN ranking.boards.history_top IS
    'How many places of each closed window go into history.';
COMMENT ON COLUMN ranking.boards.history_percent IS
    'If set, the percentage of places that go into history instead.';
COMMENT ON COLUMN ranking.boards.key_prefix IS 'What the Redis keys of the whole board begin with.';
COMMENT ON COLUMN ranking.boards.segment_prefix IS
    'What the Redis keys of its segments begin with.';
COMMENT ON COLUMN ranking.boards.day_format IS 'The to_char format of the day in Redis keys.';
COMMENT ON COLUMN ranking.boards.id_retention IS
    'How long event ids are remembered, to drop duplicates.';
COMMENT ON COLUMN ranking.boards.id_limit IS 'How many event ids are remembered at most.';
COMMENT ON COLUMN ranking.boards.rejected_retention IS
    'How long rejected events and their payloads are kept.';
COMMENT ON COLUMN ranking.boards.audiences IS
    'The attributes, alone or joined by commas, whose audiences are kept live in Redis.';
COMMENT ON COLUMN ranking.boards.order_retention IS
    'How long orders, reversals and the versions of rows are remembered.';
COMMENT ON COLUMN ranking.boards.paused IS
    'Whether it is paused, or is a copy that has yet to be resumed.';
