
-- Tables as sources. A trigger logs the keys of the rows that change, and the worker looks them up.
-- Whatever changes rows without firing it, such as TRUNCATE, shows in ranking._table_leaf.

CREATE FUNCTION ranking._log_row() RETURNS trigger
    AS 'MODULE_PATHNAME', 'ranking_log_row' LANGUAGE c;

-- Whether a path of the mapping can reach this member of a message.
CREATE FUNCTION ranking._mapping_reads(board text, mapping jsonb, member text) RETURNS boolean
    AS 'MODULE_PATHNAME', 'ranking_mapping_reads' LANGUAGE c STABLE STRICT;

-- A path that the user wrote and that can find nothing in a message with only these members.
CREATE FUNCTION ranking._stray_path(board text, mapping jsonb, members text[]) RETURNS text
    AS 'MODULE_PATHNAME', 'ranking_stray_path' LANGUAGE c STABLE STRICT;

-- The relations that hold a source's rows: the table itself, or its partitions. This reads only the
-- catalogues, so it waits for no lock. If `version` changes, rows may have changed unseen.
CREATE VIEW ranking._table_leaf AS
SELECT s.source_id, c.oid AS leaf, c.relfilenode AS filenode, k.oid AS primary_key,
       pg_catalog.concat_ws(' ', c.oid, c.relfilenode, k.oid, t.xmin, s.generation,
                            ranking._database_identity()) AS version,
       CASE WHEN c.relpersistence <> 'p' THEN 'is temporary or unlogged'
            WHEN storage.amname IS DISTINCT FROM 'heap' THEN 'is not stored as a heap'
            WHEN index_method.amname IS DISTINCT FROM 'btree' THEN 'has no ordinary primary key'
            WHEN EXISTS (SELECT FROM pg_catalog.pg_inherits WHERE inhparent = c.oid)
            THEN 'has child tables that are not partitions'
       END AS unfit,
       -- ENABLE TRIGGER ALL leaves the state O, in which a subscription does not fire a trigger.
       coalesce(t.tgenabled = 'A' OR t.tgenabled = 'O' AND NOT EXISTS (
           SELECT FROM pg_catalog.pg_subscription_rel WHERE srrelid IN (c.oid, s.relation)),
           false) AS has_trigger
FROM ranking._table_source s
CROSS JOIN LATERAL (
    WITH RECURSIVE tree (member) AS (
        SELECT s.relation::oid
        UNION ALL
        SELECT inhrelid FROM tree
        JOIN pg_catalog.pg_class parent ON parent.oid = member AND parent.relkind = 'p'
        JOIN pg_catalog.pg_inherits ON inhparent = member AND NOT inhdetachpending
        -- A table that was a source before it was attached goes on counting its own rows.
        WHERE NOT EXISTS (SELECT FROM ranking._table_source own
                          WHERE own.relation::oid = inhrelid AND own.board_id = s.board_id
                            AND own.dropped_at IS NULL))
    TABLE tree) tree
JOIN pg_catalog.pg_class c ON c.oid = tree.member AND c.relkind <> 'p'
LEFT JOIN pg_catalog.pg_am storage ON storage.oid = c.relam
LEFT JOIN pg_catalog.pg_constraint k ON k.conrelid = c.oid AND k.contype = 'p'
LEFT JOIN pg_catalog.pg_class key_index ON key_index.oid = k.conindid
LEFT JOIN pg_catalog.pg_am index_method ON index_method.oid = key_index.relam
LEFT JOIN pg_catalog.pg_trigger t
       ON t.tgrelid = c.oid AND t.tgname = pg_catalog.concat('ranking_source_', s.source_id);

-- Each table source under its table's present name, with what keeps it from being read, if anything.
CREATE VIEW ranking._table_state AS
SELECT t.*, coalesce(here.name, s.relation) AS name, here.name IS NULL AS is_gone, leaves.unfit,
       CASE WHEN here.name IS NULL
            THEN 'has been dropped: call drop_table_source, or add_table_source for its successor'
            WHEN leaves.unfit IS NOT NULL THEN leaves.unfit
            WHEN lost.name IS NOT NULL
            THEN pg_catalog.format('no longer has the column "%s": restore it, or give '
                                   'alter_table_source a new mapping', lost.name)
            WHEN NOT leaves.have_triggers
            THEN pg_catalog.format('has lost the trigger ranking_source_%s, or has it disabled: '
                                   'alter_table_source restores it', t.source_id)
       END AS problem
