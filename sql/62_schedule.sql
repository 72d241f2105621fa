
-- The pg_cron job that calls backup. It runs every minute and backup works out what is due, so
-- neither pg_cron's time zone nor a missed run matters.

CREATE FUNCTION ranking._has_cron() RETURNS boolean
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_cron')
$$;

CREATE FUNCTION ranking._require_cron() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    home text := (SELECT setting FROM pg_settings WHERE name = 'cron.database_name');
BEGIN
    IF home = current_database() AND ranking._has_cron() THEN
        RETURN;
    END IF;
    RAISE 'pg_cron is not installed in database "%"', current_database()
        USING ERRCODE = 'object_not_in_prerequisite_state',
              DETAIL = 'Without a job, each board''s worker writes its history by itself.',
              HINT = CASE
        WHEN home IS NULL THEN
            format('Add pg_cron to shared_preload_libraries, set cron.database_name to %L, '
                   'restart, and run CREATE EXTENSION pg_cron.', current_database())
        WHEN home = current_database() THEN 'Run CREATE EXTENSION pg_cron.'
        ELSE format('pg_cron lives in database "%s". There, run SELECT cron.schedule_in_database('
                    '%L, ''* * * * *'', ''SELECT ranking.backup()'', %L).',
                    home, 'ranking_backup_' || current_database(), current_database())
    END;
END
$$;

CREATE FUNCTION ranking.schedule_backups() RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM ranking._require_cron();
    RETURN cron.schedule('ranking_backup', '* * * * *', 'SELECT ranking.backup()');
END
$$;
COMMENT ON FUNCTION ranking.schedule_backups IS
    'Has pg_cron call backup every minute, in place of the workers. Returns the job''s id.';

CREATE FUNCTION ranking.unschedule_backups() RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT ranking._has_cron() THEN
        RETURN false;
    END IF;
    PERFORM cron.unschedule(jobid) FROM cron.job
    WHERE jobname = 'ranking_backup' AND username = current_user;
    RETURN FOUND;
END
$$;
COMMENT ON FUNCTION ranking.unschedule_backups IS
    'Removes the pg_cron job, so that the workers call backup. Returns whether there was one.';

-- Whether the workers may leave history to the job. A job can fail without a trace in pg_cron's
-- tables, so it is trusted only while backup keeps finishing. One missed run is tolerated.
CREATE FUNCTION ranking._cron_backs_up() RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT ranking._has_cron() THEN
        RETURN false;
    END IF;
    RETURN EXISTS (
        SELECT FROM cron.job j
        WHERE jobname = 'ranking_backup' AND username = current_user AND active
          AND database = current_database()
          AND database = current_setting('cron.database_name', true)
          AND EXISTS (SELECT FROM ranking._last_backup
                      WHERE clock_timestamp() - finished_at BETWEEN '0' AND '150 seconds'));
END
$$;
