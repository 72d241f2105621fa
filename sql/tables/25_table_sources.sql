
-- What a source that is a table has besides its row in ranking._source.
CREATE TABLE ranking._table_source (
    source_id integer PRIMARY KEY,
    board_id integer NOT NULL,
    relation regclass NOT NULL,
    columns text[] NOT NULL, -- those that the mapping read when it was set
    -- Raising this has the table read again. At 0, the rows that were there already are not read.
    generation integer NOT NULL,
    new_rows_from timestamptz NOT NULL, -- a scan passes over earlier rows that it does not know
    had_rows boolean NOT NULL DEFAULT false, -- when it was first added
    dropped_at timestamptz
);

-- How far the worker has scanned each table or partition. A reading stands for one file under one
-- mapping, and each remembered row is marked with the reading that last saw it. The row of a reading
-- that has ended stays here until the rows with its mark have been taken back.
CREATE TABLE ranking._table_scan (
    source_id integer NOT NULL,
    reading integer NOT NULL,
    board_id integer NOT NULL,
    position bigint, -- the next tuple's block times 65536, plus its offset; null at the end
    PRIMARY KEY (source_id, reading)
) WITH (fillfactor = 50);

-- The primary keys of rows that have changed, for the worker to look up. An id is the WAL's insert
-- position, which two writers can share. A sequence would change what lastval() tells the writer.
CREATE TABLE ranking._table_change (
    source_id integer NOT NULL,
    board_id integer NOT NULL,
    id bigint NOT NULL,
    writer integer NOT NULL, -- a process id
    changed_at timestamptz NOT NULL,
    leaf oid NOT NULL, -- the table or partition that has the rows, or 0 if that is not known
    rejections integer NOT NULL, -- as in ranking._inbox
    keys bytea NOT NULL, -- see common/storage/table_changes.h
    PRIMARY KEY (source_id, id, writer)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000,
        autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false, toast.vacuum_truncate = false);
