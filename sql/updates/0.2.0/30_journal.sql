
CREATE TABLE ranking._journal (
    board_id integer NOT NULL,
    sequence bigint NOT NULL,
    batch bytea NOT NULL,
    PRIMARY KEY (board_id, sequence)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000,
        autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false,
        toast.autovacuum_vacuum_scale_factor = 0, toast.autovacuum_vacuum_threshold = 10000,
        toast.autovacuum_vacuum_cost_delay = 0, toast.vacuum_truncate = false);
ALTER TABLE ranking._journal ALTER batch SET STORAGE EXTERNAL, ALTER batch SET STATISTICS 0;
ALTER TABLE ranking._chunk ALTER entries SET STATISTICS 0;
ALTER TABLE ranking._event_ids ALTER fingerprints SET STATISTICS 0;
