WITH asked AS (
    SELECT $1::text AS board, name AS plain_name, kind, board AS counter, timezone, periods,
           coalesce($2, main_period) AS period, $3::text AS segment,
           coalesce($4, 20) AS n, coalesce($5, 0) AS skip
    FROM ranking.rankings WHERE name = split_part($1, ':', 1)
), listed AS (
    SELECT chart.*, abs(change) AS steps, change > 0 AS climbed, change < 0 AS fell,
           change = 0 AS held, rank <= 3 AS podium, score < 0 AS negative,
           coalesce(round(100 * abs(score) / nullif(max(abs(score)) OVER (), 0)), 0) AS bar
    FROM asked, ranking.chart(board, period, n, skip, segment => segment) WITH ORDINALITY chart
)
SELECT to_json(page)
FROM (SELECT board AS title, true AS on_live, board, timezone, period, segment, n, size,
             (SELECT state FROM ranking.status s WHERE s.board = counter),
             (SELECT json_agg(json_build_object('name', r.name, 'chosen', r.name = plain_name)
                              ORDER BY r.kind, r.name)
              FROM ranking.rankings r WHERE r.board = counter) AS rankings,
             EXISTS (SELECT FROM ranking.lists l WHERE l.board = counter) AS has_lists,
             (SELECT json_agg(listed ORDER BY ordinality) FROM listed) AS rows,
             CASE WHEN skip > 0 THEN greatest(skip - n, 0) END AS skip_back,
             CASE WHEN n > 0 AND skip + n < size THEN skip + n END AS skip_on,
             (SELECT json_agg(json_build_object('value', value, 'chosen', value = period) ORDER BY place)
              FROM (SELECT value, min(place)
                    FROM unnest(ARRAY(SELECT * FROM ranking.periods WHERE kind = 'board') || periods
                                || period) WITH ORDINALITY offered (value, place)
                    GROUP BY value) menu (value, place)) AS periods,
             (SELECT json_agg(json_build_object('value', value, 'chosen', value = segment)
                              ORDER BY value)
              FROM (SELECT s.segment FROM ranking.segments s WHERE s.board = plain_name
                    UNION SELECT segment WHERE segment IS NOT NULL) s (value)) AS segments,
             (SELECT json_agg(json_build_object('value', value, 'chosen', value = n) ORDER BY value)
              FROM (VALUES (10), (20), (50), (100) UNION SELECT n) s (value)) AS lengths
      FROM asked, ranking.size(board, period, segment => segment) size) page
