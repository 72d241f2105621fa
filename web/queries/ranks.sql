WITH given AS (
    SELECT $1::text AS address, $2::text AS item, $3::text AS period, $4::text AS typed_audience
), {{>asked.sql}}, steps AS (
    -- Without a first date, rank_history reads 30 days, or one day of hours.
    SELECT window_start, rank, by_day
    FROM asked JOIN ranking.boards USING (board),
         LATERAL (SELECT period !~ 'hour|[0-9][hm]$') unit (by_day),
         generate_series(0, (period ~ 'hour|[0-9]h$' AND hourly_retention >= '2 days')::integer) back,
         ranking.rank_history(read, ARRAY[item], period, until => now::date - back)
), points AS (
    -- In percent of the plot. The scale is logarithmic: from 2 to 1 matters more than 92 to 91.
    SELECT *, round(100.0 * step / greatest(last_step, 1), 2) AS x,
           round(100 * ln(rank) / ln(worst)) AS y
    FROM (SELECT rank, row_number() OVER (ORDER BY window_start) - 1 AS step,
                 count(*) OVER () - 1 AS last_step,
                 to_char(window_start, CASE WHEN by_day THEN 'Mon FMDD' ELSE 'Dy HH24:MI' END) AS label,
                 10 ^ ceil(log(greatest(max(rank) OVER (), 10))) AS worst
          FROM steps) scaled
)
SELECT to_json(chart)
FROM asked, LATERAL (
    SELECT period, min(rank) AS best,
           json_agg(p ORDER BY step) FILTER (WHERE rank IS NOT NULL) AS points,
           json_agg(json_build_object('x', x, 'label', label))
               FILTER (WHERE step IN (0, last_step / 2, last_step)) AS ticks,
           (SELECT json_agg(json_build_object('rank', 10 ^ power, 'y', 100 * power / log(max_worst)))
            FROM (SELECT max(worst) FROM points) w (max_worst),
                 generate_series(0, log(max_worst)::int) power) AS levels
    FROM (SELECT *, lead(x) OVER next AS next_x, lead(y) OVER next AS next_y
          FROM points WINDOW next AS (ORDER BY step)) p) chart