FROM ranking._table_source t
JOIN ranking._source s ON s.id = t.source_id
LEFT JOIN LATERAL (
    SELECT pg_catalog.format('%I.%I', nspname, relname)
    FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
    WHERE c.oid = t.relation) here (name) ON true
CROSS JOIN LATERAL (
    SELECT pg_catalog.min(unfit), pg_catalog.bool_and(has_trigger)
    FROM ranking._table_leaf l WHERE l.source_id = t.source_id) leaves (unfit, have_triggers)
CROSS JOIN LATERAL (
    SELECT pg_catalog.min(wanted) FROM pg_catalog.unnest(t.columns) wanted
    WHERE NOT EXISTS (SELECT FROM pg_catalog.pg_attribute
                      WHERE attrelid = t.relation AND attname = wanted)) lost (name);

CREATE VIEW ranking.table_sources AS
SELECT b.name AS board, t.name AS relation, t.columns,
       EXISTS (SELECT FROM ranking._table_scan
               WHERE source_id = t.source_id AND position IS NOT NULL) AS scanning,
       CASE WHEN t.problem IS NOT NULL THEN pg_catalog.concat('the table ', t.problem) END AS error
FROM ranking._table_state t
JOIN ranking._board b ON b.id = t.board_id
WHERE t.dropped_at IS NULL;

COMMENT ON VIEW ranking.table_sources IS 'The tables whose rows each board counts';
COMMENT ON COLUMN ranking.table_sources.board IS 'The board that reads it';
COMMENT ON COLUMN ranking.table_sources.relation IS 'The table, under its present name';
COMMENT ON COLUMN ranking.table_sources.columns IS 'The columns that its mapping depends on';
COMMENT ON COLUMN ranking.table_sources.scanning IS 'Whether the worker is reading the whole table';
COMMENT ON COLUMN ranking.table_sources.error IS 'Why the source is stopped, and the cure';

-- Finds a board's source for a table, dropped or not. Failing that, it finds one whose table had the
-- same name and is gone, or a dropped one whose table has become a partition of this one. So a table
-- that was made again or partitioned does not count twice.
CREATE FUNCTION ranking._find_table_source(board integer, relation oid, name text)
RETURNS ranking._source LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT s.* FROM ranking._source s LEFT JOIN ranking._table_state t ON t.source_id = s.id
    WHERE s.board_id = board
      AND (t.relation = $2
           OR t.is_gone IS NOT FALSE AND $3 IN (s.relation, quote_ident((parse_ident(s.relation))[2]))
           OR s.dropped AND $2 IN (SELECT pg_partition_ancestors(t.relation)))
    ORDER BY t.relation = $2 DESC NULLS LAST, s.dropped LIMIT 1
$$;

-- Begins a change to one of a board's tables. It is an error if the board has no such source.
CREATE FUNCTION ranking._edit_table_source(board text, relation oid, name text)
RETURNS ranking._source LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    edited_board integer := (ranking._edit_board(board)).id;
    source ranking._source := ranking._find_table_source(edited_board, relation, name);
BEGIN
    IF source.dropped IS NOT FALSE THEN
        RAISE 'board "%" does not read table %', board, name USING ERRCODE = 'undefined_object',
            HINT = 'ranking.table_sources lists the tables, and ranking.add_table_source adds one.';
    END IF;
    RETURN source;
END
$$;

CREATE FUNCTION ranking._columns_read(board text, mapping jsonb, relation regclass) RETURNS text[]
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT ARRAY(SELECT attname::text FROM pg_attribute
                 WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped
                   AND ranking._mapping_reads(board, mapping, attname::text)
                 ORDER BY attnum)
$$;

-- A misspelt column would be absent from every row, and so cancelled rows might count, or all rows
-- on one day.
CREATE FUNCTION ranking._check_paths(board text, mapping jsonb, relation regclass) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT ranking._require(
        path IS NULL, format('path "%s" of the mapping reads no column of table %s', path, relation),
        format('The columns that can be read are %s.', array_to_string(names, ', ')))
    FROM (SELECT array_agg(attname::text ORDER BY attnum) FROM pg_attribute
          WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped AND attgenerated <> 'v'
         ) columns (names), ranking._stray_path(board, mapping, names) path
$$;

