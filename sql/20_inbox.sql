
-- Deletes a board's oldest rejected messages: those that begin before either running total. Rows
-- that retry_rejected has locked are skipped rather than waited for.
CREATE FUNCTION ranking._trim_rejected(board integer, events_before bigint, bytes_before bigint)
RETURNS void LANGUAGE sql
SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
    DELETE FROM ranking._rejected WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM ranking._rejected
        WHERE board_id = board AND id < (
            SELECT id FROM ranking._rejected
            WHERE board_id = board AND id > events_before
              AND id - cardinality(reasons) >= events_before AND bytes_through - bytes >= bytes_before
            ORDER BY id LIMIT 1)
        FOR UPDATE SKIP LOCKED));
$$;

-- Deletes the messages that are past rejected_retention. Ids follow the time of rejection, so this
-- reads only as far as the first message that stays. It waits for no one.
CREATE FUNCTION ranking._expire_rejected(board integer) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
DECLARE
    horizon timestamptz :=
        (SELECT ranking._now() - rejected_retention FROM ranking._board WHERE id = board);
BEGIN
    DELETE FROM ranking._rejected WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM ranking._rejected
        WHERE board_id = board AND id < coalesce(
            (SELECT id FROM ranking._rejected WHERE board_id = board AND rejected_at > horizon
             ORDER BY id LIMIT 1),
            9223372036854775807)
        FOR UPDATE SKIP LOCKED));
END
$$;

CREATE FUNCTION ranking.record(board text, event jsonb) RETURNS void
    AS 'MODULE_PATHNAME', 'ranking_record' LANGUAGE c;

COMMENT ON FUNCTION ranking.record IS 'Counts an event if, and only if, this transaction commits';

-- Moves rejected messages back to the inbox. If `until` is set, only their events before that time
-- will be counted. Returns the number by which the board's count of rejected events will fall.
CREATE FUNCTION ranking._requeue(board integer, until timestamptz, ids bigint[]) RETURNS bigint
LANGUAGE sql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
    WITH taken AS (
        DELETE FROM ranking._rejected
        WHERE board_id = board AND id = ANY (ids)
        RETURNING *, EXISTS (SELECT FROM ranking._source s
                             WHERE s.id = source_id AND s.relation IS NOT NULL) AS is_table_row
    ), logged AS (
        -- A table's row is read from the table again, since it may have changed.
        INSERT INTO ranking._table_change (source_id, board_id, id, writer, changed_at, leaf,
                                           rejections, keys)
        SELECT source_id, board_id, pg_current_wal_insert_lsn() - '0/0', pg_backend_pid(),
               coalesce(record_time, '-infinity'), 0, cardinality(reasons),
               '\x01'::bytea || key || '\x0a'::bytea
        FROM taken WHERE is_table_row
        RETURNING rejections
    ), queued AS (
        INSERT INTO ranking._inbox (board_id, record_time, payload, source_id, partition, "offset",
                                    key, headers, only_events, counts_from, counts_until, rejections)
        SELECT board_id, record_time, payload, source_id, partition, "offset", key, headers,
               only_events, counts_from, least(counts_until, until),
               CASE WHEN counts_until IS NULL THEN cardinality(reasons) END
        FROM taken WHERE NOT is_table_row ORDER BY id
        RETURNING rejections
    )
    SELECT coalesce(sum(rejections), 0) FROM (TABLE queued UNION ALL TABLE logged) moved
$$;

CREATE FUNCTION ranking.retry_rejected(board text) RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    retried_board integer := ranking._board_id(board);
    retried bigint;
BEGIN
    -- This lock keeps out replay, which moves the same rows.
    PERFORM FROM ranking._board WHERE id = retried_board FOR SHARE;
    IF ranking._fetch_rejected_schemas(board) THEN
        PERFORM ranking._edit_board(board);
    END IF;
    retried := ranking._requeue(retried_board, NULL, ARRAY(
        SELECT id FROM ranking._rejected r
        WHERE board_id = retried_board
          AND NOT EXISTS (SELECT FROM ranking._source s WHERE s.id = r.source_id AND s.dropped)));
    PERFORM ranking._note_change(retried_board);
    RETURN retried;
END
$$;

COMMENT ON FUNCTION ranking.retry_rejected IS
    'Has the rejected events read again with the present mappings; returns how many';

-- Returns bytes as text, with \xNN for those that are not UTF-8 or that the database's encoding
-- lacks.
CREATE FUNCTION ranking._readable(bytes bytea) RETURNS text
    AS 'MODULE_PATHNAME', 'ranking_readable' LANGUAGE c STABLE STRICT PARALLEL SAFE;

-- A row with counts_until is left out: the replay that made it reads the same record from Kafka.
CREATE VIEW ranking.rejected AS
SELECT b.name AS board, s.topic, CASE WHEN s.relation IS NULL THEN r.partition END AS partition,
       CASE WHEN s.relation IS NULL THEN r."offset" END AS "offset", e.reason,
       ranking._readable(r.payload) AS payload, r.payload AS payload_bytes,
       coalesce(r.only_events[e.number] + 1, e.number::integer) AS event_number,
       ranking._readable(r.key) AS key, r.record_time, r.rejected_at,
       nullif(s.cluster, '') AS cluster, s.relation
FROM ranking._rejected r
JOIN ranking._board b ON b.id = r.board_id
LEFT JOIN ranking._source s ON s.id = r.source_id
CROSS JOIN LATERAL pg_catalog.unnest(r.reasons) WITH ORDINALITY AS e (reason, number)
WHERE r.counts_until IS NULL;

COMMENT ON VIEW ranking.rejected IS 'The newest events that could not be counted, and why';
COMMENT ON COLUMN ranking.rejected.board IS 'The board that rejected it';
COMMENT ON COLUMN ranking.rejected.topic IS 'The Kafka topic; null for record() and for a table';
COMMENT ON COLUMN ranking.rejected.partition IS 'The Kafka partition';
COMMENT ON COLUMN ranking.rejected."offset" IS 'The Kafka record''s offset';
COMMENT ON COLUMN ranking.rejected.reason IS 'What is wrong with the event';
COMMENT ON COLUMN ranking.rejected.payload IS 'The whole message, with \xNN for bytes that are not text';
COMMENT ON COLUMN ranking.rejected.payload_bytes IS 'The message exactly, cut just past the size limit';
COMMENT ON COLUMN ranking.rejected.event_number IS 'Which event of the message it is, from 1';
COMMENT ON COLUMN ranking.rejected.key IS 'The Kafka record''s key, or the row''s primary key';
COMMENT ON COLUMN ranking.rejected.record_time IS 'The Kafka record''s timestamp';
COMMENT ON COLUMN ranking.rejected.rejected_at IS 'When it was rejected';
COMMENT ON COLUMN ranking.rejected.cluster IS 'The topic''s cluster; null for the default one';
COMMENT ON COLUMN ranking.rejected.relation IS 'The table, if the source is one';
