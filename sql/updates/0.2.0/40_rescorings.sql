
ALTER TABLE ranking._board ADD rescorings bigint NOT NULL DEFAULT 0;
