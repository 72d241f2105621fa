
CREATE TABLE ranking.items (
    board text NOT NULL,
    item text NOT NULL,
    name text,
    segments text[] DEFAULT '{}',
    hidden boolean NOT NULL DEFAULT false,
    PRIMARY KEY (board, item)
);

-- Items whose segments or hiding may have changed, at most 10,000 a row, for the worker to look up.
CREATE TABLE ranking._item_change (
    board_id integer NOT NULL REFERENCES ranking._board ON DELETE CASCADE,
    id bigserial,
    items text[] NOT NULL,
    PRIMARY KEY (board_id, id)
);

-- The segments that the worker publishes: those with at least one item.
CREATE TABLE ranking._segment (
    board_id integer NOT NULL REFERENCES ranking._board ON DELETE CASCADE,
    name text NOT NULL,
    PRIMARY KEY (board_id, name)
);
