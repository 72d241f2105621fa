SELECT json_build_object(
    'boards', (
        SELECT json_agg(s ORDER BY board)
        FROM (SELECT board, lag, counted, duplicates, ignored, rejected + retried AS rejected,
                     remembered_ids, memory_bytes, gaps,
                     extract(epoch FROM committed_at) AS committed_at,
                     (SELECT json_agg(json_build_object('name', name, 'value', (name = state)::int))
                      FROM unnest('{running,paused,degraded,error}'::text[]) name) AS states
              FROM ranking.status) s),
    'ignored_types', (
        SELECT json_agg(i)
        FROM (SELECT board, type, sum(events) AS events FROM ranking.ignored
              GROUP BY board, type) i))
