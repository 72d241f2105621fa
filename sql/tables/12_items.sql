
CREATE TABLE ranking.items (
    board text NOT NULL,
    item text NOT NULL,
    name text,
    segments text[] DEFAULT '{}',
    hidden boolean NOT NULL DEFAULT false,
    groups jsonb,
    PRIMARY KEY (board, item)
) WITH (vacuum_truncate = false); -- The lock for that would leave charts without names.

-- The rows of ranking.items that are hidden, in a segment or in a group, kept by its triggers. The
-- worker and the readers use this copy, which no TRUNCATE or LOCK of ranking.items can keep them
-- from.
CREATE TABLE ranking._item_copy (
    board text NOT NULL,
    item text NOT NULL,
    segments text[],
    hidden boolean NOT NULL,
    groups jsonb,
    PRIMARY KEY (board, item)
);

-- Items whose segments, groups or hiding may have changed, at most 10,000 a row, for the worker to
-- look up.
CREATE TABLE ranking._item_change (
    board_id integer NOT NULL,
    id bigserial,
    items text[] NOT NULL,
    list_id integer NOT NULL DEFAULT 0, -- the list whose groups these are, or 0 for the board's items
    regroups boolean NOT NULL DEFAULT false, -- the groups of some of them have changed
    PRIMARY KEY (board_id, id)
);

-- The segments that the worker publishes: those with at least one item.
CREATE TABLE ranking._segment (
    board_id integer NOT NULL,
    name text NOT NULL,
    list_id integer NOT NULL DEFAULT 0, -- the list whose groups are in it, or 0 for the board's items
    PRIMARY KEY (board_id, list_id, name)
);

COMMENT ON TABLE ranking.items IS 'Names, segments and hiding of items. Fill it with ordinary SQL.';
COMMENT ON COLUMN ranking.items.board IS 'The board''s name, or that of a list that ranks groups.';
COMMENT ON COLUMN ranking.items.item IS 'The item, as events name it.';
COMMENT ON COLUMN ranking.items.name IS 'What chart and movers call it.';
COMMENT ON COLUMN ranking.items.segments IS 'The segments it belongs to; each has its own ranking.';
COMMENT ON COLUMN ranking.items.hidden IS
    'Whether it is left out of Redis and the readers. It still counts.';
COMMENT ON COLUMN ranking.items.groups IS
    'The groups it belongs to, such as {"brand": "Acme"}, for lists with group_by.';
