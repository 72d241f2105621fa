
-- Checks the arguments of a reader that is written in SQL, as the C readers check theirs. Returns
-- `at`, or the present time if that is null.
CREATE FUNCTION ranking._readable_at(board text, period text, at timestamptz) RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'ranking_readable_at' LANGUAGE c STABLE PARALLEL RESTRICTED;

-- Returns the period that a null stands for: day for a board, and a list's first.
CREATE FUNCTION ranking._default_period(board text) RETURNS text
    AS 'MODULE_PATHNAME', 'ranking_default_period' LANGUAGE c STABLE PARALLEL RESTRICTED;

CREATE FUNCTION ranking.top(board text, period text DEFAULT NULL, n bigint DEFAULT 20,
                            skip bigint DEFAULT 0, at timestamptz DEFAULT NULL,
                            segment text DEFAULT NULL)
    RETURNS SETOF ranking.ranked
    AS 'MODULE_PATHNAME', 'ranking_top' LANGUAGE c STABLE PARALLEL RESTRICTED ROWS 20 COST 1000;
COMMENT ON FUNCTION ranking.top IS 'the n best items of a window, after the first skip';

CREATE FUNCTION ranking.rank_of(board text, item text, period text DEFAULT NULL,
                                at timestamptz DEFAULT NULL, segment text DEFAULT NULL)
    RETURNS ranking.ranked
    AS 'MODULE_PATHNAME', 'ranking_rank_of' LANGUAGE c STABLE PARALLEL RESTRICTED COST 1000;
COMMENT ON FUNCTION ranking.rank_of(text, text, text, timestamptz, text) IS
    'an item''s rank and score, which are null if it is unranked';

CREATE FUNCTION ranking.ranks_of(board text, items text[], period text DEFAULT NULL,
                                 at timestamptz DEFAULT NULL, segment text DEFAULT NULL)
    RETURNS SETOF ranking.ranked
    AS 'MODULE_PATHNAME', 'ranking_ranks_of'
    LANGUAGE c STABLE PARALLEL RESTRICTED ROWS 20 COST 1000;
COMMENT ON FUNCTION ranking.ranks_of IS 'rank_of for each element of an array, in one round trip';

CREATE FUNCTION ranking.around(board text, item text, period text DEFAULT NULL,
                               n bigint DEFAULT 5, at timestamptz DEFAULT NULL,
                               segment text DEFAULT NULL)
    RETURNS SETOF ranking.ranked
    AS 'MODULE_PATHNAME', 'ranking_around' LANGUAGE c STABLE PARALLEL RESTRICTED ROWS 11 COST 1000;
COMMENT ON FUNCTION ranking.around(text, text, text, bigint, timestamptz, text) IS
    'an item, with the n items above it and the n below';

CREATE FUNCTION ranking.size(board text, period text DEFAULT NULL, at timestamptz DEFAULT NULL,
                             segment text DEFAULT NULL)
    RETURNS bigint
    AS 'MODULE_PATHNAME', 'ranking_size' LANGUAGE c STABLE PARALLEL RESTRICTED COST 1000;
COMMENT ON FUNCTION ranking.size IS 'how many items are ranked in a window';

CREATE FUNCTION ranking.percentile_of(board text, item text, period text DEFAULT NULL,
                                      at timestamptz DEFAULT NULL, segment text DEFAULT NULL)
    RETURNS float8
    AS 'MODULE_PATHNAME', 'ranking_percentile_of' LANGUAGE c STABLE PARALLEL RESTRICTED COST 1000;
COMMENT ON FUNCTION ranking.percentile_of(text, text, text, timestamptz, text) IS
    'the percentage of ranked items that score no higher than this one';

CREATE FUNCTION ranking.chart(board text, period text DEFAULT NULL, n bigint DEFAULT 20,
                              skip bigint DEFAULT 0, at timestamptz DEFAULT NULL,
                              segment text DEFAULT NULL)
    RETURNS SETOF ranking.charted
    AS 'MODULE_PATHNAME', 'ranking_chart' LANGUAGE c STABLE PARALLEL RESTRICTED ROWS 20 COST 1000;
COMMENT ON FUNCTION ranking.chart IS 'top, with names and the change since the window before';

CREATE FUNCTION ranking.movers(board text, period text DEFAULT NULL, n bigint DEFAULT 20,
                               among bigint DEFAULT 1000, at timestamptz DEFAULT NULL,
                               segment text DEFAULT NULL)
    RETURNS SETOF ranking.charted
    AS 'MODULE_PATHNAME', 'ranking_movers' LANGUAGE c STABLE PARALLEL RESTRICTED ROWS 20 COST 1000;
COMMENT ON FUNCTION ranking.movers IS 'the n largest climbs among a window''s best items';

CREATE FUNCTION ranking.rank_history(board text, items text[], period text DEFAULT NULL,
                                     since date DEFAULT NULL, until date DEFAULT NULL,
                                     segment text DEFAULT NULL)
    RETURNS TABLE (window_start timestamptz, item text, rank bigint, score float8)
    AS 'MODULE_PATHNAME', 'ranking_rank_history'
    LANGUAGE c STABLE PARALLEL RESTRICTED ROWS 150 COST 10000;
COMMENT ON FUNCTION ranking.rank_history IS
    'the ranks and scores of some items in each window from one date to another';

CREATE FUNCTION ranking.segment_ranks(board text, items text[], period text DEFAULT NULL,
                                      at timestamptz DEFAULT NULL)
    RETURNS TABLE (item text, segment text, rank bigint, score float8)
    AS 'MODULE_PATHNAME', 'ranking_segment_ranks'
    LANGUAGE c STABLE PARALLEL RESTRICTED ROWS 60 COST 1000;
COMMENT ON FUNCTION ranking.segment_ranks IS
    'the rank of each item in each of its segments, in one round trip';

-- Takes the locks that reading ranking.items needs, unless that would mean waiting.
CREATE FUNCTION ranking._try_lock_items() RETURNS boolean
    AS 'MODULE_PATHNAME', 'ranking_try_lock_items' LANGUAGE c STABLE PARALLEL RESTRICTED;

-- Runs with its caller's rights, so it shows no more than a join would.
CREATE FUNCTION ranking.describe_item(board text, item text,
                                      OUT name text, OUT segments text[], OUT hidden boolean)
LANGUAGE plpgsql STABLE PARALLEL RESTRICTED SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    named text := split_part(board, ':', 1); -- without an audience
    items_name text := coalesce((SELECT l.board FROM ranking.lists l
                                 WHERE l.list = named AND l.group_by IS NULL), named);
BEGIN
    IF ranking._try_lock_items() THEN
        SELECT i.name, i.segments, i.hidden INTO name, segments, hidden FROM ranking.items i
        WHERE i.board = items_name AND i.item = describe_item.item;
    END IF;
END
$$;
COMMENT ON FUNCTION ranking.describe_item(text, text) IS
    'an item''s row of ranking.items, or nulls if it has none or the table is locked';
