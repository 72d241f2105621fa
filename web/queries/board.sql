WITH given AS (
    SELECT $1::text AS address, $2::text AS typed_audience, $4::text AS segment,
           coalesce($5::integer, 20) AS n, coalesce($6::integer, 0) AS skip
), {{>asked.sql}}, chosen AS (
    SELECT asked.*, period, ranking.size(read, period, segment => segment)
    FROM asked, coalesce(nullif(btrim($7), ''), $3, default_period) period
), scale AS (
    -- The first and last scores set the bars' scale, so that it is the same on every page.
    SELECT max(abs(score)) AS widest
    FROM chosen, unnest(ARRAY[0, greatest(size - 1, 0)]) end_place,
         ranking.top(read, period, 1, end_place, segment => segment)
), listed AS (
    SELECT chart.*, abs(change) AS steps, change > 0 AS climbed, change < 0 AS fell,
           change = 0 AS held, rank <= 3 AS podium, score < 0 AS negative,
           least(coalesce(round(100 * abs(score) / nullif(widest, 0)), 0), 100) AS bar
    FROM chosen, scale, ranking.chart(read, period, n, skip, segment => segment) WITH ORDINALITY chart
)
SELECT to_jsonb(frame) || to_jsonb(page)
FROM frame,
     (SELECT ranking AS title, true AS on_live, period, segment, n, size,
             (SELECT json_agg(listed ORDER BY ordinality) FROM listed) AS rows,
             CASE WHEN skip > 0 AND skip < size THEN greatest(skip - n, 0) END AS skip_back,
             CASE WHEN n > 0 AND skip + n < size THEN skip + n END AS skip_on,
             CASE WHEN skip >= size AND size > 0 THEN (size - 1) / greatest(n, 1) * n END AS skip_last,
             {{>period_choices.sql}},
             (SELECT string_agg(attribute || '=…', ',' ORDER BY attribute)
              FROM ranking.attributes a WHERE a.board = chosen.board) AS attributes,
             (SELECT json_agg(json_build_object('value', value, 'chosen', value = segment)
                              ORDER BY value)
              FROM (SELECT s.segment FROM ranking.segments s
                    WHERE s.board = CASE WHEN group_by IS NULL THEN chosen.board ELSE list END
                    UNION SELECT segment WHERE segment IS NOT NULL) s (value)) AS segments,
             (SELECT json_agg(json_build_object('value', value, 'chosen', value = n) ORDER BY value)
              FROM (VALUES (10), (20), (50), (100) UNION SELECT n) s (value)) AS lengths
      FROM chosen) page
