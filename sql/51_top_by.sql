
-- Takes a row of ranking._list that has been checked and filled in, as jsonb.
CREATE FUNCTION ranking._top_by(board text, settings jsonb, period text, n bigint, skip bigint,
                                since date, until date, at timestamptz, segment text)
    RETURNS SETOF ranking.ranked
    AS 'MODULE_PATHNAME', 'ranking_top_by' LANGUAGE c STABLE PARALLEL RESTRICTED ROWS 20;

-- Returns the settings that top_by starts from: those of the list with that name, or none for a
-- board. If another kind of formula is given, the list's own is left out.
CREATE FUNCTION ranking._settings_to_vary(board text, given jsonb) RETURNS jsonb
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT to_jsonb(l) - '{periods,audiences}'::text[]
           - CASE WHEN given ?| '{half_life,rising,per}'
                  THEN '{half_life,rising,per,carry,carry_top}'::text[] ELSE '{}' END
           - CASE WHEN given ? 'half_life' THEN 'prior' ELSE '' END
           -- The rows of ranking.items under the list's name describe only its own groups.
           - CASE WHEN given ->> 'group_by' IS DISTINCT FROM l.group_by AND given ? 'group_by'
                  THEN '{id,name}'::text[] ELSE '{}' END
    FROM ranking._list l WHERE l.name = split_part(board, ':', 1)
$$;

CREATE FUNCTION ranking.top_by(
    board text, period text DEFAULT NULL, n bigint DEFAULT 20, skip bigint DEFAULT 0,
    at timestamptz DEFAULT NULL, segment text DEFAULT NULL, since date DEFAULT NULL,
    until date DEFAULT NULL, weights jsonb DEFAULT NULL, carry float8 DEFAULT NULL,
    carry_top integer DEFAULT NULL, half_life interval DEFAULT NULL, rising integer DEFAULT NULL,
    per jsonb DEFAULT NULL, prior float8 DEFAULT NULL, minimum float8 DEFAULT NULL,
    audience text DEFAULT NULL, group_by text DEFAULT NULL)
RETURNS SETOF ranking.ranked LANGUAGE plpgsql STABLE ROWS 20 COST 10000
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    b ranking._board := (SELECT owner FROM ranking._board owner
                         WHERE id = (SELECT ranking._ranking_board_id(board)));
    given jsonb := (
        SELECT coalesce(jsonb_object_agg(key, value), '{}')
        FROM jsonb_each(jsonb_build_object(
            'weights', weights, 'carry', carry::numeric, 'carry_top', carry_top,
            'half_life', half_life, 'rising', rising, 'per', per, 'prior', prior::numeric,
            'minimum', minimum::numeric, 'audience', audience, 'group_by', group_by))
        WHERE value <> 'null');
    l record := jsonb_populate_record(
        NULL::ranking._list, coalesce(ranking._settings_to_vary(board, given), '{}') || given);
    items_name text := l.name;
    first_day date := since;
    last_day date := until;
BEGIN
    PERFORM ranking._require(since IS NOT NULL OR until IS NULL, 'until needs since',
                             'Give the first date as since.');
    PERFORM ranking._require(since IS NULL OR period IS NULL AND at IS NULL,
        format('since and %s exclude each other',
               CASE WHEN period IS NULL THEN 'at' ELSE 'period' END),
        'Give either a range of dates, or a period and a time in it.');
    l.name := NULL;
    IF since IS NULL THEN
        period := coalesce(period, ranking._default_period(board));
        l.periods := ARRAY[period];
        SELECT timezone(b.timezone, start), timezone(b.timezone, finish - interval '1 second')
        INTO first_day, last_day
        FROM ranking._stored_range(b.name, period, ranking._readable_at(b.name, period, at));
        first_day := first_day - (last_day - first_day + 1) * least(greatest(l.rising, 0), 60);
    END IF;
    l := ranking._list_settings(b, ranking._check_list(b, l, first_day, coalesce(last_day, 'infinity')));
    l.name := items_name;
    RETURN QUERY
    SELECT * FROM ranking._top_by(board, to_jsonb(l), period, n, skip, since, until, at, segment);
END
$$;
COMMENT ON FUNCTION ranking.top_by IS
    'The rows of top for a list that is not stored, over a period or a range of dates.';
