WITH given AS (
    SELECT $1::text AS address, $2::text AS typed, $3::text AS typed_audience, $4::text AS period,
           $5::text AS segment
), {{>asked.sql}}, by_id AS (
    -- An id may have been copied with the # that pages put before it, or with a space.
    SELECT item
    FROM (SELECT DISTINCT asked.*, item
          FROM asked, unnest(ARRAY[typed, btrim(typed), ltrim(btrim(typed), '# ')]) item
          WHERE item <> '') candidate
    WHERE {{>is_known.sql}}
), by_name AS (
    SELECT i.item, lower(i.name) = lower(btrim(typed)) AS is_whole
    FROM asked JOIN ranking.items i ON i.board = CASE WHEN group_by IS NULL THEN asked.board ELSE list END
    WHERE NOT EXISTS (SELECT FROM by_id) AND btrim(typed) <> ''
      AND strpos(lower(i.name), lower(btrim(typed))) > 0
    ORDER BY is_whole DESC, i.name LIMIT 51
), matches AS (
    SELECT item FROM by_id
    UNION ALL
    SELECT item FROM by_name WHERE is_whole OR NOT (SELECT bool_or(is_whole) FROM by_name)
), listed AS (
    SELECT r.*, name, hidden, rank <= 3 AS podium, score < 0 AS negative,
           coalesce(round(100 * abs(score) / nullif(max(abs(score)) OVER (), 0)), 0) AS bar
    FROM asked,
         ranking.ranks_of(read, ARRAY(SELECT item FROM matches LIMIT 50),
                          coalesce(period, default_period), segment => segment) r,
         ranking.describe_item(ranking, r.item)
)
SELECT to_jsonb(frame) || to_jsonb(page)
FROM frame,
     (SELECT 'Search' AS title, typed, period, segment,
             (SELECT json_agg(listed ORDER BY rank, name) FROM listed) AS rows,
             (SELECT json_build_object('item', min(item)) FROM matches HAVING count(*) = 1) AS "only",
             (SELECT count(*) > 50 FROM matches) AS has_more
      FROM asked) page
