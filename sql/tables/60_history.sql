
-- History: the first places of every closed hour and day, in plain tables.

CREATE TABLE ranking.hourly_top (
    board text NOT NULL,
    window_start timestamptz NOT NULL,
    place bigint NOT NULL,
    rank bigint NOT NULL,
    item text NOT NULL,
    score float8 NOT NULL,
    PRIMARY KEY (board, window_start, place)
);
CREATE INDEX hourly_top_item ON ranking.hourly_top (board, item, window_start);
COMMENT ON TABLE ranking.hourly_top IS 'The first places of each closed hour, kept for good.';
COMMENT ON COLUMN ranking.hourly_top.board IS 'The name of the board or list.';
COMMENT ON COLUMN ranking.hourly_top.window_start IS 'When the hour began.';
COMMENT ON COLUMN ranking.hourly_top.place IS 'The position in the list: 1, 2, 3, 4.';
COMMENT ON COLUMN ranking.hourly_top.rank IS 'The rank, which equal scores share: 1, 2, 2, 4.';
COMMENT ON COLUMN ranking.hourly_top.item IS 'The item, hidden or not.';
COMMENT ON COLUMN ranking.hourly_top.score IS
    'Its score, by the weights in force when this was written.';

CREATE TABLE ranking.daily_top (
    board text NOT NULL,
    day date NOT NULL,
    place bigint NOT NULL,
    rank bigint NOT NULL,
    item text NOT NULL,
    score float8 NOT NULL,
    PRIMARY KEY (board, day, place)
);
CREATE INDEX daily_top_item ON ranking.daily_top (board, item, day);
COMMENT ON TABLE ranking.daily_top IS 'The first places of each closed day, kept for good.';
COMMENT ON COLUMN ranking.daily_top.board IS 'The name of the board or list.';
COMMENT ON COLUMN ranking.daily_top.day IS 'The date in the board''s time zone.';
COMMENT ON COLUMN ranking.daily_top.place IS 'The position in the list: 1, 2, 3, 4.';
COMMENT ON COLUMN ranking.daily_top.rank IS 'The rank, which equal scores share: 1, 2, 2, 4.';
COMMENT ON COLUMN ranking.daily_top.item IS 'The item, hidden or not.';
COMMENT ON COLUMN ranking.daily_top.score IS
    'Its score, by the weights in force when this was written.';

-- Each window in history has a row here, with the revisions of the stored windows that it was made
-- from. Its own comes first, then those that can carry into it. A window with no totals has 0.
-- For a list, ranking._list_backups_due describes what the array holds.
CREATE TABLE ranking._backup (
    board_id integer NOT NULL REFERENCES ranking._board ON DELETE CASCADE,
    period text NOT NULL,
    start timestamptz NOT NULL,
    revisions bigint[] NOT NULL,
    rests_until timestamptz NOT NULL, -- only backup rewrites it sooner
    list_id integer NOT NULL DEFAULT 0, -- 0 for the board's own history
    PRIMARY KEY (board_id, list_id, period, start)
);

-- Whoever writes a board's history locks its rows here. complete_for is the digest at which backup
-- last found nothing left to write.
CREATE TABLE ranking._backup_state (
    board_id integer NOT NULL REFERENCES ranking._board ON DELETE CASCADE,
    period text NOT NULL,
    complete_for text, -- ranking._closed_digest()
    list_id integer NOT NULL DEFAULT 0,
    -- For a list with group_by: see ranking._follow_regroupings.
    regroupings bigint NOT NULL DEFAULT 0,
    regrouping_rests_until timestamptz NOT NULL DEFAULT '-infinity',
    PRIMARY KEY (board_id, list_id, period)
);

-- When backup last finished for all boards. The table has at most one row.
CREATE TABLE ranking._last_backup (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    finished_at timestamptz NOT NULL
);
