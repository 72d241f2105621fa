WITH given AS (
    SELECT $1::text AS address, NULL::text AS typed_audience, $2::text AS typed_day,
           $3::text AS typed_hour, coalesce($4::integer, 0) AS skip
), {{>asked.sql}}, chosen AS MATERIALIZED (
    SELECT asked.*, hour, day,
           coalesce(hour + '1 hour', (day + 1)::timestamptz) AS ends_at
    FROM asked, date_trunc('hour', typed_hour::timestamptz) hour,
         LATERAL (SELECT coalesce(hour::date, typed_day::date,
                                  (SELECT max(day) FROM ranking.daily_top WHERE board = asked.ranking),
                                  now::date)) d (day)
), places AS (
    SELECT place, rank, d.item, score FROM ranking.daily_top d
    WHERE board = (SELECT ranking FROM chosen) AND day = (SELECT day FROM chosen WHERE hour IS NULL)
    UNION ALL
    SELECT place, rank, h.item, score FROM ranking.hourly_top h
    WHERE board = (SELECT ranking FROM chosen) AND window_start = (SELECT hour FROM chosen)
), listed AS (
    SELECT places.*, name, hidden, rank <= 3 AS podium, score < 0 AS negative,
           coalesce(round(100 * abs(score) / nullif((SELECT max(abs(score)) FROM places), 0)), 0)
               AS bar
    FROM chosen, places, ranking.describe_item(ranking, places.item)
    WHERE place BETWEEN skip + 1 AND skip + 50
), hours AS (
    -- An hour that the clocks showed twice is told apart by its zone's abbreviation.
    SELECT window_start AS start, window_start = hour AS chosen,
           to_char(window_start, CASE WHEN window_start::time IN ((window_start - '1 hour'::interval)::time,
                                                                  (window_start + '1 hour')::time)
                                      THEN 'HH24:MI TZ' ELSE 'HH24:MI' END) AS label
    FROM chosen JOIN ranking.hourly_top h ON h.board = ranking
    WHERE place = 1 AND window_start >= day::timestamptz AND window_start < (day + 1)::timestamptz
), linked AS (
    -- This is the period that history holds, for the links to items. They name a time only if the
    -- board still has its totals.
    SELECT CASE WHEN hour IS NULL THEN daily_period ELSE hourly_period END AS period,
           CASE WHEN ends_at > now - CASE WHEN hour IS NULL THEN retention ELSE hourly_retention END
                THEN ends_at - interval '1 second' END AS at
    FROM chosen JOIN ranking.boards USING (board)
)
SELECT to_jsonb(frame) || to_jsonb(linked) || to_jsonb(page)
FROM frame, linked,
     (SELECT 'History of ' || ranking AS title, true AS on_history, day, hour,
             to_char(day, 'FMDay, FMDD FMMonth YYYY') AS day_name,
             coalesce((SELECT label FROM hours WHERE hours.chosen), to_char(hour, 'HH24:MI')) AS hour_name,
             day - 1 AS day_before, CASE WHEN day < now::date THEN day + 1 END AS day_after,
             ends_at > now AS unfinished, EXISTS (SELECT FROM listed) AS has_rows,
             (SELECT json_agg(hours ORDER BY start) FROM hours) AS hours,
             (SELECT json_agg(listed ORDER BY place) FROM listed) AS rows,
             (SELECT greatest(skip - 50, 0) FROM listed WHERE skip > 0 LIMIT 1) AS skip_back,
             (SELECT skip + 50 FROM places WHERE place = skip + 51) AS skip_on,
             (SELECT (max(place) - 1) / 50 * 50 FROM places HAVING max(place) <= skip) AS skip_last
      FROM chosen) page
