SELECT json_build_object('title', 'Boards', 'boards', json_agg(b ORDER BY counter, is_list, board))
FROM (SELECT r.name AS board, r.board AS counter, kind = 'list' AS is_list, timezone, state, counted,
             (SELECT json_agg(t ORDER BY ordinality)
              FROM (SELECT ordinality, rank, item, score,
                           (SELECT name FROM ranking.describe_item(r.name, top.item))
                    FROM ranking.top(r.name, main_period, 5) WITH ORDINALITY top) t) AS leaders,
             main_period AS period
      FROM ranking.rankings r JOIN ranking.status USING (board)) b
