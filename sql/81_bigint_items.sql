
-- Drivers send a product's id as a bigint, so each reader that takes one item has a second form.

CREATE FUNCTION ranking.rank_of(board text, item bigint, period text DEFAULT NULL,
                                at timestamptz DEFAULT NULL, segment text DEFAULT NULL)
    RETURNS ranking.ranked
    AS 'MODULE_PATHNAME', 'ranking_rank_of_bigint' LANGUAGE c STABLE PARALLEL RESTRICTED COST 1000;

CREATE FUNCTION ranking.percentile_of(board text, item bigint, period text DEFAULT NULL,
                                      at timestamptz DEFAULT NULL, segment text DEFAULT NULL)
    RETURNS float8
    AS 'MODULE_PATHNAME', 'ranking_percentile_of_bigint'
    LANGUAGE c STABLE PARALLEL RESTRICTED COST 1000;

CREATE FUNCTION ranking.around(board text, item bigint, period text DEFAULT NULL,
                               n bigint DEFAULT 5, at timestamptz DEFAULT NULL,
                               segment text DEFAULT NULL)
    RETURNS SETOF ranking.ranked
    AS 'MODULE_PATHNAME', 'ranking_around_bigint'
    LANGUAGE c STABLE PARALLEL RESTRICTED ROWS 11 COST 1000;

CREATE FUNCTION ranking.explain_score(board text, item bigint, period text DEFAULT NULL,
                                      at timestamptz DEFAULT NULL)
RETURNS TABLE (signal text, lines bigint, total numeric, weight numeric, points numeric)
LANGUAGE sql STABLE ROWS 6 SET search_path = pg_catalog, pg_temp AS $$
    SELECT * FROM ranking.explain_score(board, item::text, period, at)
$$;

CREATE FUNCTION ranking.baseline_rank_of(board text, item bigint, period text DEFAULT NULL,
                                         at timestamptz DEFAULT NULL, segment text DEFAULT NULL)
RETURNS ranking.ranked LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT ranking.baseline_rank_of(board, item::text, period, at, segment)
$$;

CREATE FUNCTION ranking.describe_item(board text, item bigint,
                                      OUT name text, OUT segments text[], OUT hidden boolean)
LANGUAGE sql STABLE PARALLEL RESTRICTED SET search_path = pg_catalog, pg_temp AS $$
    SELECT * FROM ranking.describe_item(board, item::text)
$$;

COMMENT ON FUNCTION ranking.rank_of(text, bigint, text, timestamptz, text) IS
    'rank_of, for an item that is a number';
COMMENT ON FUNCTION ranking.percentile_of(text, bigint, text, timestamptz, text) IS
    'percentile_of, for an item that is a number';
COMMENT ON FUNCTION ranking.around(text, bigint, text, bigint, timestamptz, text) IS
    'around, for an item that is a number';
COMMENT ON FUNCTION ranking.explain_score(text, bigint, text, timestamptz) IS
    'explain_score, for an item that is a number';
COMMENT ON FUNCTION ranking.baseline_rank_of(text, bigint, text, timestamptz, text) IS
    'baseline_rank_of, for an item that is a number';
COMMENT ON FUNCTION ranking.describe_item(text, bigint) IS
    'describe_item, for an item that is a number';
