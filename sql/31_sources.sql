
-- Splits the `start` argument into a kind, as in ranking._source.start, and a time. A time with no
-- zone is in the board's. The argument may be text or a time, and is turned into text by way of
-- JSON, which spells a time alike under every DateStyle.
CREATE FUNCTION ranking._parse_start(board text, given anycompatible, OUT kind text,
                                     OUT at timestamptz)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET timezone = 'UTC' AS $$
DECLARE
    start text;
    zone text := (SELECT timezone FROM ranking._board WHERE id = ranking._board_id(board));
BEGIN
    -- Given a type that the caller defined, to_jsonb would run the caller's cast with our rights.
    PERFORM ranking._check_value(
        'type of start', pg_typeof(given),
        pg_typeof(given) = ANY ('{text,varchar,timestamptz,timestamp,date}'::regtype[]),
        'Give text, a timestamp or a date.');
    start := to_jsonb(given) #>> '{}';
    kind := lower(btrim(start));
    at := ranking._now();
    IF kind IN ('earliest', 'latest') THEN
        RETURN;
    END IF;

    kind := 'time';
    PERFORM set_config('timezone', zone, true);
    BEGIN
        at := start::timestamptz;
    EXCEPTION WHEN data_exception THEN
        at := NULL;
    END;
    -- The order of day and month in 03/04/2026 would depend on the session.
    PERFORM ranking._check_value(
        'start', start, isfinite(at) AND start !~ '^\s*\d\d?\D',
        'Give ''earliest'', ''latest'' or a time such as ''2026-03-14 09:00+09''.');
END
$$;

-- How messages name a source.
CREATE FUNCTION ranking._source_name(topic text, cluster text) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format(CASE WHEN cluster <> '' THEN '"%s" on cluster "%s"' ELSE '"%s"' END, topic, cluster)
$$;

-- Begins a change to one of a board's topics. It is an error if the board has no such source.
CREATE FUNCTION ranking._edit_source(board text, topic text, cluster text) RETURNS ranking._source
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    edited_board integer := (ranking._edit_board(board)).id;
    source ranking._source;
BEGIN
    SELECT * INTO source FROM ranking._source s
    WHERE s.board_id = edited_board AND s.topic = _edit_source.topic AND NOT s.dropped
      AND s.cluster = coalesce(_edit_source.cluster, '');
    IF NOT FOUND THEN
        RAISE 'board "%" has no source %', board, ranking._source_name(topic, cluster)
            USING ERRCODE = 'undefined_object',
            HINT = 'ranking.sources lists the sources and their clusters, and ranking.add_source adds one.';
    END IF;
    RETURN source;
END
$$;

-- Pins `latest` to the topic's ends as they are now, since the worker may start much later.
CREATE FUNCTION ranking._start_at_ends(source ranking._source) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM ranking._at_commit(source.board_id, 'start_partitions', jsonb_build_object(
        'source', source.id,
        'ends', (SELECT jsonb_agg(log)
                 FROM ranking._check_logs(source.topic, NULL, '{}', source.cluster) log)));
EXCEPTION WHEN connection_failure OR config_file_error THEN
    RAISE WARNING 'topic "%" will be read from the first record with a timestamp of now or later',
        source.topic USING DETAIL = format('Its end is not known: %s.', SQLERRM);
    UPDATE ranking._source SET start = 'time' WHERE id = source.id;
END
$$;

-- Takes the step that _start_at_ends has put off. `ends` holds the rows of _check_logs.
CREATE FUNCTION ranking._start_partitions(source integer, ends jsonb) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    INSERT INTO ranking._partition (source_id, partition, start_offset, next_offset, end_offset,
                                    topic_id)
    SELECT source, partition, high, high, high, topic_id
    FROM jsonb_populate_recordset(NULL::ranking._partition_log, nullif(ends, 'null'))
    ON CONFLICT DO NOTHING
$$;

-- The body of add_source. extension/transform.c calls it, with the transform as it is to be stored.
CREATE FUNCTION ranking._add_source(board text, topic text, mapping jsonb, start anycompatible,
                                    transform jsonb, format text, schema text, cluster text)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    edited_board integer := (ranking._edit_board(board)).id;
    point record := ranking._parse_start(board, start);
    source ranking._source;
