
COMMENT ON COLUMN ranking.live.board IS
    'the name of a board or a list, with an audience if the query names one';
COMMENT ON COLUMN ranking.live.period IS 'a period, such as day or 7d';

DROP FUNCTION ranking._carried_points, ranking._needed_from, ranking._standings;
