WITH given AS (
    SELECT $1::text AS address, $2::text AS item, $3::text AS typed_audience, $5::text AS segment,
           $6::text AS typed_at
), {{>asked.sql}}, candidate AS MATERIALIZED (
    SELECT asked.*, coalesce($4, default_period) AS period, typed_at::timestamptz AS at FROM asked
), neighbours AS (
    SELECT near.*, (SELECT name FROM ranking.describe_item(ranking, near.item)),
           near.item = candidate.item AS own, rank <= 3 AS podium, score < 0 AS negative,
           coalesce(round(100 * abs(score) / nullif(max(abs(score)) OVER (), 0)), 0) AS bar
    FROM candidate, ranking.around(read, item, period, 3, at, segment) WITH ORDINALITY near
    WHERE rank IS NOT NULL
), parts AS (
    SELECT part.*, points < 0 AS negative,
           coalesce(round(100 * abs(points) / nullif(max(abs(points)) OVER (), 0)), 0) AS bar
    FROM candidate, ranking.explain_score(read, item, period, at) WITH ORDINALITY part
), written AS (
    -- These are exact decimals, which have more digits than a double. The last row is their sum.
    SELECT ordinality, signal, total, weight, negative, bar, ordinality IS NULL AS is_sum,
           replace(to_char(points, 'FM999,999,999,999,999,999,999,999,990.009999'), '-', '−') AS points
    FROM (SELECT ordinality, signal, total, weight, negative, bar, points FROM parts
          UNION ALL
          SELECT NULL, 'Score', NULL, NULL, NULL, NULL, sum(points) FROM parts) summed
), elsewhere AS (
    -- The item's present rank on its board and in each list that ranks items.
    SELECT other.*, r.rank
    FROM candidate,
         LATERAL (SELECT r.name, r.main_period
                  FROM ranking.rankings r LEFT JOIN ranking.lists l ON l.list = r.name
                  WHERE r.board = candidate.board AND l.group_by IS NULL) other (ranking, period),
         ranking.rank_of(other.ranking, item, other.period) r
    WHERE candidate.group_by IS NULL
)
SELECT to_jsonb(frame) || to_jsonb(page)
FROM frame,
     (SELECT coalesce(nullif(name, ''), item) AS title, item, period, segment, at,
             to_char(at, CASE WHEN period ~ 'hour|[hm]$' THEN 'FMDD Mon YYYY, HH24:00 TZ'
                              ELSE 'FMDD Mon YYYY' END) AS past,
             name, segments, hidden, ranked.rank, ranked.score, group_by,
             ranked.rank IS NOT NULL OR {{>is_known.sql}} AS known,
             ranking.size(read, period, at, segment),
             floor(ranking.percentile_of(read, item, period, at, segment) * 10) / 10 AS percentile,
             {{>period_choices.sql}},
             (SELECT json_agg(neighbours ORDER BY ordinality) FROM neighbours) AS rows,
             (SELECT json_agg(written ORDER BY ordinality) FROM written) AS parts,
             (SELECT bool_or(signal = 'carry' AND points <> 0) FROM parts) AS carries,
             (SELECT bool_or(signal = 'divisor' AND weight IS NULL) FROM parts) AS divides,
             (SELECT json_build_object('ranks', json_agg(e ORDER BY e.ranking <> board, e.ranking))
              FROM elsewhere e HAVING count(*) > 1) AS elsewhere,
             CASE WHEN list IS NULL THEN '{hour,day}' ELSE ARRAY[default_period] END AS charts
      FROM candidate, ranking.describe_item(ranking, item),
           LATERAL (SELECT rank, score FROM ranking.rank_of(read, item, period, at, segment)) ranked) page
