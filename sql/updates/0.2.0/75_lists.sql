
-- Further rankings over a board's totals. A NULL setting follows the board, or is not in use; see
-- ranking._list_settings. Every change to a list moves its board's revision first.
CREATE TABLE ranking._list (
    id serial PRIMARY KEY,
    board_id integer NOT NULL REFERENCES ranking._board,
    name text NOT NULL UNIQUE,
    weights jsonb, -- {"signal.measure": weight}, where the measure is what follows the last dot
    periods text[], -- in the order given, since the first is the readers' default
    carry numeric,
    carry_top integer,
    half_life interval, -- has no months, and its days are 24 hours long
    rising integer,
    per jsonb, -- like weights
    prior numeric,
    minimum numeric,
    audience text,
    group_by text,
    history_top integer,
    history_percent numeric,
    key_prefix text,
    segment_prefix text,
    day_format text,
    audiences text[]
);

ALTER TABLE ranking.items ADD groups jsonb;
ALTER TABLE ranking._item_copy ADD groups jsonb;
ALTER TABLE ranking._item_change ADD list_id integer NOT NULL DEFAULT 0;

COMMENT ON COLUMN ranking.items.board IS 'The board''s name, or that of a list that ranks groups.';
COMMENT ON COLUMN ranking.items.groups IS
    'The groups it belongs to, such as {"brand": "Acme"}, for lists with group_by.';

DROP FUNCTION ranking.drop_board, ranking._refuse_segment;
DROP FUNCTION ranking._stored_before, ranking._terms, ranking._leaders, ranking._scores,
    ranking._board_named;
DROP VIEW ranking._points;

ALTER TABLE ranking._segment ADD list_id integer NOT NULL DEFAULT 0,
    DROP CONSTRAINT _segment_pkey, ADD PRIMARY KEY (board_id, list_id, name);
