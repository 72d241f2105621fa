
-- Keeps ranking._item_copy equal to ranking.items. It is neither dumped nor replicated, since the
-- triggers fill it wherever the items arrive.

-- The caller has just written these items, so no one else can be writing them. Returns whether the
-- groups of any have changed.
CREATE FUNCTION ranking._copy_items(board_name text, changed text[]) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
DECLARE
    old_groups jsonb;
    new_groups jsonb;
BEGIN
    WITH deleted AS (
        DELETE FROM ranking._item_copy WHERE ctid = ANY (ARRAY(
            SELECT (SELECT ctid FROM ranking._item_copy c
                    WHERE c.board = board_name AND c.item = name)
            FROM unnest(changed) name))
        RETURNING item, groups
    )
    SELECT jsonb_object_agg(item, groups::text) INTO old_groups FROM deleted WHERE groups <> '{}';

    -- The LIMIT makes this one probe for each item, however small the table was when it was planned.
    WITH inserted AS (
        INSERT INTO ranking._item_copy
        SELECT i.* FROM (SELECT DISTINCT unnest(changed)) listed (item), LATERAL (
            SELECT board, item, segments, hidden, groups FROM ranking.items
            WHERE board = board_name AND item = listed.item
              AND (hidden OR segments <> '{}' OR groups <> '{}') LIMIT 1) i
        RETURNING item, groups
    )
    SELECT jsonb_object_agg(item, groups::text) INTO new_groups FROM inserted WHERE groups <> '{}';
    RETURN old_groups IS DISTINCT FROM new_groups;
END
$$;

-- Mends whatever differs for a board and its lists, after a change that the triggers have not
-- followed. The caller has called _edit_board.
CREATE FUNCTION ranking._copy_all_items(board_name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    names text[] := ARRAY(SELECT n.name FROM ranking._name n
                          JOIN ranking._board b ON b.id = n.board_id WHERE b.name = board_name);
    regrouped boolean[];
BEGIN
    regrouped := ARRAY(
        SELECT ranking._copy_items(board, array_agg(item))
        FROM (SELECT board, item, row_number() OVER () / 10000 AS batch
              FROM (SELECT * FROM ranking.items
                    WHERE board = ANY (names) AND (hidden OR segments <> '{}' OR groups <> '{}')) i
              FULL JOIN (SELECT * FROM ranking._item_copy WHERE board = ANY (names)) c
                  USING (board, item)
              WHERE (i.segments, i.hidden, i.groups::text)
                    IS DISTINCT FROM (c.segments, c.hidden, c.groups::text)) differing
        GROUP BY batch, board);
    PERFORM ranking._at_commit(id, 'note_regrouping') FROM ranking._board
    WHERE name = board_name AND true = ANY (regrouped);
END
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