-- Checks a source whose mapping has been stored, and points it at a table.
CREATE FUNCTION ranking._follow_table(board text, source ranking._source, relation regclass)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    unfit text;
BEGIN
    PERFORM ranking._check_mapping(board, source.mapping);
    PERFORM ranking._require(NOT source.mapping ?| '{row,version}',
        'the mapping of a table cannot have "row" or "version"',
        'A row is known by its primary key, and counts as it now stands in the table.');

    INSERT INTO ranking._table_source AS t
    VALUES (source.id, source.board_id, relation,
            CASE WHEN source.transform IS NULL
                 THEN ranking._columns_read(board, source.mapping, relation) ELSE '{}' END,
            (source.start = 'earliest')::integer,
            CASE source.start WHEN 'earliest' THEN '-infinity' ELSE source.start_time END)
    ON CONFLICT (source_id) DO UPDATE
    SET relation = excluded.relation, columns = excluded.columns, generation = t.generation + 1,
        new_rows_from = least(t.new_rows_from, excluded.new_rows_from), dropped_at = NULL;

    SELECT CASE WHEN relkind NOT IN ('r', 'p') THEN 'is not a table'
                WHEN relnamespace = 'ranking'::regnamespace OR c.oid < 16384
                THEN 'belongs to PostgreSQL or to this extension'
                WHEN NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p')
                THEN 'has no primary key'
                ELSE (SELECT t.unfit FROM ranking._table_state t WHERE source_id = source.id) END
    INTO unfit FROM pg_class c WHERE c.oid = relation;
    IF unfit IS NOT NULL THEN
        RAISE 'cannot count the rows of %, because it %', relation, unfit
            USING ERRCODE = 'wrong_object_type';
    END IF;
    IF source.transform IS NULL THEN
        PERFORM ranking._check_paths(board, source.mapping, relation);
    END IF;
    PERFORM ranking._at_commit(source.board_id, 'follow_table',
                               jsonb_build_object('source', source.id));
END
$$;

-- Without a time of their own, the rows that a table already has would all count today.
CREATE FUNCTION ranking._check_backfill(board text, source ranking._source, relation regclass)
RETURNS void LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT ranking._require(
        source.transform IS NOT NULL OR source.mapping ? 'at'
        -- The two differ if the table has a column that `at` reads by default.
        OR ranking._columns_read(board, '{}', relation)
           <> ranking._columns_read(board, '{"at": "key"}', relation)
        OR NOT (SELECT had_rows FROM ranking._table_source WHERE source_id = source.id),
        format('cannot backfill from %s without a time in its rows', relation),
        'Name the column in the mapping, as in {"at": "$.created_at"}, or pass backfill => false.')
$$;

