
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

CREATE TABLE ranking.blocked_users (
    board text NOT NULL,
    user_id text NOT NULL,
    PRIMARY KEY (board, user_id)
);

COMMENT ON TABLE ranking.blocked_users IS
    'Users whose events are ignored from now on. Fill it with ordinary SQL; replay removes their past.';
COMMENT ON COLUMN ranking.blocked_users.board IS 'The board''s name.';
COMMENT ON COLUMN ranking.blocked_users.user_id IS 'The user, as events name them.';

CREATE TABLE ranking._blocked (
    board_id integer NOT NULL,
    hash bigint NOT NULL,
    PRIMARY KEY (board_id, hash)
);

CREATE TABLE ranking._source_users (
    source_id integer PRIMARY KEY REFERENCES ranking._source_tally ON DELETE CASCADE,
    no_user_share real NOT NULL,
    top_user_share real NOT NULL
) WITH (fillfactor = 20);
