
-- The end of every change to a board. A user's transaction may stay open for any time, so until it
-- commits it locks nothing that the worker writes. It leaves that work in ranking._pending_step.

-- Waits for the worker's transaction to end, and keeps it from beginning another until ours has.
CREATE FUNCTION ranking._lock_worker(board_id integer) RETURNS void
    AS 'MODULE_PATHNAME', 'ranking_lock_worker' LANGUAGE c STRICT;

-- Moves the worker's latest commits from the journal to the other tables. It needs the worker lock.
CREATE FUNCTION ranking._apply_journal(board_id integer) RETURNS void
    AS 'MODULE_PATHNAME', 'ranking_apply_journal' LANGUAGE c STRICT;

CREATE FUNCTION ranking._take_step(board integer, action text, given jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    source integer := given ->> 'source';
    since timestamptz := given ->> 'since';
BEGIN
    CASE action
    WHEN 'check_signal' THEN
        PERFORM ranking._require_uncounted_signal(board, (given ->> 'signal')::integer,
                                                  given ->> 'changed');
    WHEN 'block' THEN
        NULL; -- see ranking._set_blocked
    WHEN 'restart_people' THEN
        PERFORM ranking._restart_people(board, signals, causes)
        FROM jsonb_to_record(given) step (signals smallint[], causes smallint[]);
    WHEN 'check_zone' THEN
        PERFORM ranking._require_uncounted_board(board, given ->> 'zone');
    WHEN 'check_keys' THEN
        PERFORM ranking._require_own_keys(board);
    WHEN 'raise_hourly_floor' THEN
        PERFORM ranking._raise_hourly_floor(board, (given ->> 'retention')::interval);
    WHEN 'copy_items' THEN
        PERFORM ranking._copy_all_items(name) FROM ranking._board WHERE id = board;
    WHEN 'note_regrouping' THEN
        PERFORM ranking._note_regrouping(board);
    WHEN 'forget_tally' THEN
        DELETE FROM ranking._source_tally WHERE source_id = source;
        DELETE FROM ranking._ignored WHERE board_id = board AND source_id = source;
    WHEN 'start_partitions' THEN
        PERFORM ranking._start_partitions(source, given -> 'ends');
    WHEN 'seek' THEN
        PERFORM ranking._move_partitions(source, given ->> 'kind', given -> 'logs');
    WHEN 'replay' THEN
        PERFORM ranking._check_replay(board, since, given -> 'logs', (given ->> 'force')::boolean,
                                      given -> 'losses');
        PERFORM ranking._rewind_board(board, since, given -> 'logs');
    WHEN 'follow_table' THEN
        NULL; -- ranking._create_triggers has taken it.
    WHEN 'reclaim_keys' THEN
        UPDATE ranking._claim SET yielded = NULL, take_over = (given ->> 'take_over')::boolean
        WHERE board_id = board;
    END CASE;
END
$$;

-- Five-minute totals are kept only while a minute period is live. Any that are left from an earlier
-- such time would have a gap after them, so they are deleted when the keeping begins again.
CREATE FUNCTION ranking._follow_minute_periods(board integer) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH switched AS (
        UPDATE ranking._progress
        SET minutes_from = CASE WHEN minutes_from IS NULL THEN ranking._now() END
        WHERE board_id = board AND (minutes_from IS NOT NULL) <> EXISTS (
            SELECT FROM ranking._rankings r, unnest(r.periods) period
            WHERE r.board_id = board AND (ranking._period(period)).unit = '5m')
        RETURNING minutes_from
    ),
    -- Their users go on counting in the hours. A new worker forgets those that it has in memory.
    moved AS (
        UPDATE ranking._window_users SET period = 'hour' FROM switched
        WHERE board_id = board AND period = '5m' AND switched.minutes_from IS NOT NULL
          AND start >= switched.minutes_from - interval '7 hours'
        RETURNING id
    ),
    restarted AS (
        UPDATE ranking._board SET revision = revision + 1 WHERE id = board AND EXISTS (TABLE moved)
    )
    DELETE FROM ranking._window USING switched
    WHERE board_id = board AND period = '5m' AND switched.minutes_from IS NOT NULL
$$;

-- The tables are found in the catalogue, so that none can be missed.
CREATE FUNCTION ranking._delete_board_data(board integer) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    holder regclass;
BEGIN
    PERFORM ranking._delete_keys(board);
    FOR holder IN SELECT relation FROM ranking._relation JOIN pg_attribute ON attrelid = relation
                  WHERE kind = 'r' AND attname = 'board_id'
    LOOP
        EXECUTE format('DELETE FROM %s WHERE board_id = $1', holder) USING board;
    END LOOP;
END
$$;

-- Each statement here sees all that the worker has committed, whatever the isolation level.
-- Counting waits meanwhile, so no step may wait for Kafka or for another user's transaction.
CREATE FUNCTION ranking._commit_edit(board integer) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    step ranking._pending_step;
BEGIN
    PERFORM ranking._lock_worker(board);
    IF NOT EXISTS (SELECT FROM ranking._board WHERE id = board) THEN
        PERFORM ranking._delete_board_data(board);
    -- A restore or a subscription changes boards too, and must leave the journal as it comes.
    ELSIF EXISTS (SELECT FROM ranking._pending_step WHERE board_id = board)
          OR EXISTS (SELECT FROM ranking._claim
                     WHERE board_id = board AND database = ranking._database_identity()) THEN
        PERFORM ranking._apply_journal(board);
        PERFORM ranking._follow_minute_periods(board);
        DELETE FROM ranking._segment WHERE board_id = board AND list_id <> 0
            AND list_id NOT IN (SELECT id FROM ranking._list WHERE board_id = board);
    END IF;
    FOR step IN SELECT * FROM ranking._pending_step WHERE board_id = board ORDER BY number LOOP
        PERFORM ranking._take_step(board, step.action, step.arguments);
    END LOOP;
    DELETE FROM ranking._pending_step WHERE board_id = board;
END
$$;

-- extension/changes.c calls this just before a commit, with the boards that the transaction has
-- changed. Dropping a trigger locks its table against everyone, so that comes last.
CREATE FUNCTION ranking._commit_edits(boards integer[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    PERFORM ranking._create_triggers(boards);
    PERFORM ranking._commit_edit(board) FROM unnest(boards) board;
    PERFORM ranking._drop_triggers(board) FROM unnest(boards) board;
END
$$;
