
CREATE TABLE ranking._attribute (
    board_id integer NOT NULL REFERENCES ranking._board ON DELETE CASCADE,
    id smallint NOT NULL,
    name text,
    added_at timestamptz NOT NULL,
    PRIMARY KEY (board_id, id),
    UNIQUE (board_id, name)
);

CREATE TABLE ranking._combinations (
    board_id integer NOT NULL,
    day_start timestamptz NOT NULL,
    known_before integer NOT NULL,
    combinations bytea NOT NULL,
    PRIMARY KEY (board_id, day_start, known_before)
);
ALTER TABLE ranking._combinations ALTER combinations SET STATISTICS 0;

CREATE TABLE ranking._overflow (
    board_id integer NOT NULL,
    day_start timestamptz NOT NULL,
    attribute_id smallint NOT NULL,
    noticed_at timestamptz NOT NULL,
    PRIMARY KEY (board_id, day_start)
);
