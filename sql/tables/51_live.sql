
-- A foreign table, because a function in FROM is read to its end and hides its order.
CREATE FUNCTION ranking._live_handler() RETURNS fdw_handler
    AS 'MODULE_PATHNAME', 'ranking_live_handler' LANGUAGE c STRICT;
CREATE FOREIGN DATA WRAPPER ranking HANDLER ranking._live_handler;
COMMENT ON FOREIGN DATA WRAPPER ranking IS 'serves ranking.live';
CREATE SERVER ranking FOREIGN DATA WRAPPER ranking;
COMMENT ON SERVER ranking IS 'serves ranking.live';

CREATE FOREIGN TABLE ranking.live (
    board text NOT NULL,
    period text NOT NULL,
    place bigint NOT NULL,
    rank bigint NOT NULL,
    item text NOT NULL,
    item_id bigint,
    score float8 NOT NULL
) SERVER ranking;
COMMENT ON FOREIGN TABLE ranking.live IS
    'the current window of each live period, to join and filter; order by place or rank';
COMMENT ON COLUMN ranking.live.board IS
    'the name of a board or a list, with an audience if the query names one';
COMMENT ON COLUMN ranking.live.period IS 'a period, such as day or 7d';
COMMENT ON COLUMN ranking.live.place IS 'the position in the list: 1, 2, 3, 4';
COMMENT ON COLUMN ranking.live.rank IS 'like place, but shared by equal scores: 1, 2, 2, 4';
COMMENT ON COLUMN ranking.live.item IS 'the item, as its events name it';
COMMENT ON COLUMN ranking.live.item_id IS 'the item as a bigint, if it is spelt as one';
COMMENT ON COLUMN ranking.live.score IS 'its weighted totals, plus what it carries';
