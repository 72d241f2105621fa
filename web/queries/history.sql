WITH asked AS (
    SELECT $1::text AS board, timezone, $3::timestamptz AS hour, coalesce($4, 0) AS skip,
           coalesce(($3::timestamptz AT TIME ZONE timezone)::date, $2::date,
                    (SELECT max(day) FROM ranking.daily_top WHERE board = $1),
                    (now() AT TIME ZONE timezone)::date) AS day
    FROM ranking.rankings WHERE name = split_part($1, ':', 1)
), places AS (
    SELECT place, rank, d.item, score FROM ranking.daily_top d
    WHERE board = $1 AND day = (SELECT day FROM asked WHERE hour IS NULL)
    UNION ALL
    SELECT place, rank, h.item, score FROM ranking.hourly_top h
    WHERE board = $1 AND window_start = $3
), listed AS (
    SELECT places.*, name, hidden, rank <= 3 AS podium, score < 0 AS negative,
           coalesce(round(100 * abs(score) / nullif(max(abs(score)) OVER (), 0)), 0) AS bar
    FROM places, ranking.describe_item($1, places.item)
    WHERE place BETWEEN coalesce($4, 0) + 1 AND coalesce($4, 0) + 50
), hours AS (
    SELECT window_start AS start, to_char(window_start AT TIME ZONE timezone, 'HH24:MI') AS label,
           window_start = hour AS chosen
    FROM asked JOIN ranking.hourly_top USING (board)
    WHERE place = 1 AND (window_start AT TIME ZONE timezone)::date = day
      AND window_start >= (day - 1)::timestamp AT TIME ZONE timezone
      AND window_start < (day + 1)::timestamp AT TIME ZONE timezone
)
SELECT to_json(page)
FROM (SELECT 'History of ' || board AS title, true AS on_history, board, timezone, day, hour,
             to_char(day, 'FMDay, FMDD FMMonth YYYY') AS day_name,
             to_char(hour AT TIME ZONE timezone, 'HH24:MI') AS hour_name,
             day - 1 AS day_before,
             CASE WHEN day < (now() AT TIME ZONE timezone)::date THEN day + 1 END AS day_after,
             (SELECT json_agg(hours ORDER BY start) FROM hours) AS hours,
             (SELECT json_agg(listed ORDER BY place) FROM listed) AS rows,
             CASE WHEN skip > 0 THEN greatest(skip - 50, 0) END AS skip_back,
             (SELECT skip + 50 FROM places WHERE place = skip + 51) AS skip_on
      FROM asked) page
