SELECT coalesce(json_agg(b ORDER BY board), '[]')
FROM (SELECT board, timezone, periods,
             ARRAY(SELECT attribute FROM ranking.attributes a WHERE a.board = boards.board ORDER BY 1)
                 AS attributes,
             (SELECT coalesce(json_agg(json_build_object('list', list, 'periods', l.periods)
                                       ORDER BY list), '[]')
              FROM ranking.lists l WHERE l.board = boards.board) AS lists
      FROM ranking.boards) b
