
-- When backup last finished for all boards. The table has at most one row.
CREATE TABLE ranking._last_backup (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    finished_at timestamptz NOT NULL
);
