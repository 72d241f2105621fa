
-- Who a source's recent events came from, as shares from 0 to 1.
CREATE TABLE ranking._source_users (
    source_id integer PRIMARY KEY REFERENCES ranking._source_tally ON DELETE CASCADE,
    no_user_share real NOT NULL,
    top_user_share real NOT NULL -- 0 unless one user stands out
) WITH (fillfactor = 20);
