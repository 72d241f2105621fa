
-- The orders, reversals and rows that a board remembers. common/storage/order_tree.h describes the
-- trees in which these chunks hang.
CREATE TABLE ranking._order_chunk (
    board_id integer NOT NULL,
    kind integer NOT NULL,
    node integer NOT NULL,
    removals integer NOT NULL, -- how many of the entries withdraw another
    id bigserial,
    oldest timestamptz NOT NULL, -- the least and greatest times that the entries are kept from
    newest timestamptz NOT NULL,
    checks bytea NOT NULL,
    entries bytea NOT NULL,
    PRIMARY KEY (board_id, kind, node, id)
);
ALTER TABLE ranking._order_chunk
    ALTER checks SET STORAGE EXTERNAL, ALTER checks SET STATISTICS 0,
    ALTER entries SET STORAGE EXTERNAL, ALTER entries SET STATISTICS 0;

-- A replay whose orders, reversals and rows the worker has yet to forget. It counts nothing before.
CREATE TABLE ranking._order_replay (
    board_id integer PRIMARY KEY,
    since timestamptz NOT NULL
);

-- The reversals and rows that were counted before this time may have been purged.
CREATE TABLE ranking._order_purge (
    board_id integer PRIMARY KEY,
    horizon timestamptz NOT NULL
);
