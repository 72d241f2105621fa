WITH asked AS (
    SELECT $1::text AS board, kind, timezone, periods, hourly_period, daily_period, history_top,
           history_percent, $2::text AS item, coalesce($3, main_period) AS period,
           $4::text AS segment, (now() AT TIME ZONE timezone)::date AS today
    FROM ranking.rankings WHERE name = split_part($1, ':', 1)
), neighbours AS (
    SELECT near.*, (SELECT name FROM ranking.describe_item($1, near.item)),
           near.item = asked.item AS own, rank <= 3 AS podium, score < 0 AS negative,
           coalesce(round(100 * abs(score) / nullif(max(abs(score)) OVER (), 0)), 0) AS bar
    FROM asked, ranking.around(board, item, period, 3, segment => segment) WITH ORDINALITY near
    WHERE rank IS NOT NULL
), parts AS (
    SELECT part.*, points < 0 AS negative,
           coalesce(round(100 * abs(points) / nullif(max(abs(points)) OVER (), 0)), 0) AS bar
    FROM asked, ranking.explain_score(board, item, period) WITH ORDINALITY part
), steps AS (
    -- Past ranks come from history, since to work them out would read each window whole.
    SELECT 'hour' AS unit, ago, 48 AS span, to_char(start AT TIME ZONE timezone, 'Dy HH24:MI') AS label,
           CASE ago WHEN 0 THEN (SELECT rank FROM ranking.rank_of(board, item, hourly_period))
           ELSE (SELECT rank FROM ranking.hourly_top h
                 WHERE (h.board, h.window_start, h.item) = ($1, start, $2)) END AS rank
    FROM asked, generate_series(0, 48) ago,
         date_trunc('hour', now() - ago * interval '1 hour', timezone) start
    WHERE hourly_period IS NOT NULL
    UNION ALL
    SELECT 'day', ago, 14, to_char(today - ago, 'Mon FMDD'),
           CASE ago WHEN 0 THEN (SELECT rank FROM ranking.rank_of(board, item, daily_period))
           ELSE (SELECT rank FROM ranking.daily_top d
                 WHERE (d.board, d.day, d.item) = ($1, today - ago, $2)) END
    FROM asked, generate_series(0, 14) ago WHERE daily_period IS NOT NULL
), points AS (
    -- In percent of the plot. The scale is logarithmic: from 2 to 1 matters more than 92 to 91.
    SELECT *, round(100 - 100.0 * ago / span, 2) AS x, round(100 * ln(rank) / ln(worst)) AS y
    FROM (SELECT *, 10 ^ ceil(log(greatest(max(rank) OVER (PARTITION BY unit), 10))) AS worst
          FROM steps) scaled
), charts AS (
    SELECT unit, span, min(rank) AS best,
           json_agg(p ORDER BY ago DESC) FILTER (WHERE rank IS NOT NULL) AS points,
           json_agg(json_build_object('x', x, 'label', label))
               FILTER (WHERE ago % (span / 2) = 0) AS ticks,
           (SELECT json_agg(json_build_object('rank', 10 ^ power, 'y', 100 * power / log(worst)))
            FROM generate_series(0, log(worst)::int) power) AS levels
    FROM (SELECT *, lag(x) OVER next AS next_x, lag(y) OVER next AS next_y
          FROM points WINDOW next AS (PARTITION BY unit ORDER BY ago)) p
    GROUP BY unit, span, worst
)
SELECT to_json(page)
FROM (SELECT coalesce(nullif(name, ''), item) AS title, board, timezone, item, period, segment,
             name, segments, hidden, ranked.rank, ranked.score, history_top, history_percent,
             ranking.size(board, period, segment => segment),
             floor(ranking.percentile_of(board, item, period, segment => segment) * 10) / 10
                 AS percentile,
             (SELECT json_agg(json_build_object('value', value, 'chosen', value = period) ORDER BY place)
              FROM (SELECT value, min(place)
                    FROM unnest(ARRAY(SELECT * FROM ranking.periods WHERE kind = 'board') || periods
                                || period) WITH ORDINALITY offered (value, place)
                    GROUP BY value) menu (value, place)) AS periods,
             (SELECT json_agg(neighbours ORDER BY ordinality) FROM neighbours) AS rows,
             (SELECT json_agg(parts ORDER BY ordinality) FROM parts) AS parts,
             (SELECT json_agg(charts ORDER BY unit DESC) FROM charts) AS charts
      FROM asked, ranking.describe_item(board, item),
           LATERAL (SELECT rank, score
                    FROM ranking.rank_of(board, item, period, segment => segment)) ranked) page
