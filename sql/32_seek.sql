
-- Surveys a source's partitions, and tells which are no longer the log that was read. Those that
-- Kafka no longer has come with null bounds.
CREATE FUNCTION ranking._examine(source ranking._source, at timestamptz)
    RETURNS TABLE (partition integer, low bigint, high bigint, at_time bigint, may_compact boolean,
                   replaced boolean)
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH known AS (SELECT * FROM ranking._partition WHERE source_id = source.id)
    SELECT partition, k.low, k.high, k.at_time, k.may_compact,
           k.high IS NULL OR coalesce(k.high < p.next_offset, false)
               OR coalesce(k.fingerprint <> p.last_fingerprint,
                           p.error IS NOT NULL OR p.last_offset >= k.low AND NOT k.may_compact, false)
    FROM known p FULL JOIN ranking._survey(
        source.topic, at, ARRAY(SELECT last_offset FROM known ORDER BY partition)) k USING (partition)
$$;

-- For each partition of a replaced log, the offset before which its records may have been counted.
-- That is null in a log that was made anew. One that was only truncated still begins as it did, and
-- what is new in it is later than the last record read.
CREATE FUNCTION ranking._surviving(source ranking._source)
    RETURNS TABLE (partition integer, until bigint)
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH known AS (SELECT * FROM ranking._partition WHERE source_id = source.id)
    SELECT partition, least(k.at_time, p.next_offset)
    FROM known p JOIN ranking._survey(
        source.topic, NULL, ARRAY(SELECT first_offset FROM known ORDER BY partition),
        ARRAY(SELECT last_time + interval '1 ms' FROM known ORDER BY partition)) k USING (partition)
    WHERE p.first_offset < k.high
      AND coalesce(k.fingerprint = p.first_fingerprint, p.first_offset < k.low OR k.may_compact)
$$;

-- Sets partitions of a replaced log to their targets, but past whatever they have counted.
CREATE FUNCTION ranking._restart_partitions(source ranking._source, parts integer[],
                                            targets bigint[]) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    UPDATE ranking._partition p
    SET start_offset = m.target, next_offset = m.target, end_offset = m.target,
        first_offset = CASE WHEN m.truncated THEN p.first_offset END, last_offset = NULL,
        reread_until = 0, error = NULL
    FROM (SELECT t.partition, greatest(t.target, s.until) AS target, s.until IS NOT NULL AS truncated
          FROM unnest(parts, targets) t (partition, target)
          LEFT JOIN ranking._surviving(source) s USING (partition)
          WHERE t.target IS NOT NULL) m
    WHERE p.source_id = source.id AND p.partition = m.partition;

    DELETE FROM ranking._partition p USING unnest(parts, targets) t (partition, target)
    WHERE p.source_id = source.id AND p.partition = t.partition AND t.target IS NULL;

    UPDATE ranking._partition_day SET first_offset = -1
    WHERE source_id = source.id AND partition = ANY (parts);
$$;

CREATE FUNCTION ranking.seek(board text, topic text, start anycompatible) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    source ranking._source := ranking._edit_source(board, topic);
    point record := ranking._parse_start(board, start);
    log record;
    exists_in_kafka boolean := false;
    stays boolean := false;
    replaced_parts integer[];
    replaced_targets bigint[];
BEGIN
    FOR log IN
        SELECT e.*, p.next_offset,
               CASE point.kind WHEN 'latest' THEN e.high ELSE e.at_time END AS target
        FROM ranking._examine(source, CASE point.kind WHEN 'time' THEN point.at END) e
        LEFT JOIN ranking._partition p ON p.source_id = source.id AND p.partition = e.partition
    LOOP
        exists_in_kafka := exists_in_kafka OR log.high IS NOT NULL;
        IF log.replaced THEN
            replaced_parts := replaced_parts || log.partition;
            replaced_targets := replaced_targets || log.target;
        ELSIF log.next_offset IS NULL THEN
            INSERT INTO ranking._partition (source_id, partition, start_offset, next_offset, end_offset)
            VALUES (source.id, log.partition, log.target, log.target, log.high);
        ELSIF log.target > log.next_offset AND point.kind <> 'earliest' THEN
            UPDATE ranking._partition
            SET start_offset = log.target, next_offset = log.target, end_offset = log.high,
                last_offset = NULL, error = NULL
            WHERE source_id = source.id AND partition = log.partition;
        ELSE
            stays := stays OR log.target < log.next_offset;
        END IF;
    END LOOP;

    IF NOT exists_in_kafka THEN
        RAISE 'Kafka has no topic "%"', topic USING ERRCODE = 'undefined_object',
            HINT = 'Create it first, or call ranking.drop_source.';
    ELSIF replaced_parts IS NOT NULL THEN
        PERFORM ranking._restart_partitions(source, replaced_parts, replaced_targets);
    ELSIF stays THEN
        RAISE NOTICE 'topic "%" is not moved back, as no record may count twice', topic
            USING HINT = 'ranking.replay discards totals and counts them again.';
    END IF;
END
$$;

COMMENT ON FUNCTION ranking.seek IS
    'Skips ahead to ''latest'' or a time; goes back only in a topic that was recreated';
