
-- The schemas that a board has fetched. Of several with one id the latest counts. The time is part
-- of the key so that the worker never waits for a user's transaction that has fetched the same.
CREATE TABLE ranking._schema (
    board_id integer NOT NULL,
    id text NOT NULL, -- a number or a GUID; empty if all that the registry lacks are skipped
    registry text NOT NULL DEFAULT '', -- its URL
    added_at timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),
    format text, -- null, as is the next, in a row of skip_schema
    parts bytea[], -- name, text, name, text, in UTF-8; the schema itself is first
    PRIMARY KEY (board_id, id, registry, added_at)
);
