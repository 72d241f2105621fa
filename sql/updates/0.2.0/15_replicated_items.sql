
-- 0.1.0 did not check the rows that a subscription streamed into ranking.items, and a bad one would
-- stop its board's worker. The triggers are turned on again when they are replaced.
ALTER TABLE ranking.items DISABLE TRIGGER check_updated, DISABLE TRIGGER log_updated;

UPDATE ranking.items SET hidden = false, segments = '{}'
WHERE length(convert_to(item, 'UTF8')) NOT BETWEEN 1 AND 256;

UPDATE ranking.items i SET segments = valid.segments
FROM (SELECT board, item,
             ARRAY(SELECT segment FROM unnest(segments) segment
                   WHERE length(convert_to(segment, 'UTF8')) BETWEEN 1 AND 256 LIMIT 10000)
      FROM ranking.items) valid (board, item, segments)
WHERE (valid.board, valid.item) = (i.board, i.item) AND valid.segments <> i.segments;
