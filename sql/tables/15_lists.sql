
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

-- How many rows of ranking._item_change that regroup items the worker has taken for a board.
CREATE TABLE ranking._regrouped (
    board_id integer PRIMARY KEY,
    changes bigint NOT NULL
);
