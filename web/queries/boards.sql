WITH shown AS (
    SELECT board, name AS ranking, main_period AS period FROM ranking.rankings
), cards AS (
    SELECT shown.*,
           (SELECT json_agg(t ORDER BY ordinality)
            FROM (SELECT ordinality, rank, item, score,
                         (SELECT name FROM ranking.describe_item(shown.ranking, top.item))
                  FROM ranking.top(shown.ranking, period, 5) WITH ORDINALITY top) t) AS leaders
    FROM shown
)
SELECT json_build_object('title', 'Boards', 'boards', json_agg(b ORDER BY board))
FROM (SELECT board, timezone, state, counted,
             (SELECT json_agg(cards ORDER BY ranking <> board, ranking) FROM cards
              WHERE cards.board = boards.board) AS cards
      FROM ranking.boards JOIN ranking.status USING (board)) b
