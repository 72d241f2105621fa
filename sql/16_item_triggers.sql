
-- Checks what users write to ranking.items, and tells the worker. The triggers run once a
-- statement, so that a bulk load costs a few scans of the new rows. They turn JIT off, as the plans
-- made for a bulk load are kept for the single rows that follow.

-- Returns whether a dump is being restored. pg_restore turns check_function_bodies off, and a dump
-- has no claims.
CREATE FUNCTION ranking._restoring() RETURNS boolean
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT NOT current_setting('check_function_bodies')::boolean
           AND NOT EXISTS (SELECT FROM ranking._claim)
$$;

-- Whether the change comes from logical replication. A bulk loader may take the replica role too,
-- but it runs a statement.
CREATE FUNCTION ranking._replicating() RETURNS boolean
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT current_setting('session_replication_role') = 'replica' AND current_query() IS NULL
$$;

-- Whether a text may name an item or a segment: it is not null, and is 1 to 256 bytes of UTF-8.
CREATE FUNCTION ranking._is_name(name text) RETURNS boolean
    AS 'MODULE_PATHNAME', 'ranking_is_name' LANGUAGE c STABLE PARALLEL SAFE;

-- Whether a value in an item's groups is allowed. A JSON null means that the item has no such group.
CREATE FUNCTION ranking._is_group(value jsonb) RETURNS boolean
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT value = 'null'
           OR jsonb_typeof(value) IN ('string', 'number') AND ranking._is_name(value #>> '{}')
$$;

-- As a foreign key would, this keeps a board or a list from being dropped meanwhile.
CREATE FUNCTION ranking._hold_name(held text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM FROM ranking._board WHERE name = held FOR KEY SHARE;
    PERFORM FROM ranking._list WHERE name = held FOR KEY SHARE;
END
$$;

CREATE FUNCTION ranking._check_items() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    board_name text;
    its_items text;
BEGIN
    IF ranking._restoring() THEN
        RETURN NULL; -- the boards may come later
    ELSIF ranking._replicating() THEN
        RETURN NULL; -- ranking._take_replicated checks these rows
    END IF;

    FOR board_name IN SELECT DISTINCT board FROM new_rows LOOP
        PERFORM ranking._hold_name(board_name);
        SELECT items_name INTO its_items FROM ranking._name WHERE name = board_name;
        IF NOT FOUND THEN
            PERFORM ranking._board_id(board_name);
        ELSIF its_items <> board_name THEN
            PERFORM ranking._require(false, format('list "%s" has no items of its own', board_name),
                format('Only a list with group_by has. Write the rows under board "%s".', its_items));
        END IF;
    END LOOP;

    PERFORM ranking._check_value('item', item, false, 'An item is 1 to 256 bytes of UTF-8.')
    FROM new_rows WHERE NOT ranking._is_name(item);

    PERFORM ranking._check_value('segments', segments, false, 'Give an array of one dimension.')
    FROM new_rows WHERE array_ndims(segments) > 1;

    PERFORM ranking._check_value('segments', segments, false, 'An item has at most 10000 segments.')
    FROM new_rows WHERE cardinality(segments) > 10000;

    PERFORM ranking._check_value('segment', segment, false, 'A segment is 1 to 256 bytes of UTF-8.')
    FROM (SELECT unnest(segments) FROM new_rows) listed (segment)
    WHERE NOT ranking._is_name(segment);

    PERFORM ranking._check_value('groups', groups, false,
                                 'Give an object such as {"brand": "Acme"}, or NULL.')
    FROM new_rows WHERE jsonb_typeof(groups) <> 'object';

    PERFORM ranking._check_value('group', value, false,
        'A group is a string or a number of 1 to 256 bytes, or null for none.')
    FROM (SELECT DISTINCT value FROM new_rows, jsonb_each(groups)) listed
    WHERE NOT ranking._is_group(value);

    PERFORM ranking._check_segment_keys(board, array_agg(segment))
    FROM (SELECT DISTINCT board, unnest(segments) FROM new_rows) listed (board, segment)
    WHERE EXISTS (SELECT FROM ranking._reserved_segment)
    GROUP BY board;
    RETURN NULL;
END
$$;

CREATE TRIGGER check_inserted AFTER INSERT ON ranking.items REFERENCING NEW TABLE AS new_rows
    FOR EACH STATEMENT EXECUTE FUNCTION ranking._check_items();
CREATE TRIGGER check_updated AFTER UPDATE ON ranking.items REFERENCING NEW TABLE AS new_rows
    FOR EACH STATEMENT EXECUTE FUNCTION ranking._check_items();

-- Nothing is logged during a restore or a migration by logical replication. Both bring the log's
-- own rows, whose ids would collide with new ones.
CREATE FUNCTION ranking._log_items(board text, items text[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    regrouped boolean := ranking._copy_items(board, items);
    logged_for integer;
BEGIN
    INSERT INTO ranking._item_change (board_id, items, list_id, regroups)
    SELECT n.board_id, _log_items.items, n.list_id, regrouped AND n.list_id = 0
    FROM ranking._name n
    WHERE n.name = board AND NOT ranking._restoring()
      AND NOT (EXISTS (SELECT FROM pg_subscription_rel
                       WHERE srrelid = 'ranking._item_change'::regclass) AND ranking._replicating())
    RETURNING board_id INTO logged_for;
    PERFORM ranking._note_change(logged_for);
END
$$;

-- A row that is not hidden, and in no segment or group, is the same to the worker as no row.
CREATE FUNCTION ranking._log_added_or_removed() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    PERFORM ranking._log_items(board, array_agg(item))
    FROM (SELECT board, item, row_number() OVER () / 10000 AS batch
          FROM changed_rows WHERE hidden OR segments <> '{}' OR groups <> '{}') changed
    WHERE (SELECT NOT ranking._replicating())
    GROUP BY batch, board;
    RETURN NULL;
END
$$;

CREATE FUNCTION ranking._log_updated() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    PERFORM ranking._log_items(board, array_agg(item))
    FROM (SELECT board, item, row_number() OVER () / 10000 AS batch
          FROM (SELECT * FROM old_rows UNION ALL SELECT * FROM new_rows) versions
          WHERE hidden OR segments <> '{}' OR groups <> '{}'
          GROUP BY board, item
          HAVING count(*) = 1 OR bool_or(hidden) <> bool_and(hidden)
              OR min(coalesce(segments, '{}')) <> max(coalesce(segments, '{}'))
              OR min(coalesce(groups, '{}')::text) <> max(coalesce(groups, '{}')::text)) changed
    WHERE (SELECT NOT ranking._replicating())
    GROUP BY batch, board;
    RETURN NULL;
END
$$;

CREATE FUNCTION ranking._restart_boards() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- A subscription may have to PREPARE this transaction, which a change to a board would forbid.
    IF ranking._replicating() THEN
        PERFORM ranking._log_items(board, array_agg(item))
        FROM (SELECT board, item, row_number() OVER () / 10000 AS batch FROM ranking._item_copy) gone
        GROUP BY batch, board;
        RETURN NULL;
    END IF;

    UPDATE ranking._board SET revision = revision + 1;
    DELETE FROM ranking._item_copy;
    PERFORM ranking._at_commit(board_id, 'note_regrouping')
    FROM ranking._list WHERE group_by IS NOT NULL GROUP BY board_id;

    -- TRUNCATE also removes the rows that an old snapshot does not see, but DELETE does not.
    PERFORM ranking._at_commit(id, 'copy_items') FROM ranking._board
    WHERE current_setting('transaction_isolation') <> 'read committed';
    RETURN NULL;
END
$$;

CREATE TRIGGER log_inserted AFTER INSERT ON ranking.items REFERENCING NEW TABLE AS changed_rows
    FOR EACH STATEMENT EXECUTE FUNCTION ranking._log_added_or_removed();
CREATE TRIGGER log_deleted AFTER DELETE ON ranking.items REFERENCING OLD TABLE AS changed_rows
    FOR EACH STATEMENT EXECUTE FUNCTION ranking._log_added_or_removed();
CREATE TRIGGER log_updated AFTER UPDATE ON ranking.items
    REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows
    FOR EACH STATEMENT EXECUTE FUNCTION ranking._log_updated();
CREATE TRIGGER truncated AFTER TRUNCATE ON ranking.items
    FOR EACH STATEMENT EXECUTE FUNCTION ranking._restart_boards();

-- Bulk loaders set session_replication_role to skip triggers, but the worker must still learn of
-- their changes.
ALTER TABLE ranking.items
    ENABLE ALWAYS TRIGGER check_inserted, ENABLE ALWAYS TRIGGER check_updated,
    ENABLE ALWAYS TRIGGER log_inserted, ENABLE ALWAYS TRIGGER log_updated,
    ENABLE ALWAYS TRIGGER log_deleted, ENABLE ALWAYS TRIGGER truncated;
