
ALTER TABLE ranking._board ADD rejected_retention interval NOT NULL DEFAULT '30 days';
ALTER TABLE ranking._progress ADD retried bigint NOT NULL DEFAULT 0;

-- Each gains a parameter.
DROP FUNCTION ranking.create_board, ranking.alter_board;
