-- The start of each page's query. It takes a row `given`, whose address is the name of a board or a
-- list, perhaps with an audience, and has no row if there is none such. Readers take `read`. From
-- here on, times are read and written in the board's zone.
asked AS MATERIALIZED (
    SELECT given.*, named.*, r.board, l.list, l.group_by, s.state, s.last_error,
           s.state = 'paused' AS paused, set_config('TimeZone', r.timezone, true) AS timezone,
           now() + current_setting('ranking.clock_offset')::interval AS now,
           named.ranking || coalesce(':' || named.audience, '') AS read,
           r.periods AS live_periods, r.main_period AS default_period, r.hourly_period, r.daily_period
    FROM given,
         LATERAL (SELECT split_part(given.address, ':', 1) AS ranking,
                         coalesce(nullif(btrim(given.typed_audience), ''),
                                  substring(given.address FROM ':(.+)')) AS audience) named
    JOIN ranking.rankings r ON r.name = named.ranking
    LEFT JOIN ranking.lists l ON l.list = named.ranking,
         LATERAL (SELECT state, last_error FROM ranking.status WHERE board = r.board) s
), frame AS (
    -- What the head and the notices of a page show.
    SELECT board, ranking, list, audience, timezone, state, last_error, paused,
           (SELECT json_agg(json_build_object('value', value, 'chosen', value = ranking)
                            ORDER BY value <> board, value)
            FROM (SELECT board UNION SELECT l.list FROM ranking.lists l WHERE l.board = asked.board)
                 names (value)
            HAVING count(*) > 1) AS rankings
    FROM asked
)
