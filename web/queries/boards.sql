SELECT json_build_object('title', 'Boards', 'boards', json_agg(b ORDER BY board))
FROM (SELECT board, timezone, state, counted,
             (SELECT json_agg(t ORDER BY ordinality)
              FROM (SELECT ordinality, rank, item, score,
                           (SELECT name FROM ranking.describe_item(boards.board, top.item))
                    FROM ranking.top(boards.board, period, 5) WITH ORDINALITY top) t) AS leaders,
             period
      FROM ranking.boards
      JOIN ranking.status USING (board),
      -- A live period is the quick one to read.
      coalesce(CASE WHEN 'day' <> ALL (periods) THEN periods[1] END, 'day') period) b
