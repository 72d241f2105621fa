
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

ALTER FOREIGN TABLE ranking._totals ADD audience text NOT NULL;

CREATE FUNCTION ranking._board_names_handler() RETURNS fdw_handler
    AS 'MODULE_PATHNAME', 'ranking_board_names_handler' LANGUAGE c;

CREATE FOREIGN DATA WRAPPER ranking_names HANDLER ranking._board_names_handler;
COMMENT ON FOREIGN DATA WRAPPER ranking_names IS 'Finds the audiences that a query of metrics names.';
CREATE SERVER ranking_names FOREIGN DATA WRAPPER ranking_names;
COMMENT ON SERVER ranking_names IS 'The boards and audiences of this database.';

CREATE FOREIGN TABLE ranking._board_names (
    name text NOT NULL,
    board_id integer NOT NULL,
    audience text NOT NULL
) SERVER ranking_names;
