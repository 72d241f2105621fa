SELECT to_json(page)
FROM (SELECT 'Health of ' || board AS title, true AS on_health, $1::text AS board, timezone, state, lag,
             counted, duplicates, ignored, rejected, last_error, redis, gaps, remembered_ids,
             counted + duplicates + ignored + rejected AS events, extract(epoch FROM now()) AS now,
             pg_size_pretty(memory_bytes) AS memory,
             to_char(committed_at AT TIME ZONE timezone, 'YYYY-MM-DD HH24:MI:SS') AS committed_at,
             to_char(id_horizon AT TIME ZONE timezone, 'YYYY-MM-DD HH24:MI:SS') AS id_horizon,
             (SELECT json_agg(r)
              FROM (SELECT reason, count(*), to_char(max(rejected_at) AT TIME ZONE timezone,
                                                     'Mon FMDD, HH24:MI:SS') AS latest
                    FROM (SELECT reason, rejected_at FROM ranking.rejected WHERE board = asked.board
                          ORDER BY rejected_at DESC LIMIT 1000) recent
                    GROUP BY reason ORDER BY count DESC, reason LIMIT 10) r) AS reasons,
             (SELECT json_agg(i)
              FROM (SELECT type, reason, sum(events) AS count FROM ranking.ignored
                    WHERE board = asked.board GROUP BY type, reason ORDER BY count DESC, type LIMIT 10) i) AS ignored_types
      FROM ranking.rankings asked JOIN ranking.status USING (board)
      WHERE name = split_part($1, ':', 1)) page
