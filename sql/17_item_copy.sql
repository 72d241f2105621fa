
-- Keeps ranking._item_copy equal to ranking.items. It is neither dumped nor replicated, since the
-- triggers fill it wherever the items arrive.

-- The caller has just written these items, so no one else can be writing them.
CREATE FUNCTION ranking._copy_items(board_name text, changed text[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
BEGIN
    DELETE FROM ranking._item_copy WHERE ctid = ANY (ARRAY(
        SELECT (SELECT ctid FROM ranking._item_copy c WHERE c.board = board_name AND c.item = name)
        FROM unnest(changed) name));

    -- The LIMIT makes this one probe for each item, however small the table was when it was planned.
    INSERT INTO ranking._item_copy
    SELECT i.* FROM (SELECT DISTINCT unnest(changed)) listed (item), LATERAL (
        SELECT board, item, segments, hidden FROM ranking.items
        WHERE board = board_name AND item = listed.item AND (hidden OR segments <> '{}') LIMIT 1) i;
END
$$;

-- Mends whatever differs, after a change that the triggers have not followed.
CREATE FUNCTION ranking._copy_all_items(board_name text) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT ranking._copy_items(board_name, array_agg(item))
    FROM (SELECT item, row_number() OVER () / 10000 AS batch
          FROM (SELECT * FROM ranking.items
                WHERE board = board_name AND (hidden OR segments <> '{}')) i
          FULL JOIN (SELECT * FROM ranking._item_copy WHERE board = board_name) c USING (item)
          WHERE (i.segments, i.hidden) IS DISTINCT FROM (c.segments, c.hidden)) differing
    GROUP BY batch
$$;

CREATE FUNCTION ranking._skip_row() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN NULL;
END
$$;

-- A subscription to all tables brings the publisher's copy too, which would collide with ours.
CREATE TRIGGER replicated BEFORE INSERT OR UPDATE OR DELETE ON ranking._item_copy FOR EACH ROW
    WHEN (pg_catalog.current_query() IS NULL AND pg_catalog.pg_trigger_depth() OPERATOR(pg_catalog.=) 0)
    EXECUTE FUNCTION ranking._skip_row();
ALTER TABLE ranking._item_copy ENABLE REPLICA TRIGGER replicated;
