-- parse gains parameters and columns. Users may have views on it, so it can't be dropped.
ALTER FUNCTION ranking.parse RENAME TO _parse_v1;

ALTER TABLE ranking._source_tally ADD skipped_lines bigint NOT NULL DEFAULT 0;
