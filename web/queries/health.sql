WITH given AS (
    SELECT $1::text AS address, NULL::text AS typed_audience
), {{>asked.sql}}, reasons AS (
    -- Reasons that differ only in a time or a position are one reason, shown as it last read.
    SELECT (array_agg(reason ORDER BY rejected_at DESC))[1] AS reason, count(*),
           to_char(max(rejected_at), 'Mon FMDD, HH24:MI:SS') AS latest,
           row_number() OVER (ORDER BY count(*) DESC, min(reason)) AS place
    FROM (SELECT reason, rejected_at FROM ranking.rejected WHERE board = (SELECT board FROM asked)
          ORDER BY rejected_at DESC LIMIT 1000) recent
    GROUP BY regexp_replace(reason, '\m\d[-+:.\dTZ ]*', '', 'g')
), types AS (
    SELECT type, reason, sum(events) AS count,
           row_number() OVER (ORDER BY sum(events) DESC, type) AS place
    FROM ranking.ignored WHERE board = (SELECT board FROM asked) GROUP BY type, reason
)
SELECT to_jsonb(frame) || to_jsonb(page)
FROM frame,
     LATERAL (
         SELECT 'Health of ' || board AS title, true AS on_health, lag, counted, duplicates,
                ignored, rejected, redis, gaps, remembered_ids,
                counted + duplicates + ignored + rejected AS events, extract(epoch FROM now()) AS now,
                pg_size_pretty(memory_bytes) AS memory,
                to_char(committed_at, 'YYYY-MM-DD HH24:MI:SS') AS committed_at,
                to_char(id_horizon, 'YYYY-MM-DD HH24:MI:SS') AS id_horizon,
                (SELECT json_agg(json_build_object('topic', coalesce(topic, relation), 'warning', warning))
                 FROM ranking.sources WHERE board = frame.board AND warning IS NOT NULL) AS warnings,
                (SELECT json_agg(r ORDER BY place) FROM reasons r WHERE place <= 10) AS reasons,
                (SELECT sum(count) FROM reasons WHERE place > 10) AS other_reasons,
                (SELECT json_agg(t ORDER BY place) FROM types t WHERE place <= 10) AS ignored_types,
                (SELECT sum(count) FROM types WHERE place > 10) AS other_types,
                rejected > 0 AS has_rejected,
                (SELECT CASE WHEN ignored > coalesce(sum(count), 0)
                             THEN ignored - coalesce(sum(count), 0) END FROM types) AS unlisted
         FROM ranking.status WHERE board = frame.board) page
