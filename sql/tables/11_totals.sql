
-- The five minutes, hours and days that have totals.
CREATE TABLE ranking._window (
    id bigserial PRIMARY KEY,
    board_id integer NOT NULL,
    period text NOT NULL CHECK (period IN ('5m', 'hour', 'day')),
    start timestamptz NOT NULL,
    day date NOT NULL, -- in the board's zone
    revision bigint NOT NULL, -- the sequence of the last commit that changed it
    settled boolean NOT NULL DEFAULT false, -- compaction has nothing left to do
    recorded boolean NOT NULL, -- it holds events from record(), which Kafka can't restore
    measured boolean NOT NULL DEFAULT false, -- false if 0.1.0 counted in it, which kept no amounts
    UNIQUE (board_id, period, start)
) WITH (fillfactor = 50);

-- Packed totals. There is no foreign key, for speed: a trigger deletes them with their window.
-- The window's totals by combination of attribute values are under the negative of its id.
CREATE TABLE ranking._chunk (
    window_id bigint NOT NULL,
    node integer NOT NULL,
    id bigserial,
    entries bytea NOT NULL,
    PRIMARY KEY (window_id, node, id)
);

-- Compressing packed bytes is slow, and samples of them in pg_statistic would only cost WAL.
ALTER TABLE ranking._chunk ALTER entries SET STORAGE EXTERNAL, ALTER entries SET STATISTICS 0;

-- The packed fingerprints of counted events. A commit adds rows for each day that it counted in.
CREATE TABLE ranking._event_ids (
    board_id integer NOT NULL,
    id bigserial,
    day_start timestamptz NOT NULL,
    counted_at timestamptz NOT NULL,
    fingerprints bytea NOT NULL,
    PRIMARY KEY (board_id, id)
);
ALTER TABLE ranking._event_ids
    ALTER fingerprints SET STORAGE EXTERNAL, ALTER fingerprints SET STATISTICS 0;
