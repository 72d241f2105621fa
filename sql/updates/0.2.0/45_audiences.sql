
ALTER TABLE ranking._board ADD audiences text[] NOT NULL DEFAULT '{}';
