
-- Notes that a record holds an event that counts at the given time, so that replay knows which
-- records it needs for that day. It also forgets the partition's days that are past retention.
CREATE FUNCTION ranking._note_counted(source integer, part integer, record_offset bigint,
                                      at timestamptz) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    DELETE FROM ranking._partition_day
    WHERE source_id = source AND partition = part AND day_start <
        (SELECT ranking._retains_from(board_id, 'day') FROM ranking._source WHERE id = source);

    INSERT INTO ranking._partition_day AS d
    SELECT source, part, (ranking._window_at(b.timezone, 'day', at)).start, record_offset
    FROM ranking._source s JOIN ranking._board b ON b.id = s.board_id WHERE s.id = source
    ON CONFLICT (source_id, partition, day_start) DO UPDATE SET first_offset = excluded.first_offset
    WHERE excluded.first_offset < d.first_offset;
END
$$;

-- Asks Kafka for a topic's partitions, and returns no rows if there is no such topic. at_time is
-- the offset where the records from `at` on begin. Each array has one element for each partition:
-- `offsets` names a record whose fingerprint is wanted, and `times` gives a time in place of `at`.
CREATE FUNCTION ranking._ask_kafka(topic text, at timestamptz, offsets bigint[], times timestamptz[],
                                   cluster text)
    RETURNS TABLE (partition integer, low bigint, high bigint, at_time bigint, fingerprint bigint,
                   may_compact boolean)
    AS 'MODULE_PATHNAME', 'ranking_survey' LANGUAGE c;

-- Asks Kafka about a topic as _ask_kafka does, and tells for each of the stored partitions, which
-- must be in order, whether its log has been replaced. The rule is the worker's, in
-- common/kafka/log_check.c. A partition that Kafka no longer has comes with null bounds.
CREATE FUNCTION ranking._check_logs(topic text, at timestamptz, stored ranking._partition[],
                                    cluster text)
    RETURNS TABLE (partition integer, low bigint, high bigint, at_time bigint, may_compact boolean,
                   replaced boolean, topic_id text)
    AS 'MODULE_PATHNAME', 'ranking_check_logs' LANGUAGE c;

-- Raises an error if a cluster's name is malformed, or it has no file of properties.
CREATE FUNCTION ranking._check_cluster(cluster text) RETURNS void
    AS 'MODULE_PATHNAME', 'ranking_check_cluster' LANGUAGE c;

CREATE VIEW ranking.gaps AS
SELECT b.name AS board, s.topic, g.partition, g.first_offset, g.last_offset,
       g.last_offset - g.first_offset + 1 AS lost, g.noticed_at, nullif(s.cluster, '') AS cluster
FROM ranking._gap g
JOIN ranking._source s ON s.id = g.source_id
JOIN ranking._board b ON b.id = s.board_id;

COMMENT ON VIEW ranking.gaps IS 'Records that Kafka deleted before a board had read them';
COMMENT ON COLUMN ranking.gaps.board IS 'The board that missed them';
COMMENT ON COLUMN ranking.gaps.topic IS 'The Kafka topic';
COMMENT ON COLUMN ranking.gaps.partition IS 'The partition''s number';
COMMENT ON COLUMN ranking.gaps.first_offset IS 'The first offset that was missed';
COMMENT ON COLUMN ranking.gaps.last_offset IS 'The last offset that was missed';
COMMENT ON COLUMN ranking.gaps.lost IS 'How many offsets were missed';
COMMENT ON COLUMN ranking.gaps.noticed_at IS 'When the worker found them gone';
COMMENT ON COLUMN ranking.gaps.cluster IS 'The topic''s cluster; null for the default one';
