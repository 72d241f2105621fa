
-- How a source's events have fared under its present mapping.
CREATE TABLE ranking._source_tally (
    source_id integer PRIMARY KEY REFERENCES ranking._source ON DELETE CASCADE,
    counted bigint NOT NULL,
    ignored bigint NOT NULL,
    rejected bigint NOT NULL,
    misses bigint NOT NULL, -- how many events have come since one was counted
    last_reason text NOT NULL,
    absent jsonb NOT NULL,
    skipped_lines bigint NOT NULL DEFAULT 0,
    rejected_share double precision NOT NULL DEFAULT 0 -- of the recent events
) WITH (fillfactor = 20);

-- The commonest ignored types of each source, in a fixed number of slots.
CREATE TABLE ranking._ignored (
    board_id integer NOT NULL,
    source_id integer NOT NULL, -- 0 for record()
    slot integer NOT NULL,
    type bytea NOT NULL,
    reason text NOT NULL,
    events bigint NOT NULL,
    weight bigint NOT NULL, -- its events, plus those of the types that it displaced
    last_seen_at timestamptz NOT NULL,
    PRIMARY KEY (board_id, source_id, slot)
) WITH (fillfactor = 50);
