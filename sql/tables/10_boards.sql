
-- A board's settings. Whatever changes a board, its signals or its sources moves its revision
-- first, which keeps out other changes. After the commit the worker starts afresh, unless
-- rescorings has moved just as far.
--
-- The tables that the worker writes while it counts have no foreign key to this one, because the
-- key's check would wait for an open drop_board. ranking._commit_edit deletes their rows instead.
CREATE TABLE ranking._board (
    id serial PRIMARY KEY,
    name text NOT NULL UNIQUE,
    revision bigint NOT NULL DEFAULT 1,
    paused boolean NOT NULL DEFAULT false,
    timezone text NOT NULL,
    periods text[] NOT NULL,
    carry numeric NOT NULL,
    carry_top integer,
    retention interval NOT NULL,
    hourly_retention interval NOT NULL,
    history_top integer NOT NULL,
    history_percent numeric,
    key_prefix text NOT NULL,
    segment_prefix text NOT NULL,
    day_format text NOT NULL,
    id_retention interval NOT NULL,
    id_limit bigint NOT NULL,
    id_seed bigint NOT NULL,
    last_signal_id smallint NOT NULL DEFAULT 0,
    rejected_retention interval NOT NULL DEFAULT '30 days',
    rescorings bigint NOT NULL DEFAULT 0, -- how many of the revisions left counting as it was
    audiences text[] NOT NULL DEFAULT '{}',
    order_retention interval NOT NULL DEFAULT '90 days',
    -- Earlier orders may be partly deleted, so a longer retention must not bring them back.
    order_floor timestamptz NOT NULL DEFAULT '-infinity'
);

CREATE TABLE ranking._signal (
    board_id integer NOT NULL REFERENCES ranking._board ON DELETE CASCADE,
    id smallint NOT NULL,
    name text NOT NULL,
    weight numeric NOT NULL,
    value text NOT NULL,
    scale numeric NOT NULL,
    -- Whether the last weight other than 0 was negative. Setting the weight to 0 therefore does not
    -- change how lines are totalled.
    reversal boolean NOT NULL,
    people boolean NOT NULL DEFAULT false, -- it keeps that measure, as it must if that is its value
    people_since timestamptz NOT NULL DEFAULT '-infinity', -- windows that begin earlier lack it
    reverses smallint, -- the id of the signal that it is paired with
    PRIMARY KEY (board_id, id),
    UNIQUE (board_id, name)
);

-- A dropped source keeps its row and offsets, so that it resumes if it is added again.
CREATE TABLE ranking._source (
    id serial PRIMARY KEY,
    board_id integer NOT NULL,
    topic text, -- null for a table
    mapping jsonb NOT NULL,
    start text NOT NULL CHECK (start IN ('earliest', 'latest', 'time')),
    start_time timestamptz NOT NULL, -- for 'latest', the time at which it was asked for
    dropped boolean NOT NULL DEFAULT false,
    cluster text NOT NULL DEFAULT '', -- empty for the one that ranking.kafka_brokers names
    transform jsonb, -- the fields of StoredTransform, in common/storage/sources.h
    format text, -- null unless the messages are binary and no registry has their schema
    schema text,
    relation text, -- a table's qualified name when it was added; null for a topic
    UNIQUE (board_id, topic, cluster)
);

-- What the worker has done. sequence numbers the commits that changed any ranking.
CREATE TABLE ranking._progress (
    board_id integer PRIMARY KEY,
    sequence bigint NOT NULL DEFAULT 0,
    items_sequence bigint NOT NULL DEFAULT 0, -- the last commit that applied item changes
    counted bigint NOT NULL DEFAULT 0,
    duplicates bigint NOT NULL DEFAULT 0,
    ignored bigint NOT NULL DEFAULT 0,
    rejected bigint NOT NULL DEFAULT 0,
    committed_at timestamptz,
    used_signals smallint[] NOT NULL DEFAULT '{}',
    remembered_ids bigint NOT NULL DEFAULT 0,
    id_horizon timestamptz, -- ids counted before this may be forgotten
    -- The oldest windows that can still be read and counted in, whatever the retention is now.
    hourly_floor timestamptz NOT NULL DEFAULT '-infinity',
    daily_floor timestamptz NOT NULL DEFAULT '-infinity',
    -- Until the worker has caught up, it leaves Redis alone and no history is written.
    replaying boolean NOT NULL DEFAULT false,
    retried bigint NOT NULL DEFAULT 0, -- the total by which retries have lowered rejected
    minutes_from timestamptz -- since when five-minute totals are kept; null if they are not
) WITH (fillfactor = 10);

-- A board runs only in the database that claimed it. This table is not dumped, and a TEMPLATE clone
-- has another OID, so copies are paused until resume claims them.
CREATE TABLE ranking._claim (
    board_id integer PRIMARY KEY,
    database text NOT NULL, -- ranking._database_identity()
    yielded text, -- why the board keeps out of Redis, until rebuild
    take_over boolean NOT NULL DEFAULT false
);

-- The sets that this database has put in Redis. Like the claims, they are not dumped.
CREATE TABLE ranking._redis_key (
    board_id integer NOT NULL REFERENCES ranking._claim ON DELETE CASCADE,
    key bytea NOT NULL,
    url text NOT NULL, -- the Redis that holds it; the same key elsewhere may not be ours
    PRIMARY KEY (board_id, key)
);

-- The work that a change to a board has put off until it commits: see ranking._commit_edit. No
-- other transaction ever sees a row here.
CREATE TABLE ranking._pending_step (
    board_id integer NOT NULL,
    number integer NOT NULL,
    action text NOT NULL,
    arguments jsonb NOT NULL,
    PRIMARY KEY (board_id, number)
);
