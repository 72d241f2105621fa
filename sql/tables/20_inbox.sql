
-- Messages for the worker: those of record(), and rejected ones that are to be read again.
CREATE TABLE ranking._inbox (
    board_id integer NOT NULL,
    id bigserial,
    record_time timestamptz,
    payload bytea, -- for record(), a message on each line
    source_id integer, -- null for record(), as are all that follow
    partition integer,
    "offset" bigint,
    key bytea,
    headers bytea[], -- name, value, name, value
    only_events integer[], -- positions from 0, ascending; null for all
    counts_from timestamptz, -- events outside these bounds are counted by another reading
    counts_until timestamptz,
    rejections integer, -- how many of status.rejected this message takes back when it is read
    PRIMARY KEY (board_id, id)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000,
        autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false);

-- A row for each message with rejected events.
CREATE TABLE ranking._rejected (
    board_id integer NOT NULL,
    -- Running totals of the board's rejected events and bytes, this row's included, to trim by.
    id bigint NOT NULL,
    bytes_through bigint NOT NULL,
    bytes integer NOT NULL,
    rejected_at timestamptz NOT NULL,
    record_time timestamptz,
    payload bytea,
    source_id integer,
    partition integer,
    "offset" bigint,
    key bytea,
    headers bytea[],
    only_events integer[], -- null if no event of the message was counted or ignored
    counts_from timestamptz,
    counts_until timestamptz,
    reasons text[] NOT NULL, -- one for each rejected event
    PRIMARY KEY (board_id, id)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000,
        autovacuum_vacuum_cost_delay = 0, toast.autovacuum_vacuum_scale_factor = 0,
        toast.autovacuum_vacuum_threshold = 10000, toast.autovacuum_vacuum_cost_delay = 0);
