
-- seek asks Kafka when it is called, and moves the partitions when its transaction commits.

-- Asks Kafka about each partition of a source. A log that an earlier seek of this transaction will
-- restart does not count as replaced.
CREATE FUNCTION ranking._inspect_logs(source ranking._source, at timestamptz)
RETURNS SETOF ranking._partition_log LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH known AS (
        SELECT * FROM ranking._partition WHERE source_id = source.id
    ), restarted AS (
        SELECT log.partition
        FROM ranking._pending_step s,
             jsonb_populate_recordset(NULL::ranking._partition_log, s.arguments -> 'logs') log
        WHERE s.board_id = source.board_id AND s.action = 'seek'
          AND s.arguments -> 'source' = to_jsonb(source.id) AND log.replaced
    )
    SELECT partition, k.low, k.high, k.at_time, k.may_compact,
           k.high IS NULL OR k.replaced AND partition NOT IN (TABLE restarted),
           p.next_offset, p.error IS NOT NULL, NULL::bigint, k.topic_id
    FROM ranking._check_logs(source.topic, at, ARRAY(
        SELECT p FROM ranking._partition p WHERE source_id = source.id ORDER BY partition),
        source.cluster) k
    LEFT JOIN known p USING (partition)
$$;

-- Asks Kafka which of a source's logs still begin with the first record that was read. If such a
-- log has been replaced, it was truncated rather than recreated, and the records before
-- counted_until may have been counted. Those from there on are later than the last record read.
CREATE FUNCTION ranking._truncated_logs(source ranking._source)
    RETURNS TABLE (partition integer, counted_until bigint)
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH known AS (SELECT * FROM ranking._partition WHERE source_id = source.id)
    SELECT partition, least(k.at_time, p.next_offset)
    FROM known p JOIN ranking._ask_kafka(
        source.topic, NULL, ARRAY(SELECT first_offset FROM known ORDER BY partition),
        ARRAY(SELECT last_time + interval '1 ms' FROM known ORDER BY partition),
        source.cluster) k USING (partition)
    WHERE p.first_offset < k.high
      AND coalesce(k.fingerprint = p.first_fingerprint, p.first_offset < k.low OR k.may_compact)
$$;

-- The offset that seek aims for in a log. `kind` is as in ranking._source.start.
CREATE FUNCTION ranking._seek_target(log ranking._partition_log, kind text) RETURNS bigint
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE kind WHEN 'latest' THEN log.high ELSE log.at_time END
$$;

-- Starts a replaced log at the target, but past whatever has been counted from it. The partition
-- is forgotten if Kafka no longer has it.
CREATE FUNCTION ranking._restart_partition(source integer, log ranking._partition_log,
                                           target bigint) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    DELETE FROM ranking._partition
    WHERE source_id = source AND partition = log.partition AND target IS NULL;

    UPDATE ranking._partition
    SET start_offset = start, next_offset = start, end_offset = start,
        first_offset = CASE WHEN log.counted_until IS NOT NULL THEN first_offset END,
        last_offset = NULL, reread_until = 0, error = NULL, topic_id = log.topic_id
    FROM greatest(target, log.counted_until) start
    WHERE source_id = source AND partition = log.partition;

    UPDATE ranking._partition_day SET first_offset = -1
    WHERE source_id = source AND partition = log.partition;
$$;

-- Takes the step that seek has put off. The worker may have read on since Kafka was asked.
CREATE FUNCTION ranking._move_partitions(source integer, kind text, logs jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    log ranking._partition_log;
    stored ranking._partition;
    target bigint;
BEGIN
    FOR log IN SELECT * FROM jsonb_populate_recordset(NULL::ranking._partition_log, logs) LOOP
        target := ranking._seek_target(log, kind);
        SELECT * INTO stored FROM ranking._partition
        WHERE source_id = source AND partition = log.partition;

        IF log.replaced AND stored.next_offset > log.next_offset
           OR NOT log.replaced AND NOT log.stopped AND stored.error IS NOT NULL THEN
            RAISE 'partition % of topic "%" has changed since seek asked Kafka about it',
                log.partition, (SELECT topic FROM ranking._source WHERE id = source)
                USING ERRCODE = 'serialization_failure', HINT = 'Call ranking.seek again.';
        ELSIF log.replaced THEN
            PERFORM ranking._restart_partition(source, log, target);
        ELSIF stored.partition IS NULL THEN
            INSERT INTO ranking._partition (source_id, partition, start_offset, next_offset, end_offset,
                                            topic_id)
            VALUES (source, log.partition, target, target, log.high, log.topic_id);
        ELSIF target > stored.next_offset AND kind <> 'earliest' THEN
            UPDATE ranking._partition
            SET start_offset = target, next_offset = target, end_offset = log.high,
                last_offset = NULL, error = NULL, topic_id = coalesce(log.topic_id, topic_id)
            WHERE source_id = source AND partition = log.partition;
        END IF;
    END LOOP;
END
$$;

CREATE FUNCTION ranking.seek(board text, topic text, start anycompatible,
                             cluster text DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    source ranking._source := ranking._edit_source(board, topic, cluster);
    point record := ranking._parse_start(board, start);
    logs ranking._partition_log[] := ARRAY(
        SELECT ranking._inspect_logs(source, CASE point.kind WHEN 'time' THEN point.at END));
BEGIN
    IF NOT EXISTS (SELECT FROM unnest(logs) WHERE high IS NOT NULL) THEN
        RAISE 'Kafka has no topic %', ranking._source_name(topic, cluster)
            USING ERRCODE = 'undefined_object',
            HINT = 'Create it first, or call ranking.drop_source.';
    ELSIF EXISTS (SELECT FROM unnest(logs) WHERE replaced) THEN
        logs := ARRAY(SELECT jsonb_populate_record(log, coalesce(to_jsonb(truncated), '{}'))
                      FROM unnest(logs) log
                      LEFT JOIN ranking._truncated_logs(source) truncated USING (partition));
    ELSIF EXISTS (SELECT FROM unnest(logs) log
                  WHERE ranking._seek_target(log, point.kind) < log.next_offset) THEN
        RAISE NOTICE 'topic "%" is not moved back, as no record may count twice', topic
            USING HINT = 'ranking.replay discards totals and counts them again.';
    END IF;
    PERFORM ranking._at_commit(source.board_id, 'seek', jsonb_build_object(
        'source', source.id, 'kind', point.kind, 'logs', logs));
END
$$;

COMMENT ON FUNCTION ranking.seek IS
    'Skips ahead to ''latest'' or a time; goes back only in a topic that was recreated';
