
ALTER TABLE ranking._source_tally ADD rejected_share double precision NOT NULL DEFAULT 0;
