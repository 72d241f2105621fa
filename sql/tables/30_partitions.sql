
-- How far each partition has been read. A source's partitions are numbered from 0, with none left
-- out.
CREATE TABLE ranking._partition (
    source_id integer NOT NULL REFERENCES ranking._source ON DELETE CASCADE,
    partition integer NOT NULL,
    start_offset bigint NOT NULL, -- where the source started, or seek last moved it
    next_offset bigint NOT NULL,
    end_offset bigint NOT NULL,
    -- The first and last records read, by which a recreated or truncated log is told.
    first_offset bigint,
    first_fingerprint bigint,
    last_offset bigint,
    last_fingerprint bigint,
    last_time timestamptz NOT NULL DEFAULT '-infinity',
    -- After replay, the records before reread_until count only from the time reread_from on.
    reread_until bigint NOT NULL DEFAULT 0,
    reread_from timestamptz NOT NULL DEFAULT '-infinity',
    error text, -- why it is stopped
    topic_id text, -- Kafka's id of the topic that was read; null if librdkafka is too old to tell
    PRIMARY KEY (source_id, partition)
) WITH (fillfactor = 20);

-- What replay needs from Kafka: no record before the least first_offset of the days from some day
-- on has counted in any of them. It is -1 if the records were in a log that has been replaced.
CREATE TABLE ranking._partition_day (
    source_id integer NOT NULL REFERENCES ranking._source ON DELETE CASCADE,
    partition integer NOT NULL,
    day_start timestamptz NOT NULL,
    first_offset bigint NOT NULL,
    PRIMARY KEY (source_id, partition, day_start)
);

CREATE TABLE ranking._gap (
    source_id integer NOT NULL REFERENCES ranking._source ON DELETE CASCADE,
    partition integer NOT NULL,
    first_offset bigint NOT NULL,
    last_offset bigint NOT NULL,
    noticed_at timestamptz NOT NULL,
    PRIMARY KEY (source_id, partition, noticed_at, first_offset)
);

-- What Kafka said of a partition when seek or replay asked, beside how far it had been read.
CREATE TYPE ranking._partition_log AS (
    partition integer,
    low bigint, -- null, as are the next three, if Kafka no longer has the partition
    high bigint,
    at_time bigint, -- where the records from the time in question begin
    may_compact boolean,
    replaced boolean, -- this is no longer the log that was read
    next_offset bigint, -- null if the partition has not been read
    stopped boolean,
    counted_until bigint, -- in a truncated log, the records before this may have been counted
    topic_id text
);
