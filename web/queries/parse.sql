WITH given AS (
    SELECT $1::text AS address, NULL::text AS typed_audience, $2::text AS message,
           $3::text AS typed_mapping, $4::text AS key
), {{>asked.sql}}, lines AS (
    SELECT ordinality, outcome, reason,
           CASE outcome WHEN 'counted' THEN 'running' WHEN 'rejected' THEN 'error' END AS colour,
           (SELECT json_agg(json_build_object('field', field.key, 'value', field.value))
            FROM json_each_text(to_json(line)) field
            WHERE field.key NOT IN ('ordinality', 'outcome', 'reason') AND field.value IS NOT NULL
              AND (field.key, field.value) NOT IN (('skipped_lines', '0'), ('attributes', '{}')))
               AS fields
    FROM (SELECT * FROM asked WHERE message IS NOT NULL OFFSET 0) asked,
         ranking.parse(board, message, coalesce(nullif(btrim(typed_mapping, E' \r\n'), ''), '{}')::jsonb,
                       asked.key) WITH ORDINALITY line
)
SELECT to_jsonb(frame) || to_jsonb(page)
FROM frame,
     (SELECT 'Read a message' AS title, true AS on_parse, message, key,
             CASE WHEN message IS NOT NULL THEN typed_mapping
                  ELSE (SELECT jsonb_pretty(mapping) FROM ranking.sources s
                        WHERE s.board = asked.board AND mapping <> '{}' ORDER BY topic LIMIT 1)
             END AS mapping,
             (SELECT json_agg(lines ORDER BY ordinality) FROM lines WHERE ordinality <= 100) AS lines,
             (SELECT nullif(count(*), 0) FROM lines WHERE ordinality > 100) AS more_lines
      FROM asked) page
