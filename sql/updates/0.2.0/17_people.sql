
CREATE TABLE ranking._window_users (
    board_id integer NOT NULL,
    lasting boolean NOT NULL,
    start timestamptz NOT NULL,
    id bigserial,
    period text NOT NULL,
    records bytea NOT NULL,
    PRIMARY KEY (board_id, lasting, start, id)
);
ALTER TABLE ranking._window_users ALTER records SET STORAGE EXTERNAL, ALTER records SET STATISTICS 0;

CREATE TABLE ranking._user_day (
    board_id integer NOT NULL,
    start timestamptz NOT NULL,
    ends timestamptz NOT NULL,
    quiet_from timestamptz NOT NULL,
    PRIMARY KEY (board_id, start)
);

CREATE TABLE ranking._held_counts (
    board_id integer NOT NULL,
    start timestamptz NOT NULL,
    id bigserial,
    period text NOT NULL,
    batch bytea NOT NULL,
    PRIMARY KEY (board_id, start, id)
);
ALTER TABLE ranking._held_counts ALTER batch SET STORAGE EXTERNAL, ALTER batch SET STATISTICS 0;
