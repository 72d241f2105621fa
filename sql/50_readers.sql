-- The readers. They answer from Redis or else from PostgreSQL, with no table rights of the caller's.
CREATE TYPE ranking.ranked AS (rank bigint, item text, score float8);
COMMENT ON TYPE ranking.ranked IS 'an item''s standing in one window';
COMMENT ON COLUMN ranking.ranked.rank IS 'one more than the number of items that score higher';
COMMENT ON COLUMN ranking.ranked.item IS 'the item, as its events name it';
COMMENT ON COLUMN ranking.ranked.score IS 'its weighted totals, plus what it carries';

CREATE TYPE ranking.charted AS (
    rank bigint, item text, score float8,
    name text, previous_rank bigint, change bigint, is_new boolean
);
COMMENT ON TYPE ranking.charted IS 'an item''s standing, against the window one step earlier';
COMMENT ON COLUMN ranking.charted.rank IS 'one more than the number of items that score higher';
COMMENT ON COLUMN ranking.charted.item IS 'the item, as its events name it';
COMMENT ON COLUMN ranking.charted.score IS 'its weighted totals, plus what it carries';
COMMENT ON COLUMN ranking.charted.name IS 'its name in ranking.items';
COMMENT ON COLUMN ranking.charted.previous_rank IS 'its rank one step earlier, if it had one';
COMMENT ON COLUMN ranking.charted.change IS 'ranks climbed; negative for a fall';
COMMENT ON COLUMN ranking.charted.is_new IS 'whether it was unranked one step earlier';

-- The readers' checks, for those written in SQL. Returns at, or the time now if that is null.
CREATE FUNCTION ranking._readable_at(board text, period text, at timestamptz) RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'ranking_readable_at' LANGUAGE c STABLE PARALLEL RESTRICTED;

CREATE FUNCTION ranking.top(board text, period text DEFAULT 'day', n bigint DEFAULT 20,
                            skip bigint DEFAULT 0, at timestamptz DEFAULT NULL,
                            segment text DEFAULT NULL)
    RETURNS SETOF ranking.ranked
    AS 'MODULE_PATHNAME', 'ranking_top' LANGUAGE c STABLE PARALLEL RESTRICTED ROWS 20 COST 1000;
COMMENT ON FUNCTION ranking.top IS 'the n best items of a window, after the first skip';

CREATE FUNCTION ranking.rank_of(board text, item text, period text DEFAULT 'day',
                                at timestamptz DEFAULT NULL, segment text DEFAULT NULL)
    RETURNS ranking.ranked
    AS 'MODULE_PATHNAME', 'ranking_rank_of' LANGUAGE c STABLE PARALLEL RESTRICTED COST 1000;
COMMENT ON FUNCTION ranking.rank_of IS 'an item''s rank and score, which are null if it is unranked';

CREATE FUNCTION ranking.ranks_of(board text, items text[], period text DEFAULT 'day',
                                 at timestamptz DEFAULT NULL, segment text DEFAULT NULL)
    RETURNS SETOF ranking.ranked
    AS 'MODULE_PATHNAME', 'ranking_ranks_of'
    LANGUAGE c STABLE PARALLEL RESTRICTED ROWS 20 COST 1000;
COMMENT ON FUNCTION ranking.ranks_of IS 'rank_of for each element of an array, in one round trip';

CREATE FUNCTION ranking.around(board text, item text, period text DEFAULT 'day',
                               n bigint DEFAULT 5, at timestamptz DEFAULT NULL,
                               segment text DEFAULT NULL)
    RETURNS SETOF ranking.ranked
    AS 'MODULE_PATHNAME', 'ranking_around' LANGUAGE c STABLE PARALLEL RESTRICTED ROWS 11 COST 1000;
COMMENT ON FUNCTION ranking.around IS 'an item, with the n items above it and the n below';

CREATE FUNCTION ranking.size(board text, period text DEFAULT 'day', at timestamptz DEFAULT NULL,
                             segment text DEFAULT NULL)
    RETURNS bigint
    AS 'MODULE_PATHNAME', 'ranking_size' LANGUAGE c STABLE PARALLEL RESTRICTED COST 1000;
COMMENT ON FUNCTION ranking.size IS 'how many items are ranked in a window';

CREATE FUNCTION ranking.percentile_of(board text, item text, period text DEFAULT 'day',
                                      at timestamptz DEFAULT NULL, segment text DEFAULT NULL)
    RETURNS float8
    AS 'MODULE_PATHNAME', 'ranking_percentile_of' LANGUAGE c STABLE PARALLEL RESTRICTED COST 1000;
COMMENT ON FUNCTION ranking.percentile_of IS
    'the percentage of ranked items that score no higher than this one';

CREATE FUNCTION ranking.chart(board text, period text DEFAULT 'day', n bigint DEFAULT 20,
                              skip bigint DEFAULT 0, at timestamptz DEFAULT NULL,
                              segment text DEFAULT NULL)
    RETURNS SETOF ranking.charted
    AS 'MODULE_PATHNAME', 'ranking_chart' LANGUAGE c STABLE PARALLEL RESTRICTED ROWS 20 COST 1000;
COMMENT ON FUNCTION ranking.chart IS 'top, with names and the change since the window before';

CREATE FUNCTION ranking.movers(board text, period text DEFAULT 'day', n bigint DEFAULT 20,
                               among bigint DEFAULT 1000, at timestamptz DEFAULT NULL,
                               segment text DEFAULT NULL)
    RETURNS SETOF ranking.charted
    AS 'MODULE_PATHNAME', 'ranking_movers' LANGUAGE c STABLE PARALLEL RESTRICTED ROWS 20 COST 1000;
COMMENT ON FUNCTION ranking.movers IS 'the n largest climbs among a window''s best items';
