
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
    people bigint NOT NULL
) SERVER ranking_totals;
