
-- Live commits that are not yet in the other tables, a row each. common/storage/batch.c gives the
-- format. The worker applies and deletes them every two seconds.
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
