
COMMENT ON COLUMN ranking.live.period IS 'one of ranking.periods';

DROP FUNCTION ranking._carried_points, ranking._needed_from;
