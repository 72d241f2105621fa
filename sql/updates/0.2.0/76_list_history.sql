
ALTER TABLE ranking._item_change ADD regroups boolean NOT NULL DEFAULT false;

CREATE TABLE ranking._regrouped (
    board_id integer PRIMARY KEY,
    changes bigint NOT NULL
);

ALTER TABLE ranking._backup ADD list_id integer NOT NULL DEFAULT 0,
    DROP CONSTRAINT _backup_pkey, ADD PRIMARY KEY (board_id, list_id, period, start);
ALTER TABLE ranking._backup_state ADD list_id integer NOT NULL DEFAULT 0,
    ADD regroupings bigint NOT NULL DEFAULT 0,
    ADD regrouping_rests_until timestamptz NOT NULL DEFAULT '-infinity',
    DROP CONSTRAINT _backup_state_pkey, ADD PRIMARY KEY (board_id, list_id, period);

COMMENT ON COLUMN ranking.hourly_top.board IS 'The name of the board or list.';
COMMENT ON COLUMN ranking.daily_top.board IS 'The name of the board or list.';

DROP FUNCTION ranking._write_window, ranking._back_up;
