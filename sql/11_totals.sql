
-- The hours and days that have totals.
CREATE TABLE ranking._window (
    id bigserial PRIMARY KEY,
    board_id integer NOT NULL REFERENCES ranking._board ON DELETE CASCADE,
    period text NOT NULL CHECK (period IN ('hour', 'day')),
    start timestamptz NOT NULL,
    day date NOT NULL, -- in the board's zone
    revision bigint NOT NULL, -- the sequence of the last commit that changed it
    settled boolean NOT NULL DEFAULT false, -- compaction has nothing left to do
    recorded boolean NOT NULL, -- it holds events from record(), which Kafka can't restore
    UNIQUE (board_id, period, start)
) WITH (fillfactor = 50);

-- Packed totals. There is no foreign key, for speed: a trigger deletes them with their window.
CREATE TABLE ranking._chunk (
    window_id bigint NOT NULL,
    node integer NOT NULL,
    id bigserial,
    entries bytea NOT NULL,
    PRIMARY KEY (window_id, node, id)
);
ALTER TABLE ranking._chunk ALTER entries SET STORAGE EXTERNAL;

CREATE FUNCTION ranking._delete_chunks() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    DELETE FROM ranking._chunk WHERE window_id = OLD.id;
    RETURN NULL;
END
$$;

CREATE TRIGGER deleted AFTER DELETE ON ranking._window
    FOR EACH ROW EXECUTE FUNCTION ranking._delete_chunks();

-- Packed fingerprints of counted events: rows for each commit and each day that it counted in.
CREATE TABLE ranking._event_ids (
    board_id integer NOT NULL REFERENCES ranking._board ON DELETE CASCADE,
    id bigserial,
    day_start timestamptz NOT NULL,
    counted_at timestamptz NOT NULL,
    fingerprints bytea NOT NULL,
    PRIMARY KEY (board_id, id)
);
ALTER TABLE ranking._event_ids ALTER fingerprints SET STORAGE EXTERNAL;

-- The bounds of the window that holds an instant; for a rolling period, those of its last step.
CREATE FUNCTION ranking._window_at(timezone text, period text, at timestamptz,
                                   OUT start timestamptz, OUT finish timestamptz)
    AS 'MODULE_PATHNAME', 'ranking_window_at' LANGUAGE c STABLE STRICT PARALLEL SAFE;

-- The start of the oldest hour or day within the board's retention.
CREATE FUNCTION ranking._retains_from(board_id integer, unit text) RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'ranking_retains_from' LANGUAGE c STRICT;

-- A window's first places, hidden items included: top of them or, if it is set, percent of them.
CREATE FUNCTION ranking._standings(board_id integer, period text, at timestamptz, top integer,
                                   percent numeric)
    RETURNS TABLE (place bigint, rank bigint, item text, score float8)
    AS 'MODULE_PATHNAME', 'ranking_standings' LANGUAGE c STABLE;
