
ALTER TABLE ranking._board
    ADD order_retention interval NOT NULL DEFAULT '90 days',
    ADD order_floor timestamptz NOT NULL DEFAULT '-infinity';

CREATE TABLE ranking._order_chunk (
    board_id integer NOT NULL,
    kind integer NOT NULL,
    node integer NOT NULL,
    removals integer NOT NULL,
    id bigserial,
    oldest timestamptz NOT NULL,
    newest timestamptz NOT NULL,
    checks bytea NOT NULL,
    entries bytea NOT NULL,
    PRIMARY KEY (board_id, kind, node, id)
);
ALTER TABLE ranking._order_chunk
    ALTER checks SET STORAGE EXTERNAL, ALTER checks SET STATISTICS 0,
    ALTER entries SET STORAGE EXTERNAL, ALTER entries SET STATISTICS 0;

CREATE TABLE ranking._order_replay (
    board_id integer PRIMARY KEY,
    since timestamptz NOT NULL
);

CREATE TABLE ranking._order_purge (
    board_id integer PRIMARY KEY,
    horizon timestamptz NOT NULL
);
