
ALTER TABLE ranking._source DROP CONSTRAINT _source_board_id_fkey;
ALTER TABLE ranking._progress DROP CONSTRAINT _progress_board_id_fkey;
ALTER TABLE ranking._claim DROP CONSTRAINT _claim_board_id_fkey;
ALTER TABLE ranking._window DROP CONSTRAINT _window_board_id_fkey;
ALTER TABLE ranking._event_ids DROP CONSTRAINT _event_ids_board_id_fkey;
ALTER TABLE ranking._item_change DROP CONSTRAINT _item_change_board_id_fkey;
ALTER TABLE ranking._segment DROP CONSTRAINT _segment_board_id_fkey;
ALTER TABLE ranking._inbox DROP CONSTRAINT _inbox_board_id_fkey;
ALTER TABLE ranking._rejected DROP CONSTRAINT _rejected_board_id_fkey;
ALTER TABLE ranking._ignored DROP CONSTRAINT _ignored_board_id_fkey;
ALTER TABLE ranking.items SET (vacuum_truncate = false);

CREATE TABLE ranking._pending_step (
    board_id integer NOT NULL,
    number integer NOT NULL,
    action text NOT NULL,
    arguments jsonb NOT NULL,
    PRIMARY KEY (board_id, number)
);

CREATE TABLE ranking._item_copy (
    board text NOT NULL,
    item text NOT NULL,
    segments text[],
    hidden boolean NOT NULL,
    PRIMARY KEY (board, item)
);

CREATE TYPE ranking._partition_log AS (
    partition integer,
    low bigint,
    high bigint,
    at_time bigint,
    may_compact boolean,
    replaced boolean,
    next_offset bigint,
    stopped boolean,
    counted_until bigint,
    topic_id text
);

INSERT INTO ranking._item_copy
SELECT board, item, segments, hidden FROM ranking.items WHERE hidden OR segments <> '{}';

DROP FUNCTION ranking._check_revaluation, ranking._reconcile_totals, ranking._survey,
    ranking._examine, ranking._surviving, ranking._restart_partitions, ranking._replay_loses,
    ranking._rewind;
