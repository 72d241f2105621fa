
-- Drivers send a product's id as a bigint, so each reader that takes one item has a second form.
-- These have no SET clause, which lets the planner put the call itself in their place.

CREATE FUNCTION ranking.rank_of(board text, item bigint, period text DEFAULT NULL,
                                at timestamptz DEFAULT NULL, segment text DEFAULT NULL)
RETURNS ranking.ranked LANGUAGE sql STABLE PARALLEL RESTRICTED AS $$
    SELECT ranking.rank_of(board, item::pg_catalog.text, period, at, segment)
$$;

CREATE FUNCTION ranking.percentile_of(board text, item bigint, period text DEFAULT NULL,
                                      at timestamptz DEFAULT NULL, segment text DEFAULT NULL)
RETURNS float8 LANGUAGE sql STABLE PARALLEL RESTRICTED AS $$
    SELECT ranking.percentile_of(board, item::pg_catalog.text, period, at, segment)
$$;

CREATE FUNCTION ranking.around(board text, item bigint, period text DEFAULT NULL,
                               n bigint DEFAULT 5, at timestamptz DEFAULT NULL,
                               segment text DEFAULT NULL)
RETURNS SETOF ranking.ranked LANGUAGE sql STABLE PARALLEL RESTRICTED AS $$
    SELECT * FROM ranking.around(board, item::pg_catalog.text, period, n, at, segment)
$$;

CREATE FUNCTION ranking.explain_score(board text, item bigint, period text DEFAULT NULL,
                                      at timestamptz DEFAULT NULL)
RETURNS TABLE (signal text, lines bigint, total numeric, weight numeric, points numeric)
LANGUAGE sql STABLE AS $$
    SELECT * FROM ranking.explain_score(board, item::pg_catalog.text, period, at)
$$;

CREATE FUNCTION ranking.baseline_rank_of(board text, item bigint, period text DEFAULT NULL,
                                         at timestamptz DEFAULT NULL, segment text DEFAULT NULL)
RETURNS ranking.ranked LANGUAGE sql STABLE AS $$
    SELECT ranking.baseline_rank_of(board, item::pg_catalog.text, period, at, segment)
$$;

CREATE FUNCTION ranking.describe_item(board text, item bigint,
                                      OUT name text, OUT segments text[], OUT hidden boolean)
LANGUAGE sql STABLE PARALLEL RESTRICTED AS $$
    SELECT * FROM ranking.describe_item(board, item::pg_catalog.text)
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
