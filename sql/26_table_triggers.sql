
-- Puts the triggers on source tables and takes them off. Both need a lock that stops the table's
-- writers, who also queue behind anyone who waits for it. So the lock is taken only as the change to
-- the board commits, and is never waited for longer than 20 ms at a time.

CREATE FUNCTION ranking._try_create_trigger(source ranking._table_source) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    name text := 'ranking_source_' || source.source_id;
    patience text := current_setting('lock_timeout');
BEGIN
    -- This comes first, so that the table is not held while the worker finishes a transaction.
    PERFORM ranking._lock_worker(source.board_id);
    SET LOCAL lock_timeout = '20ms';
    EXECUTE format('CREATE OR REPLACE TRIGGER %I AFTER INSERT OR UPDATE OR DELETE ON %s
                    FOR EACH ROW EXECUTE FUNCTION ranking._log_row(%s, %s)',
                   name, source.relation, source.board_id, source.source_id);
    EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', source.relation, name);
    EXECUTE format('ALTER TRIGGER %I ON %s DEPENDS ON EXTENSION ranking', name, source.relation);
    PERFORM set_config('lock_timeout', patience, true);
    RETURN true;
EXCEPTION WHEN lock_not_available THEN
    RETURN false;
END
$$;

-- Takes the steps that add_table_source and alter_table_source have put off. Between two attempts
-- it holds neither the table nor the worker lock.
CREATE FUNCTION ranking._create_triggers(board integer) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    source ranking._table_source;
    deadline timestamptz := clock_timestamp()
        + coalesce(nullif(current_setting('lock_timeout'), '0'), '1 min')::interval;
BEGIN
    FOR source IN
        SELECT t.* FROM ranking._table_source t JOIN pg_class c ON c.oid = t.relation
        WHERE t.dropped_at IS NULL AND EXISTS (SELECT FROM ranking._board WHERE id = board)
          AND t.source_id IN (SELECT (arguments ->> 'source')::integer FROM ranking._pending_step
                              WHERE board_id = board AND action = 'follow_table')
    LOOP
        WHILE NOT ranking._try_create_trigger(source) LOOP
            IF clock_timestamp() > deadline THEN
                RAISE 'could not put a trigger on table %', source.relation
                    USING ERRCODE = 'lock_not_available',
                    DETAIL = 'Other transactions that write to it stayed open.',
                    HINT = 'Try again, or raise lock_timeout to wait longer.';
            END IF;
            PERFORM pg_sleep(0.2);
        END LOOP;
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