BEGIN
    PERFORM ranking._check_value(
        'topic', topic, topic COLLATE "C" ~ '^[a-zA-Z0-9._-]{1,249}$' AND topic NOT IN ('.', '..'),
        'Kafka allows up to 249 ASCII letters, digits, dots, hyphens and underscores.');
    cluster := coalesce(cluster, '');
    PERFORM ranking._check_cluster(cluster);
    mapping := coalesce(mapping, '{}');
    PERFORM ranking._check_mapping(board, mapping);
    format := nullif(format, '');
    schema := nullif(schema, '');
    PERFORM ranking._check_schema(format, schema);

    INSERT INTO ranking._source AS s (board_id, topic, mapping, start, start_time, cluster,
                                      transform, format, schema)
    VALUES (edited_board, topic, mapping, point.kind, point.at, cluster, nullif(transform, 'null'),
            format, schema)
    ON CONFLICT ON CONSTRAINT _source_board_id_topic_cluster_key DO UPDATE
    SET mapping = excluded.mapping, transform = excluded.transform, format = excluded.format,
        schema = excluded.schema, dropped = false
    WHERE s.dropped
    RETURNING * INTO source;
    IF NOT FOUND THEN
        RAISE 'board "%" already has source %', board, ranking._source_name(topic, cluster)
            USING ERRCODE = 'duplicate_object',
            HINT = 'ranking.alter_source changes its mapping, and ranking.seek its position.';
    END IF;

    IF EXISTS (SELECT FROM ranking._partition WHERE source_id = source.id) THEN
        RAISE NOTICE 'topic "%" resumes where board "%" left it', topic, board
            USING HINT = 'ranking.seek skips ahead, and ranking.replay counts again.';
        RETURN;
    END IF;
    UPDATE ranking._source SET start = point.kind, start_time = point.at WHERE id = source.id;
    IF point.kind = 'latest' THEN
        PERFORM ranking._start_at_ends(source);
    END IF;
END
$$;

CREATE FUNCTION ranking.add_source(board text, topic text, mapping jsonb DEFAULT '{}',
                                   start anycompatible DEFAULT 'earliest'::text,
                                   transform text DEFAULT NULL, format text DEFAULT NULL,
                                   schema text DEFAULT NULL, cluster text DEFAULT NULL) RETURNS void
    AS 'MODULE_PATHNAME', 'ranking_call_with_transform' LANGUAGE c;

COMMENT ON FUNCTION ranking.add_source IS
    'Counts a Kafka topic''s events on a board, from ''earliest'', ''latest'' or a time';

-- The body of alter_source. A transform that is to be removed comes as JSON's null.
CREATE FUNCTION ranking._alter_source(board text, topic text, mapping jsonb, start anycompatible,
                                      transform jsonb, format text, schema text, cluster text)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    source ranking._source := ranking._edit_source(board, topic, cluster);
BEGIN
    IF mapping IS NOT NULL THEN
        PERFORM ranking._check_mapping(board, mapping);
    END IF;
    UPDATE ranking._source s
    SET mapping = coalesce(mapping, s.mapping),
        transform = nullif(coalesce(transform, s.transform), 'null'),
        format = nullif(coalesce(format, s.format), ''),
        schema = nullif(coalesce(schema, s.schema), '')
    WHERE s.id = source.id RETURNING * INTO source;
    IF format IS NOT NULL OR schema IS NOT NULL THEN
        PERFORM ranking._check_schema(source.format, source.schema);
    END IF;
    IF start IS NOT NULL THEN
        PERFORM ranking.seek(board, topic, start, cluster);
    END IF;
END
$$;

CREATE FUNCTION ranking.alter_source(board text, topic text, mapping jsonb DEFAULT NULL,
                                     start anycompatible DEFAULT NULL::text,
                                     transform text DEFAULT NULL, format text DEFAULT NULL,
                                     schema text DEFAULT NULL, cluster text DEFAULT NULL) RETURNS void
    AS 'MODULE_PATHNAME', 'ranking_call_with_transform' LANGUAGE c;

COMMENT ON FUNCTION ranking.alter_source IS
    'Changes how the records not read yet will be read; a start is passed to seek';

CREATE FUNCTION ranking.drop_source(board text, topic text, cluster text DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    source ranking._source := ranking._edit_source(board, topic, cluster);
BEGIN
    UPDATE ranking._source SET dropped = true WHERE id = source.id;
END
$$;

COMMENT ON FUNCTION ranking.drop_source IS 'Stops reading a topic; what it has counted stays';
