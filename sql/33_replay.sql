
-- replay asks Kafka and checks for losses when it is called. When its transaction commits, it
-- checks again, discards the totals and moves the partitions back. In between, `logs` holds Kafka's
-- answers: an array of ranking._partition_log under the id of each source that is not dropped.

-- The instant from which replay discards. A partition can be read again from only one time, so
-- this goes back to the start of any replay that has not finished, or has yet to be committed.
CREATE FUNCTION ranking._replay_start(board ranking._board, since date) RETURNS timestamptz
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT least(
        greatest((ranking._window_at(board.timezone, 'day',
                                     (since + time '12:00') AT TIME ZONE board.timezone)).start,
                 ranking._retains_from(board.id, 'day')),
        (SELECT min(p.reread_from)
         FROM ranking._partition p JOIN ranking._source s ON s.id = p.source_id
         WHERE s.board_id = board.id AND NOT s.dropped AND p.next_offset < p.reread_until),
        (SELECT min((arguments ->> 'since')::timestamptz) FROM ranking._pending_step
         WHERE board_id = board.id AND action = 'replay'))
$$;

-- For each partition, the first record that can hold an event from `since` on, and the reason why
-- Kafka can't restore all such events, if there is one. A partition that has appeared since Kafka
-- was asked is read again from its start. The target is null if Kafka no longer has the partition.
CREATE FUNCTION ranking._replay_plan(since timestamptz, logs jsonb)
    RETURNS TABLE (source ranking._source, partition integer, target bigint, loss text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT s, p.partition,
           CASE WHEN NOT gone THEN
               least(p.next_offset,
                     greatest(p.start_offset, log.low, least(coalesce(log.at_time, 0), needed)))
           END,
           CASE WHEN needed IS NULL THEN NULL
                WHEN gone THEN 'no longer exists'
                WHEN needed < p.start_offset THEN 'was moved by seek since'
                WHEN needed < log.low THEN 'has lost records to retention'
                WHEN log.may_compact THEN 'is compacted, or Kafka will not say that it is not'
           END
    FROM jsonb_each(logs) asked
    JOIN ranking._source s ON s.id = asked.key::integer
    JOIN ranking._partition p ON p.source_id = s.id
    LEFT JOIN LATERAL jsonb_populate_recordset(NULL::ranking._partition_log, asked.value) log
        ON log.partition = p.partition,
    LATERAL (SELECT log.partition IS NOT NULL AND log.high IS NULL, min(first_offset)
             FROM ranking._partition_day d
             WHERE d.source_id = s.id AND d.partition = p.partition AND d.day_start >= since)
        facts (gone, needed)
    ORDER BY s.id, p.partition
$$;

-- Whether a refund or a version of a row from `since` on may have counted in an earlier day, and be
-- too old to be undone there. Kinds 1 and 2 are reversals and rows.
CREATE FUNCTION ranking._has_forgotten_changes(board integer, since timestamptz) RETURNS boolean
LANGUAGE sql SET search_path = pg_catalog, pg_temp SET timezone = 'UTC' AS $$
    SELECT EXISTS (SELECT FROM ranking._window WHERE board_id = board AND start < since)
       AND (EXISTS (SELECT FROM ranking._order_purge WHERE board_id = board AND since < horizon)
            OR since < expired AND EXISTS (
                SELECT FROM ranking._order_chunk
                WHERE board_id = board AND kind IN (1, 2) AND oldest < expired))
    FROM ranking._board, greatest(ranking._now() - order_retention, order_floor) expired
    WHERE id = board
$$;

-- Refuses a replay that would lose counted events. If it is forced, this warns of each loss that
-- is not in `known` instead. Returns all the losses.
CREATE FUNCTION ranking._check_replay(board integer, since timestamptz, logs jsonb, force boolean,
                                      known jsonb) RETURNS text[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    reason text;
    reasons text[] := ARRAY(
        SELECT 'some events came from ranking.record'
        WHERE EXISTS (SELECT FROM ranking._window
                      WHERE board_id = board AND start >= since AND recorded)
        UNION ALL
        SELECT 'refunds and rows from before order_retention may count twice'
        WHERE ranking._has_forgotten_changes(board, since)
        UNION ALL
        SELECT format('source %s was dropped', ranking._source_name(topic, cluster))
        FROM ranking._source s
        WHERE board_id = board AND NOT logs ? id::text
          AND EXISTS (SELECT FROM ranking._partition_day
                      WHERE source_id = s.id AND day_start >= since)
        UNION ALL
        SELECT * FROM ranking._unreadable_tables(board, since)
        UNION ALL
        SELECT format('partition %s of topic %s %s', partition,
                      ranking._source_name((source).topic, (source).cluster), loss)
        FROM ranking._replay_plan(since, logs) WHERE loss IS NOT NULL);
BEGIN
    FOREACH reason IN ARRAY reasons LOOP
        IF force IS NOT TRUE THEN
            RAISE 'Kafka cannot restore all that replay would discard: %', reason
                USING ERRCODE = 'object_not_in_prerequisite_state',
                HINT = 'Choose a later day, or pass force => true and reload the rest with ranking.record.';
        ELSIF NOT known ? reason THEN
            RAISE WARNING 'replay discards events that Kafka may not restore: %', reason;
        END IF;
    END LOOP;
    RETURN reasons;
END
$$;

-- A rejected message that is read again from Kafka gives only its events from `since` on. So its
-- stored copy is tried again too, and gives only the events before that.
CREATE FUNCTION ranking._hand_over_rejected(source ranking._source, part integer,
                                            from_offset bigint, since timestamptz) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    UPDATE ranking._inbox SET counts_until = least(counts_until, since)
    WHERE board_id = source.board_id AND source_id = source.id AND partition = part
      AND "offset" >= from_offset;

    SELECT ranking._requeue(source.board_id, since, ARRAY(
        SELECT id FROM ranking._rejected
        WHERE board_id = source.board_id AND source_id = source.id AND partition = part
          AND "offset" >= from_offset));
$$;

-- Takes the step that replay has put off, once it has been checked again.
CREATE FUNCTION ranking._rewind_board(board integer, since timestamptz, logs jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    move record;
BEGIN
    FOR move IN SELECT * FROM ranking._replay_plan(since, logs) WHERE target IS NOT NULL LOOP
        UPDATE ranking._partition
        SET reread_until = greatest(reread_until, next_offset), reread_from = since,
            next_offset = move.target, last_time = least(last_time, since),
            last_offset = CASE WHEN last_offset < move.target THEN last_offset END
        WHERE source_id = (move.source).id AND partition = move.partition;
        PERFORM ranking._hand_over_rejected(move.source, move.partition, move.target, since);
    END LOOP;

    DELETE FROM ranking._partition_day USING ranking._source s
    WHERE source_id = s.id AND s.board_id = board AND day_start >= since;
    DELETE FROM ranking._window WHERE board_id = board AND start >= since;
    DELETE FROM ranking._event_ids WHERE board_id = board AND day_start >= since;
    DELETE FROM ranking._window_users WHERE board_id = board AND start >= since;
    DELETE FROM ranking._held_counts WHERE board_id = board AND start >= since;
    UPDATE ranking._signal SET people_since = since WHERE board_id = board AND people_since > since;
    INSERT INTO ranking._order_replay AS r
    SELECT board, _rewind_board.since
    WHERE EXISTS (SELECT FROM ranking._order_chunk WHERE board_id = board)
    ON CONFLICT (board_id) DO UPDATE SET since = least(r.since, excluded.since);
    UPDATE ranking._progress SET replaying = true, sequence = sequence + 1 WHERE board_id = board;
END
$$;

-- Asks Kafka where the records that can hold an event from `since` on begin. No event that counts
-- is more than an hour ahead of its record.
CREATE FUNCTION ranking._logs_to_replay(source ranking._source, since timestamptz) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    logs ranking._partition_log[] :=
        ARRAY(SELECT ranking._inspect_logs(source, since - interval '1 hour'));
    refused integer := (SELECT min(partition) FROM unnest(logs) WHERE replaced AND high IS NOT NULL);
BEGIN
    IF refused IS NOT NULL THEN
        RAISE 'partition % of topic % was recreated or truncated', refused,
            ranking._source_name(source.topic, source.cluster)
            USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Call ranking.seek first.';
    END IF;
    RETURN to_jsonb(logs);
END
$$;

CREATE FUNCTION ranking.replay(board text, since date, force boolean DEFAULT false) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    edited ranking._board := ranking._edit_board(board);
    discard_from timestamptz;
    logs jsonb;
BEGIN
    PERFORM ranking._check_value('since', since, isfinite(since), 'Give the first day to recount.');
    discard_from := ranking._replay_start(edited, since);
    SELECT coalesce(jsonb_object_agg(id, ranking._logs_to_replay(s, discard_from)), '{}') INTO logs
    FROM ranking._source s WHERE board_id = edited.id AND NOT dropped AND relation IS NULL;

    PERFORM ranking._reread_tables(edited.id, discard_from);
    PERFORM ranking._at_commit(edited.id, 'replay', jsonb_build_object(
        'since', discard_from, 'logs', logs, 'force', force,
        'losses', ranking._check_replay(edited.id, discard_from, logs, force, '[]')));
END
$$;

COMMENT ON FUNCTION ranking.replay IS
    'Discards the totals, ids and orders from a day on, and counts them again from Kafka';
