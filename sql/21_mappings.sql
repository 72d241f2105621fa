
CREATE FUNCTION ranking.parse(board text, message anycompatible, mapping jsonb DEFAULT '{}',
                              key text DEFAULT NULL, headers jsonb DEFAULT '{}',
                              transform text DEFAULT NULL, format text DEFAULT NULL,
                              schema text DEFAULT NULL, cluster text DEFAULT NULL)
    RETURNS TABLE (outcome text, reason text, id text, signal text, at timestamptz, user_id text,
                   item text, price numeric, quantity numeric, amount numeric, order_id text,
                   row_id text, version numeric, attributes jsonb, skipped_lines integer)
    AS 'MODULE_PATHNAME', 'ranking_parse' LANGUAGE c STABLE ROWS 1;

COMMENT ON FUNCTION ranking.parse IS
    'Shows how a message would be read, a row a line, without counting it';

CREATE FUNCTION ranking._parse_v1(board text, message text, mapping jsonb DEFAULT '{}',
                                  key text DEFAULT NULL, headers jsonb DEFAULT '{}')
    RETURNS TABLE (outcome text, reason text, id text, signal text, at timestamptz, user_id text,
                   item text, price numeric, quantity numeric)
    AS 'MODULE_PATHNAME', 'ranking_parse' LANGUAGE c STABLE ROWS 1;

COMMENT ON FUNCTION ranking._parse_v1 IS 'What a view on parse calls, if it was created under 0.1.0';

-- Raises an error if the mapping is malformed, or names a signal that the board lacks.
CREATE FUNCTION ranking._check_mapping(board text, mapping jsonb) RETURNS void
    AS 'MODULE_PATHNAME', 'ranking_check_mapping' LANGUAGE c;

-- Adds two objects of counts. The second may repeat a key.
CREATE FUNCTION ranking._add_counts(counts jsonb, more json) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT coalesce(jsonb_object_agg(key, total), '{}')
            FROM (SELECT key, sum(value::bigint) AS total
                  FROM (SELECT * FROM jsonb_each_text(counts)
                        UNION ALL SELECT * FROM json_each_text(more)) AS parts
                  GROUP BY key) AS totals);
END
$$;

CREATE FUNCTION ranking._forget_tally() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM ranking._at_commit(OLD.board_id, 'forget_tally', jsonb_build_object('source', OLD.id));
    RETURN NULL;
END
$$;

CREATE TRIGGER remapped AFTER UPDATE ON ranking._source FOR EACH ROW
    WHEN (OLD.mapping OPERATOR(pg_catalog.<>) NEW.mapping OR NEW.dropped
          OR coalesce(OLD.transform, '{}') OPERATOR(pg_catalog.<>) coalesce(NEW.transform, '{}')
          OR coalesce(OLD.format, '') OPERATOR(pg_catalog.<>) coalesce(NEW.format, '')
          OR coalesce(OLD.schema, '') OPERATOR(pg_catalog.<>) coalesce(NEW.schema, ''))
    EXECUTE FUNCTION ranking._forget_tally();

CREATE VIEW ranking.sources AS
SELECT b.name AS board, s.topic, s.mapping, s.start,
       CASE WHEN s.start <> 'earliest' THEN s.start_time END AS start_time,
       coalesce(t.counted, 0) AS accepted, coalesce(t.ignored, 0) AS ignored,
       coalesce(t.rejected, 0) AS rejected, coalesce(t.absent, '{}') AS absent,
       nullif(s.cluster, '') AS cluster, s.transform OPERATOR(pg_catalog.->>) 'function' AS transform,
       s.transform OPERATOR(pg_catalog.->>) 'role' AS transform_role, s.format,
       coalesce(t.skipped_lines, 0) AS skipped_lines,
       u.no_user_share, u.top_user_share,
       CASE WHEN u.top_user_share >= 0.1::real THEN
           pg_catalog.format('one user has %s%% of recent events: block a bot in ranking.blocked_users, '
                             'or name a placeholder for guests in the mapping''s nulls',
                             pg_catalog.round(100 * u.top_user_share))
       END AS warning, s.relation
