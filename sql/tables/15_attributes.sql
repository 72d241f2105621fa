
-- The properties of events that a board keeps totals by. A dropped attribute keeps its row, so that
-- its id is not used again and the totals that name it can stay where they are.
CREATE TABLE ranking._attribute (
    board_id integer NOT NULL REFERENCES ranking._board ON DELETE CASCADE,
    id smallint NOT NULL,
    name text, -- NULL once it is dropped
    added_at timestamptz NOT NULL,
    PRIMARY KEY (board_id, id),
    UNIQUE (board_id, name)
);

-- The combinations of attribute values that have totals in each day, packed. A commit that brings
-- new ones adds a row. They are deleted with the day's window.
CREATE TABLE ranking._combinations (
    board_id integer NOT NULL,
    day_start timestamptz NOT NULL,
    known_before integer NOT NULL, -- how many the day's earlier rows hold
    combinations bytea NOT NULL,
    PRIMARY KEY (board_id, day_start, known_before)
);
ALTER TABLE ranking._combinations ALTER combinations SET STATISTICS 0;

-- The days that had too many combinations, and whose audiences therefore lack some events.
CREATE TABLE ranking._overflow (
    board_id integer NOT NULL,
    day_start timestamptz NOT NULL,
    attribute_id smallint NOT NULL, -- the one that had the most values
    noticed_at timestamptz NOT NULL,
    PRIMARY KEY (board_id, day_start)
);
