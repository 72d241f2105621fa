
-- The packed totals as rows. A join on window_id, or on item too, becomes a lookup.

CREATE FUNCTION ranking._totals_handler() RETURNS fdw_handler
    AS 'MODULE_PATHNAME', 'ranking_totals_handler' LANGUAGE c;

CREATE FOREIGN DATA WRAPPER ranking_totals HANDLER ranking._totals_handler;
COMMENT ON FOREIGN DATA WRAPPER ranking_totals IS 'Unpacks the totals behind ranking''s metrics.';
CREATE SERVER ranking_totals FOREIGN DATA WRAPPER ranking_totals;
COMMENT ON SERVER ranking_totals IS 'The totals that ranking stores in this database.';

CREATE FOREIGN TABLE ranking._totals (
    window_id bigint NOT NULL,
    item text NOT NULL,
    signal_id smallint NOT NULL,
    lines bigint NOT NULL,
    total numeric NOT NULL,
    quantity numeric NOT NULL,
    amount numeric NOT NULL,
    unpriced bigint NOT NULL,
    people bigint NOT NULL,
    -- A condition can set this to a name such as 'shop:country=KR', or a list's. The rows are then
    -- the totals of the events that it counts. Otherwise it is empty, and they are the whole board's.
    audience text NOT NULL
) SERVER ranking_totals;

-- The names of the boards, and of those of their audiences that the query compares name with.
CREATE FUNCTION ranking._board_names_handler() RETURNS fdw_handler
    AS 'MODULE_PATHNAME', 'ranking_board_names_handler' LANGUAGE c;

CREATE FOREIGN DATA WRAPPER ranking_names HANDLER ranking._board_names_handler;
COMMENT ON FOREIGN DATA WRAPPER ranking_names IS 'Finds the audiences that a query of metrics names.';
CREATE SERVER ranking_names FOREIGN DATA WRAPPER ranking_names;
COMMENT ON SERVER ranking_names IS 'The boards and audiences of this database.';

CREATE FOREIGN TABLE ranking._board_names (
    name text NOT NULL,
    board_id integer NOT NULL,
    audience text NOT NULL -- as in ranking._totals
) SERVER ranking_names;
