
CREATE FUNCTION ranking.sync(board text, timeout interval DEFAULT '30 s') RETURNS void
    AS 'MODULE_PATHNAME', 'ranking_sync' LANGUAGE c;

COMMENT ON FUNCTION ranking.sync IS
    'Waits until all that was committed to Kafka or PostgreSQL before the call is counted and in Redis';

CREATE FUNCTION ranking.rebuild(board text, take_over boolean DEFAULT false) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    edited ranking._board :=
        ranking._edit_board((ranking._board_of(ranking._ranking_named(board))).name);
BEGIN
    IF take_over IS NULL THEN
        RAISE 'take_over must not be null' USING ERRCODE = 'null_value_not_allowed';
    END IF;

    PERFORM FROM ranking._claim
    WHERE board_id = edited.id AND database = ranking._database_identity();
    IF NOT FOUND THEN
        RAISE 'board "%" is a copy that has not been resumed', board
            USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Call ranking.resume first.';
    END IF;

    -- The edit starts a new worker, and every new worker rewrites its sets.
    PERFORM ranking._copy_all_items(edited.name);
    PERFORM ranking._at_commit(edited.id, 'reclaim_keys', jsonb_build_object('take_over', take_over));
END
$$;

COMMENT ON FUNCTION ranking.rebuild IS
    'Has the worker rewrite Redis from PostgreSQL; with take_over, also keys that another writer owns';

CREATE FUNCTION ranking._health(board_id integer, active boolean, OUT state text, OUT trouble text,
                                OUT pid integer, OUT memory_bytes bigint, OUT redis boolean,
                                OUT knows_lag boolean)
    AS 'MODULE_PATHNAME', 'ranking_health' LANGUAGE c STRICT;

CREATE VIEW ranking.partitions AS
SELECT b.name AS board, s.topic, p.partition, p.start_offset, p.next_offset, p.end_offset,
       CASE WHEN h.knows_lag AND p.error IS NULL THEN greatest(p.end_offset - p.next_offset, 0)
       END AS lag,
       nullif(p.last_time, '-infinity') AS last_record_at, p.error,
       nullif(s.cluster, '') AS cluster
FROM ranking._partition p
JOIN ranking._source s ON s.id = p.source_id AND NOT s.dropped
JOIN ranking._board b ON b.id = s.board_id
CROSS JOIN ranking._health(b.id, NOT b.paused) h;

COMMENT ON VIEW ranking.partitions IS 'How far each board has read each Kafka partition';
COMMENT ON COLUMN ranking.partitions.board IS 'The board that reads it';
COMMENT ON COLUMN ranking.partitions.topic IS 'The Kafka topic';
COMMENT ON COLUMN ranking.partitions.partition IS 'The partition''s number';
COMMENT ON COLUMN ranking.partitions.start_offset IS 'Where the source started, or seek last moved it';
COMMENT ON COLUMN ranking.partitions.next_offset IS 'The first offset that is not counted yet';
COMMENT ON COLUMN ranking.partitions.end_offset IS 'The high watermark, when the worker last saw it';
COMMENT ON COLUMN ranking.partitions.lag IS 'Offsets left to read; NULL if that is not known';
COMMENT ON COLUMN ranking.partitions.last_record_at IS 'The timestamp of the last record read';
COMMENT ON COLUMN ranking.partitions.error IS 'Why the partition is stopped, if it is';
COMMENT ON COLUMN ranking.partitions.cluster IS 'The topic''s cluster; null for the default one';

CREATE VIEW ranking.status AS
SELECT b.name AS board,
       h.state,
       (SELECT CASE WHEN count(t.lag) = count(*) THEN coalesce(sum(t.lag), 0)::bigint END
        FROM ranking._source s
        LEFT JOIN ranking.partitions t
            ON t.board = b.name AND t.topic = s.topic AND coalesce(t.cluster, '') = s.cluster
        WHERE s.board_id = b.id AND NOT s.dropped AND s.relation IS NULL) AS lag,
       p.counted,
       p.duplicates,
       p.ignored,
       p.rejected,
       CASE WHEN c.board_id IS NULL
            THEN 'this database is a copy: ranking.resume lets the board use Kafka and Redis'
            ELSE h.trouble END AS last_error,
       (SELECT count(*) FROM ranking.gaps WHERE board = b.name) AS gaps,
       h.redis,
       p.replaying,
       p.committed_at,
       p.remembered_ids,
       greatest(p.id_horizon, ranking._now() - b.id_retention) AS id_horizon,
       h.pid,
       h.memory_bytes,
       p.retried
FROM ranking._board b
JOIN ranking._progress p ON p.board_id = b.id
LEFT JOIN ranking._claim c ON c.board_id = b.id AND c.database = ranking._database_identity()
CROSS JOIN ranking._health(b.id, NOT b.paused AND c.board_id IS NOT NULL) h;

COMMENT ON VIEW ranking.status IS 'The health of each board';
COMMENT ON COLUMN ranking.status.board IS 'The board''s name';
COMMENT ON COLUMN ranking.status.state IS 'running, paused, degraded or error';
COMMENT ON COLUMN ranking.status.lag IS 'Messages waiting in Kafka; NULL if that is not known';
COMMENT ON COLUMN ranking.status.counted IS 'Events counted';
COMMENT ON COLUMN ranking.status.duplicates IS 'Events dropped because they had been counted before';
COMMENT ON COLUMN ranking.status.ignored IS 'Events that are not of a signal, or that a where excludes';
COMMENT ON COLUMN ranking.status.rejected IS 'Events that were unreadable or past a limit';
COMMENT ON COLUMN ranking.status.retried IS 'Events taken out of rejected, to be read again';
COMMENT ON COLUMN ranking.status.last_error IS 'What is wrong now, and the cure; NULL if nothing is';
COMMENT ON COLUMN ranking.status.gaps IS 'Ranges that Kafka deleted before they were read';
COMMENT ON COLUMN ranking.status.redis IS 'Whether the worker is connected to Redis and may write';
COMMENT ON COLUMN ranking.status.replaying IS 'Whether a replay has yet to catch up';
COMMENT ON COLUMN ranking.status.committed_at IS 'When the worker last committed a batch';
COMMENT ON COLUMN ranking.status.remembered_ids IS 'Event ids that would be known as duplicates';
COMMENT ON COLUMN ranking.status.id_horizon IS 'Every id counted after this is remembered';
COMMENT ON COLUMN ranking.status.pid IS 'The worker''s process id';
COMMENT ON COLUMN ranking.status.memory_bytes IS 'The worker''s memory, as the memory limits count it';

CREATE VIEW ranking.segments AS
SELECT n.name AS board, s.name AS segment
FROM ranking._segment s
JOIN ranking._name n ON n.board_id = s.board_id
    AND s.list_id = CASE n.name WHEN n.items_name THEN n.list_id ELSE 0 END;

COMMENT ON VIEW ranking.segments IS 'The segments that have a visible item, as the worker last saw them';
COMMENT ON COLUMN ranking.segments.board IS 'The name of the board or list';
COMMENT ON COLUMN ranking.segments.segment IS 'The segment, as written in ranking.items';
