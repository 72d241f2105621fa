
-- Puts the triggers on source tables and takes them off. Both need a lock that stops the table's
-- writers, who also queue behind anyone who waits for it. So the lock is taken only as the change to
-- the board commits, and is never waited for longer than 20 ms at a time.

-- Autovacuum gives way to a session that has waited for deadlock_timeout.
CREATE FUNCTION ranking._create_trigger(source ranking._table_source) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
SET lock_timeout = '20ms' SET deadlock_timeout = '10ms' AS $$
DECLARE
    name text := 'ranking_source_' || source.source_id;
BEGIN
    EXECUTE format('CREATE OR REPLACE TRIGGER %I AFTER INSERT OR UPDATE OR DELETE ON %s
                    FOR EACH ROW EXECUTE FUNCTION ranking._log_row(%s, %s)',
                   name, source.relation, source.board_id, source.source_id);
    EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', source.relation, name);
    EXECUTE format('ALTER TRIGGER %I ON %s DEPENDS ON EXTENSION ranking', name, source.relation);
END
$$;

-- Takes the steps that add_table_source and alter_table_source have put off. An attempt gets all of
-- its locks or keeps none, since one table's writers must not wait while another table is busy.
CREATE FUNCTION ranking._create_triggers(boards integer[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    source ranking._table_source;
    sources ranking._table_source[] := ARRAY(
        SELECT t FROM ranking._table_source t
        JOIN ranking._board b ON b.id = t.board_id
        JOIN pg_class c ON c.oid = t.relation
        WHERE t.dropped_at IS NULL
          AND t.source_id IN (SELECT (arguments ->> 'source')::integer FROM ranking._pending_step
                              WHERE board_id = ANY (boards) AND action = 'follow_table')
        ORDER BY t.source_id);
    deadline timestamptz := clock_timestamp()
        + coalesce(nullif(current_setting('lock_timeout'), '0'), '1 min')::interval;
BEGIN
    WHILE cardinality(sources) > 0 LOOP
        BEGIN
            -- This comes first, so that no table is held while a worker finishes a transaction.
            source := sources[1];
            PERFORM ranking._lock_worker(board) FROM unnest(boards) board;
            FOREACH source IN ARRAY sources LOOP
                PERFORM ranking._create_trigger(source);
            END LOOP;
            RETURN;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            IF clock_timestamp() > deadline THEN
                RAISE 'could not put a trigger on table %', source.relation
                    USING ERRCODE = 'lock_not_available',
                    DETAIL = 'Other transactions were using it all the time.',
                    HINT = 'Try again. To make its writers wait instead, first LOCK it IN SHARE ROW '
                           'EXCLUSIVE MODE in the same transaction.';
            END IF;
        END;
        PERFORM pg_sleep(0.2);
    END LOOP;
END
$$;

-- Removes the triggers of sources and boards that have been dropped. One whose table is in use stays
-- until the next change to its board or, if that is gone, the next drop_board. It does nothing.
CREATE FUNCTION ranking._drop_triggers(board integer) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '20ms' AS $$
DECLARE
    idle record;
BEGIN
    FOR idle IN
        SELECT g.tgname AS name, g.tgrelid::regclass AS relation
        FROM pg_depend d JOIN pg_trigger g ON g.tableoid = d.classid AND g.oid = d.objid
        WHERE d.refclassid = 'pg_proc'::regclass AND d.refobjid = 'ranking._log_row'::regproc
          AND g.tgparentid = 0 AND g.tgname ~ '^ranking_source_\d+$'
          AND coalesce((SELECT board_id = board AND dropped_at IS NOT NULL FROM ranking._table_source
                        WHERE g.tgname = 'ranking_source_' || source_id),
                       NOT EXISTS (SELECT FROM ranking._board WHERE id = board))
    LOOP
        BEGIN
            EXECUTE format('DROP TRIGGER IF EXISTS %I ON %s', idle.name, idle.relation);
        EXCEPTION WHEN lock_not_available OR undefined_table THEN
            RAISE NOTICE 'table % is in use, so its trigger % stays for now', idle.relation, idle.name
                USING DETAIL = 'The trigger does nothing, and can be dropped at any time.';
        END;
    END LOOP;
END
$$;
