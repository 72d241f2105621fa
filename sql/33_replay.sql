
-- The instant from which replay discards. An unfinished replay from an earlier day is taken in, as
-- a partition can be read again from only one time.
CREATE FUNCTION ranking._replay_start(board ranking._board, since date) RETURNS timestamptz
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT least(
        greatest((ranking._window_at(board.timezone, 'day',
                                     (since + time '12:00') AT TIME ZONE board.timezone)).start,
                 ranking._retains_from(board.id, 'day')),
        (SELECT min(p.reread_from)
         FROM ranking._partition p JOIN ranking._source s ON s.id = p.source_id
         WHERE s.board_id = board.id AND NOT s.dropped AND p.next_offset < p.reread_until))
$$;

-- Refuses a replay that would lose counted events or, if it is forced, warns of it.
CREATE FUNCTION ranking._replay_loses(reason text, force boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF force IS NOT TRUE THEN
        RAISE 'Kafka cannot restore all that replay would discard: %', reason
            USING ERRCODE = 'object_not_in_prerequisite_state',
            HINT = 'Choose a later day, or pass force => true and reload the rest with ranking.record.';
    END IF;
    RAISE WARNING 'replay discards events that Kafka may not restore: %', reason;
END
$$;

-- The re-read takes over a rejected message's events from `since` on. For those before, the message
-- is tried again from its stored copy.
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

-- Moves a source back to the first record that can hold an event from `since` on. No event is more
-- than an hour ahead of its record.
CREATE FUNCTION ranking._rewind(source ranking._source, since timestamptz, force boolean)
    RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    log record;
    loss text;
    target bigint;
BEGIN
    FOR log IN
        SELECT e.*, p.start_offset, p.next_offset,
               (SELECT min(first_offset) FROM ranking._partition_day d
                WHERE d.source_id = source.id AND d.partition = p.partition
                  AND d.day_start >= since) AS needed
        FROM ranking._examine(source, since - interval '1 hour') e
        JOIN ranking._partition p ON p.source_id = source.id AND p.partition = e.partition
        ORDER BY p.partition
    LOOP
        IF log.replaced AND log.high IS NOT NULL THEN
            RAISE 'partition % of topic "%" was recreated or truncated', log.partition, source.topic
                USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Call ranking.seek first.';
        END IF;

        loss := CASE WHEN log.needed IS NULL THEN NULL
                     WHEN log.high IS NULL THEN 'no longer exists'
                     WHEN log.needed < log.start_offset THEN 'was moved by seek since'
                     WHEN log.needed < log.low THEN 'has lost records to retention'
                     WHEN log.may_compact THEN 'is compacted, or Kafka will not say that it is not'
                END;
        IF loss IS NOT NULL THEN
            PERFORM ranking._replay_loses(
                format('partition %s of topic "%s" %s', log.partition, source.topic, loss), force);
        END IF;
        CONTINUE WHEN log.high IS NULL;

        target := least(log.next_offset,
                        greatest(log.start_offset, log.low, least(log.at_time, log.needed)));
        UPDATE ranking._partition
        SET reread_until = greatest(reread_until, next_offset), reread_from = since,
            next_offset = target, last_offset = CASE WHEN last_offset < target THEN last_offset END,
            last_time = least(last_time, since)
        WHERE source_id = source.id AND partition = log.partition;
        PERFORM ranking._hand_over_rejected(source, log.partition, target, since);
    END LOOP;
END
$$;

CREATE FUNCTION ranking.replay(board text, since date, force boolean DEFAULT false) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    edited ranking._board := ranking._edit_board(board);
    discard_from timestamptz;
    source ranking._source;
BEGIN
    PERFORM ranking._check_value('since', since, isfinite(since), 'Give the first day to recount.');
    discard_from := ranking._replay_start(edited, since);

    IF EXISTS (SELECT FROM ranking._window
               WHERE board_id = edited.id AND start >= discard_from AND recorded) THEN
        PERFORM ranking._replay_loses('some events came from ranking.record', force);
    END IF;
    FOR source IN SELECT * FROM ranking._source WHERE board_id = edited.id ORDER BY id LOOP
        IF NOT source.dropped THEN
            PERFORM ranking._rewind(source, discard_from, force);
        ELSIF EXISTS (SELECT FROM ranking._partition_day
                      WHERE source_id = source.id AND day_start >= discard_from) THEN
            PERFORM ranking._replay_loses(format('source "%s" was dropped', source.topic), force);
        END IF;
        DELETE FROM ranking._partition_day WHERE source_id = source.id AND day_start >= discard_from;
    END LOOP;

    DELETE FROM ranking._window WHERE board_id = edited.id AND start >= discard_from;
    DELETE FROM ranking._event_ids WHERE board_id = edited.id AND day_start >= discard_from;
    UPDATE ranking._progress SET replaying = true, sequence = sequence + 1 WHERE board_id = edited.id;
END
$$;

COMMENT ON FUNCTION ranking.replay IS
    'Discards the totals and ids from a day on, and counts them again from Kafka';
