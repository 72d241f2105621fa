
-- Raises an error if the format is unknown, or the schema can't be compiled.
CREATE FUNCTION ranking._check_schema(format text, schema text) RETURNS void
    AS 'MODULE_PATHNAME', 'ranking_check_schema' LANGUAGE c;

-- Fetches and stores the schemas that the board's rejected messages need, and warns of any that
-- can't be had. The worker could not wait for them without holding up record(). Returns whether it
-- has replaced a stored schema, which only a new worker will see.
CREATE FUNCTION ranking._fetch_rejected_schemas(board text) RETURNS boolean
    AS 'MODULE_PATHNAME', 'ranking_fetch_rejected_schemas' LANGUAGE c;

CREATE FUNCTION ranking.as_json(board text, message bytea, headers jsonb DEFAULT '{}',
                                format text DEFAULT NULL, schema text DEFAULT NULL,
                                cluster text DEFAULT NULL) RETURNS text
    AS 'MODULE_PATHNAME', 'ranking_as_json' LANGUAGE c STABLE;

COMMENT ON FUNCTION ranking.as_json IS
    'Shows the JSON that a mapping or transform sees of an Avro or Protobuf message';

CREATE FUNCTION ranking.skip_schema(board text, id text DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM ranking._check_value(
        'schema id', id,
        id IS NULL OR id COLLATE "C" ~ '^(0|[1-9][0-9]{0,9}|[0-9a-f]{8}(-[0-9a-f]{4}){4}[0-9a-f]{8})$',
        'Give the number or GUID that ranking.status shows.');
    INSERT INTO ranking._schema (board_id, id)
    VALUES ((ranking._edit_board(board)).id, coalesce(skip_schema.id, ''));
END
$$;

COMMENT ON FUNCTION ranking.skip_schema IS
    'Rejects the messages of a schema that the registry lacks, or of any such, in place of waiting';

CREATE FUNCTION ranking.forget_schemas(board text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    edited_board integer := (ranking._edit_board(board)).id;
BEGIN
    DELETE FROM ranking._schema WHERE board_id = edited_board;
END
$$;

COMMENT ON FUNCTION ranking.forget_schemas IS
    'Deletes a board''s stored and skipped schemas, so that it asks the registry again';

CREATE VIEW ranking.schemas AS
SELECT DISTINCT ON (b.name, s.registry, s.id)
       b.name AS board, nullif(s.registry, '') AS registry, nullif(s.id, '') AS id,
       coalesce(s.format, 'skipped') AS format, ranking._readable(s.parts[2]) AS schema, s.added_at
FROM ranking._schema s
JOIN ranking._board b ON b.id = s.board_id
ORDER BY b.name, s.registry, s.id, s.added_at DESC;

COMMENT ON VIEW ranking.schemas IS 'The schemas that each board has fetched or skips';
COMMENT ON COLUMN ranking.schemas.board IS 'The board that keeps it';
COMMENT ON COLUMN ranking.schemas.registry IS 'The URL that it came from; null if it is skipped';
COMMENT ON COLUMN ranking.schemas.id IS 'Its number or GUID; null if all that the registry lacks are skipped';
COMMENT ON COLUMN ranking.schemas.format IS 'avro, protobuf, json or skipped';
COMMENT ON COLUMN ranking.schemas.schema IS 'Its text, without its references';
COMMENT ON COLUMN ranking.schemas.added_at IS 'When it was fetched or skipped';