FROM ranking._source s
JOIN ranking._board b ON b.id = s.board_id
LEFT JOIN ranking._source_tally t ON t.source_id = s.id
LEFT JOIN ranking._source_users u ON u.source_id = s.id
    AND (EXISTS (SELECT FROM ranking._signal WHERE board_id = b.id AND people)
         OR EXISTS (SELECT FROM ranking._blocked WHERE board_id = b.id))
WHERE NOT s.dropped;

COMMENT ON VIEW ranking.sources IS 'Each board''s topics and tables, and how well their mappings fit';
COMMENT ON COLUMN ranking.sources.board IS 'The board that reads it';
COMMENT ON COLUMN ranking.sources.topic IS 'The Kafka topic; null for a table';
COMMENT ON COLUMN ranking.sources.mapping IS 'How its messages are read';
COMMENT ON COLUMN ranking.sources.start IS 'Where reading began: earliest, latest or time';
COMMENT ON COLUMN ranking.sources.start_time IS 'The time from which it was read, unless earliest';
COMMENT ON COLUMN ranking.sources.accepted IS 'Events counted or found duplicates under this mapping';
COMMENT ON COLUMN ranking.sources.ignored IS 'Events ignored under this mapping';
COMMENT ON COLUMN ranking.sources.rejected IS 'Events rejected under this mapping';
COMMENT ON COLUMN ranking.sources.absent IS 'For each path of the mapping, how often it found nothing';
COMMENT ON COLUMN ranking.sources.cluster IS 'The topic''s cluster; null for the default one';
COMMENT ON COLUMN ranking.sources.transform IS 'The function that rewrites its messages, if any';
COMMENT ON COLUMN ranking.sources.transform_role IS 'The role that set the transform';
COMMENT ON COLUMN ranking.sources.format IS 'The format of its messages, if add_source was given one';
COMMENT ON COLUMN ranking.sources.skipped_lines IS
    'Lines that had no item or that line_where excluded, under this mapping';
COMMENT ON COLUMN ranking.sources.no_user_share IS
    'The share of recent events with no user, from 0 to 1, if the board counts people or blocks users';
COMMENT ON COLUMN ranking.sources.top_user_share IS
    'About the share of recent events that its most active user has; 0 if none stands out';
COMMENT ON COLUMN ranking.sources.warning IS 'What to do if one user has a tenth of the events or more';
COMMENT ON COLUMN ranking.sources.relation IS 'The table, if the source is one, by its name when it was added';

CREATE VIEW ranking.ignored AS
SELECT b.name AS board, s.topic, nullif(ranking._readable(i.type), '') AS type, i.events, i.reason,
       i.last_seen_at, nullif(s.cluster, '') AS cluster, s.relation
FROM ranking._ignored i
JOIN ranking._board b ON b.id = i.board_id
LEFT JOIN ranking._source s ON s.id = i.source_id
ORDER BY b.name, i.events DESC;

COMMENT ON VIEW ranking.ignored IS 'The commonest types among ignored events, up to 100 a source';
COMMENT ON COLUMN ranking.ignored.board IS 'The board that ignored them';
COMMENT ON COLUMN ranking.ignored.topic IS 'The Kafka topic; null for record() and for a table';
COMMENT ON COLUMN ranking.ignored.type IS 'The type as the producer wrote it, if there was one';
COMMENT ON COLUMN ranking.ignored.events IS 'How many were ignored since the type entered this list';
COMMENT ON COLUMN ranking.ignored.reason IS 'Why they were ignored';
COMMENT ON COLUMN ranking.ignored.last_seen_at IS 'When the last one was ignored';
COMMENT ON COLUMN ranking.ignored.relation IS 'The table, if the source is one';
COMMENT ON COLUMN ranking.ignored.cluster IS 'The topic''s cluster; null for the default one';
