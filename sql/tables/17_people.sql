
-- The users of each window, as keyed hashes: see common/storage/window_users.c. They are stored
-- once, under the shortest window that they counted in.
CREATE TABLE ranking._window_users (
    board_id integer NOT NULL,
    lasting boolean NOT NULL, -- their lines can be taken back, so they stay as long as the totals
    start timestamptz NOT NULL,
    id bigserial,
    period text NOT NULL,
    records bytea NOT NULL,
    PRIMARY KEY (board_id, lasting, start, id)
);
ALTER TABLE ranking._window_users ALTER records SET STORAGE EXTERNAL, ALTER records SET STATISTICS 0;

-- The days that may have users who are not lasting. Those are deleted id_retention after quiet_from.
CREATE TABLE ranking._user_day (
    board_id integer NOT NULL,
    start timestamptz NOT NULL,
    ends timestamptz NOT NULL,
    quiet_from timestamptz NOT NULL, -- its end, or when it last had an event if that is later
    PRIMARY KEY (board_id, start)
);

-- Totals that wait until their windows' users have been loaded: see worker/count/people.h.
CREATE TABLE ranking._held_counts (
    board_id integer NOT NULL,
    start timestamptz NOT NULL,
    id bigserial,
    period text NOT NULL,
    batch bytea NOT NULL,
    PRIMARY KEY (board_id, start, id)
);
ALTER TABLE ranking._held_counts ALTER batch SET STORAGE EXTERNAL, ALTER batch SET STATISTICS 0;