CREATE FUNCTION ranking._require_unread_table(board text, added regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    followed regclass := (
        SELECT t.relation FROM ranking._table_source t JOIN ranking._board b ON b.id = t.board_id
        WHERE b.name = board AND t.dropped_at IS NULL
          AND (t.relation = added OR t.relation IN (SELECT pg_partition_ancestors(added))
               OR added IN (SELECT pg_partition_ancestors(t.relation)))
        LIMIT 1);
BEGIN
    IF followed IS NOT NULL THEN
        RAISE 'board "%" already reads table %', board, followed USING ERRCODE = 'duplicate_object',
            HINT = CASE WHEN followed = added THEN 'ranking.alter_table_source changes its mapping.'
                        WHEN followed IN (SELECT pg_partition_ancestors(added))
                        THEN 'That includes the rows of its partitions.'
                        ELSE 'Drop that source first. Its partitioned table then takes its place.' END;
    END IF;
END
$$;

-- The body of add_table_source, which has checked the caller's rights on the table.
CREATE FUNCTION ranking._add_table_source(board text, relation regclass, mapping jsonb,
                                          transform jsonb, backfill boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    edited_board integer := (ranking._edit_board(board)).id;
    source ranking._source := ranking._find_table_source(edited_board, relation, relation::text);
    is_new boolean := source.id IS NULL;
BEGIN
    PERFORM ranking._check_value('backfill', backfill, backfill IS NOT NULL, 'Give true or false.');
    PERFORM ranking._require_unread_table(board, relation);

    INSERT INTO ranking._source (id, board_id, relation, mapping, transform, start, start_time)
    VALUES (coalesce(source.id, nextval('ranking._source_id_seq')), edited_board, relation::text,
            coalesce(mapping, '{}'), nullif(transform, 'null'),
            CASE WHEN backfill THEN 'earliest' ELSE 'latest' END, ranking._now())
    ON CONFLICT (id) DO UPDATE
    SET relation = excluded.relation, mapping = excluded.mapping, transform = excluded.transform,
        start = excluded.start, start_time = excluded.start_time, dropped = false
    RETURNING * INTO source;
    PERFORM ranking._follow_table(board, source, relation);
    UPDATE ranking._table_source t
    SET had_rows = EXISTS (SELECT FROM ranking._table_leaf l
                           WHERE l.source_id = source.id AND pg_relation_size(leaf) > 0)
    WHERE t.source_id = source.id AND is_new;
    IF backfill THEN
        PERFORM ranking._check_backfill(board, source, relation);
    END IF;
END
$$;

CREATE FUNCTION ranking.add_table_source(board text, relation regclass, mapping jsonb DEFAULT '{}',
                                         transform text DEFAULT NULL, backfill boolean DEFAULT true)
RETURNS void AS 'MODULE_PATHNAME', 'ranking_call_on_table' LANGUAGE c;

COMMENT ON FUNCTION ranking.add_table_source IS
    'Counts a table''s rows on a board, and follows them as they are changed and deleted';

-- The body of alter_table_source. A transform that is to be removed comes as JSON's null.
CREATE FUNCTION ranking._alter_table_source(board text, relation regclass, mapping jsonb,
                                            transform jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    source ranking._source := ranking._edit_table_source(board, relation, relation::text);
BEGIN
    UPDATE ranking._source s
    SET relation = relation::text, mapping = coalesce(mapping, s.mapping),
        transform = nullif(coalesce(transform, s.transform), 'null')
    WHERE s.id = source.id
    RETURNING * INTO source;
    PERFORM ranking._follow_table(board, source, relation);
END
$$;

CREATE FUNCTION ranking.alter_table_source(board text, relation regclass, mapping jsonb DEFAULT NULL,
                                           transform text DEFAULT NULL)
RETURNS void AS 'MODULE_PATHNAME', 'ranking_call_on_table' LANGUAGE c;

COMMENT ON FUNCTION ranking.alter_table_source IS
    'Changes how a table''s rows are read, restores its trigger, and reads the table again';

-- The body of drop_table_source. The relation is 0 if no table has that name any more.
CREATE FUNCTION ranking._drop_table_source(board text, relation oid, name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    source ranking._source := ranking._edit_table_source(board, relation, name);
BEGIN
    UPDATE ranking._source SET dropped = true WHERE id = source.id;
    UPDATE ranking._table_source SET dropped_at = ranking._now() WHERE source_id = source.id;
END
$$;

CREATE FUNCTION ranking.drop_table_source(board text, relation anycompatible) RETURNS void
    AS 'MODULE_PATHNAME', 'ranking_drop_table_source' LANGUAGE c;

COMMENT ON FUNCTION ranking.drop_table_source IS
    'Stops following a table; what it has counted stays';

-- For replay: the tables that may have counted from `since` on, and that can't be read again.
CREATE FUNCTION ranking._unreadable_tables(board integer, since timestamptz) RETURNS SETOF text
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('table %s %s', name,
                  CASE WHEN dropped_at IS NULL THEN problem ELSE 'is no longer a source' END)
    FROM ranking._table_state
    WHERE board_id = board AND coalesce(dropped_at + interval '1 hour' >= since, problem IS NOT NULL)
    UNION ALL
    SELECT format('table %s was not restored', relation) FROM ranking._source
    WHERE board_id = board AND relation IS NOT NULL
      AND id NOT IN (SELECT source_id FROM ranking._table_source)
$$;

CREATE FUNCTION ranking._reread_tables(board integer, since timestamptz) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    UPDATE ranking._table_source
    SET generation = generation + 1, new_rows_from = least(new_rows_from, since)
    WHERE board_id = board
$$;

-- An attribute reads the column of its name, which a transform may pass on, and shows the values to
-- every reader. So its caller must be able to read that column. SECURITY DEFINER hides the caller,
-- but not the session's role.
CREATE FUNCTION ranking._check_attribute_columns(board integer, attribute text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    caller name := coalesce(nullif(current_setting('role'), 'none'), session_user);
    hidden regclass := (
        SELECT t.relation FROM ranking._table_source t
        JOIN ranking._source s ON s.id = t.source_id AND NOT s.dropped
        JOIN pg_attribute a ON attrelid = t.relation AND attname = attribute
        WHERE t.board_id = board AND NOT has_column_privilege(caller, attrelid, attnum, 'SELECT')
        LIMIT 1);
BEGIN
    IF hidden IS NOT NULL THEN
        RAISE 'permission denied for column "%" of table %', attribute, hidden
            USING ERRCODE = 'insufficient_privilege',
            DETAIL = 'The board reads that table, so the attribute would show the column''s values.';
    END IF;
END
$$;
