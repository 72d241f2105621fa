
CREATE TABLE ranking.blocked_users (
    board text NOT NULL,
    user_id text NOT NULL,
    PRIMARY KEY (board, user_id)
);

COMMENT ON TABLE ranking.blocked_users IS
    'Users whose events are ignored from now on. Fill it with ordinary SQL; replay removes their past.';
COMMENT ON COLUMN ranking.blocked_users.board IS 'The board''s name.';
COMMENT ON COLUMN ranking.blocked_users.user_id IS 'The user, as events name them.';

-- Their hashes, kept by the triggers. No TRUNCATE or LOCK of blocked_users keeps the worker from these.
CREATE TABLE ranking._blocked (
    board_id integer NOT NULL,
    hash bigint NOT NULL,
    PRIMARY KEY (board_id, hash)
);
