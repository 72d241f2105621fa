\echo Use "CREATE EXTENSION ranking" to load this file. \quit

SET LOCAL search_path = pg_catalog, pg_temp;

-- The schema may have been there before. Whoever can create in it could have a function of theirs
-- chosen over one of ours, and run with a superuser's rights.
DO $$
BEGIN
    SET LOCAL search_path = pg_catalog, pg_temp;
    IF EXISTS (SELECT FROM pg_namespace, aclexplode(acldefault('n', nspowner) || nspacl) granted
               WHERE nspname = 'ranking' AND granted.privilege_type = 'CREATE'
                 AND granted.grantee NOT IN (SELECT oid FROM pg_roles WHERE rolsuper)) THEN
        RAISE 'schema "ranking" is open to roles other than superusers'
            USING ERRCODE = 'insufficient_privilege',
                  HINT = 'Drop or rename it, and CREATE EXTENSION makes one of its own.';
    END IF;
END
$$;

-- A board's settings. Whatever changes a board, its signals or its sources moves its revision
-- first, which waits for the worker's batch and makes the worker start afresh.
CREATE TABLE ranking._board (
    id serial PRIMARY KEY,
    name text NOT NULL UNIQUE,
    revision bigint NOT NULL DEFAULT 1,
    paused boolean NOT NULL DEFAULT false,
    timezone text NOT NULL,
    periods text[] NOT NULL,
    carry numeric NOT NULL,
    carry_top integer,
    retention interval NOT NULL,
    hourly_retention interval NOT NULL,
    history_top integer NOT NULL,
    history_percent numeric,
    key_prefix text NOT NULL,
    segment_prefix text NOT NULL,
    day_format text NOT NULL,
    id_retention interval NOT NULL,
    id_limit bigint NOT NULL,
    id_seed bigint NOT NULL,
    last_signal_id smallint NOT NULL DEFAULT 0
);

CREATE TABLE ranking._signal (
    board_id integer NOT NULL REFERENCES ranking._board ON DELETE CASCADE,
    id smallint NOT NULL,
    name text NOT NULL,
    weight numeric NOT NULL,
    value text NOT NULL,
    scale numeric NOT NULL,
    -- The sign of the last weight other than 0, so that muting a signal leaves its totals alike.
    reversal boolean NOT NULL,
    PRIMARY KEY (board_id, id),
    UNIQUE (board_id, name)
);

-- A dropped source keeps its row and offsets, so that it resumes if it is added again.
CREATE TABLE ranking._source (
    id serial PRIMARY KEY,
    board_id integer NOT NULL REFERENCES ranking._board ON DELETE CASCADE,
    topic text NOT NULL,
    mapping jsonb NOT NULL,
    start text NOT NULL CHECK (start IN ('earliest', 'latest', 'time')),
    start_time timestamptz NOT NULL, -- for latest, when that was asked for
    dropped boolean NOT NULL DEFAULT false,
    UNIQUE (board_id, topic)
);

-- What the worker has done. sequence numbers the commits that changed any ranking.
CREATE TABLE ranking._progress (
    board_id integer PRIMARY KEY REFERENCES ranking._board ON DELETE CASCADE,
    sequence bigint NOT NULL DEFAULT 0,
    items_sequence bigint NOT NULL DEFAULT 0, -- the last that took changes to ranking.items
    counted bigint NOT NULL DEFAULT 0,
    duplicates bigint NOT NULL DEFAULT 0,
    ignored bigint NOT NULL DEFAULT 0,
    rejected bigint NOT NULL DEFAULT 0,
    committed_at timestamptz,
    used_signals smallint[] NOT NULL DEFAULT '{}',
    remembered_ids bigint NOT NULL DEFAULT 0,
    id_horizon timestamptz, -- ids counted before this may be forgotten
    -- The oldest windows that can still be read and counted in, whatever the retention is now.
    hourly_floor timestamptz NOT NULL DEFAULT '-infinity',
    daily_floor timestamptz NOT NULL DEFAULT '-infinity',
    -- Until the worker has caught up, it leaves Redis alone and no history is written.
    replaying boolean NOT NULL DEFAULT false
) WITH (fillfactor = 10);

-- A board runs only in the database that claimed it. This table is not dumped, and a TEMPLATE clone
-- has another OID, so copies are paused until resume claims them.
CREATE TABLE ranking._claim (
    board_id integer PRIMARY KEY REFERENCES ranking._board ON DELETE CASCADE,
    database text NOT NULL, -- ranking._database_identity()
    yielded text, -- why the board keeps out of Redis, until rebuild
    take_over boolean NOT NULL DEFAULT false
);

-- The sets that this database has put in Redis. Not dumped either.
CREATE TABLE ranking._redis_key (
    board_id integer NOT NULL REFERENCES ranking._claim ON DELETE CASCADE,
    key bytea NOT NULL,
    url text NOT NULL, -- of that Redis; in any other, a key of this name may be someone else's
    PRIMARY KEY (board_id, key)
);

CREATE FUNCTION ranking._database_identity() RETURNS text
    AS 'MODULE_PATHNAME', 'ranking_database_identity' LANGUAGE c STABLE PARALLEL SAFE;

CREATE FUNCTION ranking._now() RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'ranking_now' LANGUAGE c PARALLEL SAFE;

-- The id of a board; an error with a hint if there is none.
CREATE FUNCTION ranking._board_id(board text) RETURNS integer
    AS 'MODULE_PATHNAME', 'ranking_board_id' LANGUAGE c STABLE;

-- The first step of every change to a board.
CREATE FUNCTION ranking._edit_board(board text) RETURNS ranking._board
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    edited_id integer := ranking._board_id(board);
    edited ranking._board;
BEGIN
    UPDATE ranking._board SET revision = revision + 1 WHERE id = edited_id RETURNING * INTO edited;
    IF NOT FOUND THEN
        RAISE 'board "%" was dropped meanwhile', board USING ERRCODE = 'undefined_object';
    END IF;
    RETURN edited;
END
$$;

-- Empties the backends' caches, and starts or wakes the worker at commit.
CREATE FUNCTION ranking._board_changed() RETURNS trigger
    AS 'MODULE_PATHNAME', 'ranking_board_changed' LANGUAGE c;

CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE ON ranking._board
    FOR EACH ROW EXECUTE FUNCTION ranking._board_changed();
ALTER TABLE ranking._board ENABLE ALWAYS TRIGGER changed;
CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE ON ranking._signal
    FOR EACH ROW EXECUTE FUNCTION ranking._board_changed();

-- Wakes the worker at commit, for rows added to the inbox or the item log.
CREATE FUNCTION ranking._note_change(board_id integer) RETURNS void
    AS 'MODULE_PATHNAME', 'ranking_note_change' LANGUAGE c STRICT;

-- Deletes a board's sets, if Redis can be reached. Otherwise they expire.
CREATE FUNCTION ranking._delete_keys(board_id integer) RETURNS void
    AS 'MODULE_PATHNAME', 'ranking_delete_keys' LANGUAGE c STRICT;

-- The hours and days that have totals.
CREATE TABLE ranking._window (
    id bigserial PRIMARY KEY,
    board_id integer NOT NULL REFERENCES ranking._board ON DELETE CASCADE,
    period text NOT NULL CHECK (period IN ('hour', 'day')),
    start timestamptz NOT NULL,
    day date NOT NULL, -- in the board's zone
    revision bigint NOT NULL, -- the sequence of the last commit that changed it
    settled boolean NOT NULL DEFAULT false, -- compaction has nothing left to do
    recorded boolean NOT NULL, -- it holds events from record(), which Kafka can't restore
    UNIQUE (board_id, period, start)
) WITH (fillfactor = 50);

-- Packed totals. There is no foreign key, for speed: a trigger deletes them with their window.
CREATE TABLE ranking._chunk (
    window_id bigint NOT NULL,
    node integer NOT NULL,
    id bigserial,
    entries bytea NOT NULL,
    PRIMARY KEY (window_id, node, id)
);
ALTER TABLE ranking._chunk ALTER entries SET STORAGE EXTERNAL;

CREATE FUNCTION ranking._delete_chunks() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    DELETE FROM ranking._chunk WHERE window_id = OLD.id;
    RETURN NULL;
END
$$;

CREATE TRIGGER deleted AFTER DELETE ON ranking._window
    FOR EACH ROW EXECUTE FUNCTION ranking._delete_chunks();

-- Packed fingerprints of counted events: rows for each commit and each day that it counted in.
CREATE TABLE ranking._event_ids (
    board_id integer NOT NULL REFERENCES ranking._board ON DELETE CASCADE,
    id bigserial,
    day_start timestamptz NOT NULL,
    counted_at timestamptz NOT NULL,
    fingerprints bytea NOT NULL,
    PRIMARY KEY (board_id, id)
);
ALTER TABLE ranking._event_ids ALTER fingerprints SET STORAGE EXTERNAL;

-- The bounds of the window that holds an instant; for a rolling period, those of its last step.
CREATE FUNCTION ranking._window_at(timezone text, period text, at timestamptz,
                                   OUT start timestamptz, OUT finish timestamptz)
    AS 'MODULE_PATHNAME', 'ranking_window_at' LANGUAGE c STABLE STRICT PARALLEL SAFE;

-- The start of the oldest hour or day within the board's retention.
CREATE FUNCTION ranking._retains_from(board_id integer, unit text) RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'ranking_retains_from' LANGUAGE c STRICT;

-- A window's first places, hidden items included: top of them or, if it is set, percent of them.
CREATE FUNCTION ranking._standings(board_id integer, period text, at timestamptz, top integer,
                                   percent numeric)
    RETURNS TABLE (place bigint, rank bigint, item text, score float8)
    AS 'MODULE_PATHNAME', 'ranking_standings' LANGUAGE c STABLE;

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

-- Checks on the settings that users give. Each raises an error that names the setting.

-- An unknown outcome fails too, which is how NULL arguments are refused.
CREATE FUNCTION ranking._require(ok boolean, problem text, hint text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF ok IS NOT TRUE THEN
        RAISE USING MESSAGE = problem, HINT = hint, ERRCODE = 'invalid_parameter_value';
    END IF;
END
$$;

CREATE FUNCTION ranking._check_value(setting text, value anyelement, ok boolean, hint text)
RETURNS void LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT ranking._require(
        ok,
        format('invalid %s: %s', setting, coalesce('"' || left(value::text, 80) || '"', 'NULL')),
        hint)
$$;

CREATE FUNCTION ranking._check_span(setting text, span interval, shortest text) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT ranking._check_value(
        setting, span,
        CASE WHEN span BETWEEN shortest::interval AND '1000 years' THEN
            date_trunc('month', span) >= '0' AND extract(day FROM span) >= 0
            AND span >= date_trunc('day', span)
        END,
        format('Give an interval from %s to 1000 years, with no negative part.', shortest))
$$;

-- Abbreviations and POSIX rules are left out: SQL reads "CET" as a fixed offset and "UTC+9" as
-- west of Greenwich, which is seldom what was meant.
CREATE FUNCTION ranking._canonical_zone(timezone text) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET timezone_abbreviations = 'Default' AS $$
DECLARE
    zone text := upper(timezone COLLATE "C");
BEGIN
    IF zone IN ('UTC', 'GMT') THEN
        RETURN zone;
    END IF;
    SELECT z.name INTO zone FROM pg_timezone_names z
    WHERE lower(z.name COLLATE "C") = lower(timezone COLLATE "C")
      AND z.name !~ '^(posix|right/|localtime|Factory|[A-Z]{3}[-+]?[0-9])'
      AND upper(z.name COLLATE "C") NOT IN (SELECT abbrev FROM pg_timezone_abbrevs);
    PERFORM ranking._check_value('timezone', timezone, FOUND,
        'Give an IANA time zone such as Asia/Seoul or UTC, not an abbreviation or an offset.');
    RETURN zone;
END
$$;

-- Each period once, in the usual order.
CREATE FUNCTION ranking._canonical_periods(periods text[]) RETURNS text[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    known constant text[] := '{hour,day,week,month,24h,7d,30d}';
BEGIN
    PERFORM ranking._check_value('periods', periods, periods <@ known AND periods <> '{}',
        'Choose one or more periods from hour, day, week, month, 24h, 7d and 30d.');
    RETURN ARRAY(SELECT period FROM unnest(known) period WHERE period = ANY (periods));
END
$$;

-- Tries the format on a full cycle of the calendar.
CREATE FUNCTION ranking._check_day_format(day_format text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    tried record;
BEGIN
    PERFORM ranking._check_value('day_format', day_format,
        length(day_format) BETWEEN 1 AND 64 AND day_format !~ '[:{}]'
        AND regexp_replace(day_format, '"[^"]*"', '', 'g') !~* 'TM|TZ|OF',
        'Give a to_char format of at most 64 characters, with no colon, brace, time zone or TM.');

    SELECT count(DISTINCT label COLLATE "C") = count(*) AS tells_days_apart,
           bool_and(label = to_char(day + '23:59:59.999999', day_format)) AS lasts_all_day,
           bool_or(label ~ '^[0-9]{10}([-+][0-9]+)?$' OR label ~ '^[0-9]{4}W[0-9]{2}$'
                   OR label ~ '^20[2-9][0-9](0[1-9]|1[0-2])$') AS is_taken
    INTO tried
    FROM generate_series(timestamp '2024-01-01', '2051-12-31', '1 day') day,
         to_char(day, day_format) label;

    PERFORM ranking._check_value('day_format', day_format,
        tried.tells_days_apart AND tried.lasts_all_day,
        'It must give each day one name of its own, as YYYYMMDD and YYYY-MM-DD do.');
    PERFORM ranking._check_value('day_format', day_format, NOT tried.is_taken,
        'A day''s key could be mistaken for that of an hour, a week or a month.');
END
$$;

CREATE FUNCTION ranking._check_prefix(setting text, prefix text) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT ranking._check_value(
        setting, prefix, octet_length(prefix) BETWEEN 1 AND 256 AND prefix !~ '[{}[:cntrl:]]',
        'Give 1 to 256 bytes with no control character or brace; braces choose a Cluster slot.')
$$;

CREATE FUNCTION ranking._check_settings(b ranking._board) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM ranking._check_value('carry', b.carry,
        b.carry >= 0 AND b.carry < 1 AND min_scale(b.carry) <= 6,
        'Give a number from 0 up to but not including 1, with at most 6 decimals.');
    PERFORM ranking._check_value('carry_top', b.carry_top, coalesce(b.carry_top, 1) > 0,
        'Give a positive number of items, or NULL to carry them all.');
    PERFORM ranking._check_span('retention', b.retention, '1 day');
    PERFORM ranking._check_span('hourly_retention', b.hourly_retention, '1 hour');
    PERFORM ranking._check_value('history_top', b.history_top, b.history_top > 0,
        'Give a positive number of places.');
    PERFORM ranking._check_value('history_percent', b.history_percent,
        b.history_percent IS NULL OR b.history_percent > 0 AND b.history_percent <= 100,
        'Give a number above 0 and at most 100, or NULL to go by history_top.');
    PERFORM ranking._check_prefix('key_prefix', b.key_prefix);
    PERFORM ranking._check_prefix('segment_prefix', b.segment_prefix);
    PERFORM ranking._check_span('id_retention', b.id_retention, '1 second');
    PERFORM ranking._check_value('id_limit', b.id_limit, b.id_limit BETWEEN 1 AND 1000000000,
        'Give a number of ids from 1 to 1000000000.');
END
$$;

-- Segment names that a board must not use, because their keys would be those of another board or
-- of its segments. For segment_prefix "ranking", a board named "shoes" rules out segment "shoes".
CREATE VIEW ranking._reserved_segment AS
SELECT b.name AS board, other.name AS owner, taken.is_stem,
       substr(taken.prefix, length(b.segment_prefix) + 2) AS name
FROM ranking._board b, ranking._board other,
     LATERAL (VALUES (other.key_prefix, false), (other.segment_prefix || ':', true))
         taken (prefix, is_stem)
WHERE other.id <> b.id AND starts_with(taken.prefix, b.segment_prefix || ':');

CREATE FUNCTION ranking._refuse_segment(board text, segment text, owner text) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT ranking._require(
        false,
        format('segment "%s" of board "%s" would share Redis keys with board "%s"',
               segment, board, owner),
        'Rename the segment, or choose another key_prefix or segment_prefix.')
$$;

-- Runs once the board's row is written. The lock conflicts only with itself.
CREATE FUNCTION ranking._check_keys(b ranking._board) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    LOCK TABLE ranking._claim IN SHARE UPDATE EXCLUSIVE MODE;

    PERFORM ranking._require(false,
        format('board "%s" would share Redis keys with board "%s"', b.name, other.name),
        'Give each board its own key_prefix and its own segment_prefix.')
    FROM ranking._board other
    WHERE other.id <> b.id
      AND (other.key_prefix = b.key_prefix OR other.segment_prefix = b.segment_prefix);

    PERFORM ranking._refuse_segment(r.board, segment, r.owner)
    FROM ranking._reserved_segment r JOIN ranking.items i USING (board), unnest(i.segments) segment
    WHERE b.name IN (r.board, r.owner)
      AND (segment = r.name OR r.is_stem AND starts_with(segment, r.name));
END
$$;

-- Signals: the kinds of event that a board counts, and what each is worth.

-- Names are matched ignoring case and surrounding spaces.
CREATE FUNCTION ranking._signal_name(signal text) RETURNS text
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT lower(btrim(signal, E' \t\r\n') COLLATE "C")
$$;

CREATE FUNCTION ranking._check_signal(s ranking._signal) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM ranking._check_value('signal name', s.name,
        octet_length(s.name) BETWEEN 1 AND 64 AND s.name <> 'carry',
        'Give a name of 1 to 64 bytes other than "carry", which explain_score uses.');
    PERFORM ranking._check_value('weight', s.weight,
        abs(s.weight) <= 1000000 AND min_scale(s.weight) <= 6,
        'Give a number from -1000000 to 1000000, with at most 6 decimals.');
    PERFORM ranking._check_value('value', s.value,
        s.value IN ('count', 'quantity', 'amount', 'log_amount'),
        'A line''s value is one of count, quantity, amount and log_amount.');
    PERFORM ranking._check_value('scale', s.scale,
        s.scale > 0 AND s.scale <= 1000000 AND min_scale(s.scale) <= 6,
        'Give a number above 0 and at most 1000000, with at most 6 decimals.');
    PERFORM ranking._check_value('scale', s.scale, s.scale = 1 OR s.value = 'log_amount',
        'Only log_amount has a scale. To scale any other value, change the weight.');
END
$$;

-- Totals hold sums of line values, so they can follow a new weight but no new way to value a line.
CREATE FUNCTION ranking._check_revaluation(was ranking._signal, s ranking._signal) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    changed text := CASE WHEN s.value <> was.value THEN 'value'
                         WHEN s.scale <> was.scale THEN 'scale'
                         WHEN s.reversal <> was.reversal THEN 'sign' END;
    used smallint[];
BEGIN
    -- The lock makes a transaction with an older snapshot fail, rather than miss the first count.
    SELECT used_signals INTO used FROM ranking._progress
    WHERE board_id = s.board_id AND changed IS NOT NULL FOR SHARE;
    IF s.id = ANY (used) THEN
        RAISE 'cannot change the % of signal "%", which has counts', changed, s.name
            USING ERRCODE = 'object_not_in_prerequisite_state',
                  DETAIL = 'Its stored totals were valued the old way.',
                  HINT = 'Create a new board, or call ranking.drop_signal and add the signal '
                         'again to start it from zero; ranking.replay then recounts it from Kafka.';
    END IF;
END
$$;

CREATE FUNCTION ranking._put_signal(board_id integer, signal text, weight numeric, value text,
                                    scale numeric)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    was ranking._signal;
    s record := jsonb_populate_record(NULL::ranking._signal, '{}');
BEGIN
    s.board_id := board_id;
    s.name := ranking._signal_name(signal);
    SELECT * INTO was FROM ranking._signal o WHERE o.board_id = s.board_id AND o.name = s.name;
    s.id := was.id;
    s.weight := trim_scale(coalesce(weight, was.weight));
    s.value := coalesce(value, was.value, 'count');
    s.scale := trim_scale(coalesce(scale, CASE WHEN s.value = was.value THEN was.scale END, 1));
    s.reversal := s.weight < 0 OR s.weight = 0 AND was.reversal IS TRUE;
    PERFORM ranking._check_signal(s);

    IF s.id IS NOT NULL THEN
        PERFORM ranking._check_revaluation(was, s);
        UPDATE ranking._signal o
        SET weight = s.weight, value = s.value, scale = s.scale, reversal = s.reversal
        WHERE o.board_id = s.board_id AND o.id = s.id;
        RETURN;
    END IF;

    -- Ids are never reused, so a dropped signal's totals can stay where they are, unread.
    UPDATE ranking._board b SET last_signal_id = b.last_signal_id + 1
    WHERE b.id = s.board_id AND b.last_signal_id < 32767 RETURNING b.last_signal_id INTO s.id;
    IF NOT FOUND THEN
        RAISE 'a board cannot have more than 32767 signals, dropped ones included'
            USING ERRCODE = 'program_limit_exceeded';
    END IF;
    INSERT INTO ranking._signal SELECT s.*;
END
$$;

CREATE FUNCTION ranking._apply_preset(board_id integer, preset text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM ranking._put_signal(board_id, s.name, s.weight, s.value, s.scale)
    FROM (VALUES ('counts', 0.2, 0.7, 'count', 1),
                 ('revenue', 0.2, 0.7, 'amount', 1),
                 ('log_sales', 0.3, 1, 'log_amount', 0.7)) p (name, liked, ordered, value, scale),
         LATERAL (VALUES ('view', 0.1, 'count', 1),
                         ('like', p.liked, 'count', 1),
                         ('unlike', -p.liked, 'count', 1),
                         ('order', p.ordered, p.value, p.scale),
                         ('cancel', -p.ordered, p.value, p.scale)) s (name, weight, value, scale)
    WHERE p.name = preset;
    PERFORM ranking._check_value('preset', preset, FOUND,
        'The presets are counts, revenue and log_sales.');
END
$$;

-- Takes float8 for the same reason as create_board.
CREATE FUNCTION ranking.set_signal(board text, signal text, weight float8 DEFAULT NULL,
                                   value text DEFAULT NULL, scale float8 DEFAULT NULL)
RETURNS void LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT ranking._put_signal(b.id, signal, weight::numeric, value, scale::numeric)
    FROM ranking._edit_board(board) b
$$;
COMMENT ON FUNCTION ranking.set_signal IS
    'Adds a signal or changes one; arguments left out stay. A new weight rescores stored totals.';

CREATE FUNCTION ranking.drop_signal(board text, signal text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    b ranking._board := ranking._edit_board(board);
BEGIN
    DELETE FROM ranking._signal WHERE board_id = b.id AND name = ranking._signal_name(signal);
    IF NOT FOUND THEN
        RAISE 'board "%" has no signal "%"', board, signal
            USING ERRCODE = 'undefined_object', HINT = 'The view ranking.signals lists them.';
    END IF;
END
$$;
COMMENT ON FUNCTION ranking.drop_signal IS
    'Removes a signal and its points from every score. Added again, it starts from zero.';

CREATE VIEW ranking.signals AS
SELECT b.name AS board, s.name AS signal, s.weight, s.value, s.scale
FROM ranking._board b JOIN ranking._signal s ON s.board_id = b.id;
COMMENT ON VIEW ranking.signals IS 'The kinds of event that each board counts.';
COMMENT ON COLUMN ranking.signals.board IS 'The board''s name.';
COMMENT ON COLUMN ranking.signals.signal IS 'The event type, in lower case.';
COMMENT ON COLUMN ranking.signals.weight IS
    'Points for each unit of value; negative for a reversal.';
COMMENT ON COLUMN ranking.signals.value IS
    'What a line is worth: count, quantity, amount or log_amount.';
COMMENT ON COLUMN ranking.signals.scale IS
    'For log_amount, what the amount is first multiplied by.';

-- Creating, changing, pausing and dropping boards.
--
-- Fractions are taken as float8, to which every type of number casts by itself, so that a driver
-- may pass a float. The cast to numeric keeps 15 digits, which is more than any of them may have.

CREATE FUNCTION ranking.create_board(
    board text, timezone text, preset text DEFAULT 'counts', periods text[] DEFAULT '{hour,day}',
    carry float8 DEFAULT 0.1, carry_top integer DEFAULT NULL,
    retention interval DEFAULT '400 days', hourly_retention interval DEFAULT '14 days',
    history_top integer DEFAULT 100, history_percent float8 DEFAULT NULL,
    key_prefix text DEFAULT NULL, segment_prefix text DEFAULT NULL,
    day_format text DEFAULT 'YYYYMMDD', if_not_exists boolean DEFAULT false,
    id_retention interval DEFAULT '48 hours', id_limit bigint DEFAULT 50000000)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    b record := jsonb_populate_record(NULL::ranking._board, '{}');
BEGIN
    PERFORM ranking._check_value('board name', board, board COLLATE "C" ~ '^[a-z0-9_-]{1,63}$',
        'A name is 1 to 63 lower-case letters, digits, underscores and hyphens.');
    b.name := board;
    b.timezone := ranking._canonical_zone(timezone);
    b.periods := ranking._canonical_periods(periods);
    b.carry := trim_scale(carry::numeric);
    b.carry_top := carry_top;
    b.retention := retention;
    b.hourly_retention := hourly_retention;
    b.history_top := history_top;
    b.history_percent := history_percent;
    b.key_prefix := coalesce(key_prefix, 'ranking:' || board);
    b.segment_prefix := coalesce(segment_prefix, b.key_prefix);
    b.day_format := coalesce(day_format, 'YYYYMMDD');
    b.id_retention := id_retention;
    b.id_limit := id_limit;
    PERFORM ranking._check_settings(b);
    PERFORM ranking._check_day_format(b.day_format) WHERE b.day_format <> 'YYYYMMDD';

    INSERT INTO ranking._board (name, timezone, periods, carry, carry_top, retention,
                                hourly_retention, history_top, history_percent, key_prefix,
                                segment_prefix, day_format, id_retention, id_limit, id_seed)
    VALUES (b.name, b.timezone, b.periods, b.carry, b.carry_top, b.retention, b.hourly_retention,
            b.history_top, b.history_percent, b.key_prefix, b.segment_prefix, b.day_format,
            b.id_retention, b.id_limit, uuid_hash_extended(gen_random_uuid(), 0))
    ON CONFLICT (name) DO NOTHING RETURNING id INTO b.id;

    IF FOUND THEN
        PERFORM ranking._check_keys(b);
        INSERT INTO ranking._progress (board_id) VALUES (b.id);
        INSERT INTO ranking._backup_state (board_id, period) VALUES (b.id, 'hour'), (b.id, 'day');
        INSERT INTO ranking._claim (board_id, database) VALUES (b.id, ranking._database_identity());
        PERFORM ranking._apply_preset(b.id, preset);
    ELSIF if_not_exists THEN
        RAISE NOTICE 'board "%" already exists, skipping', board USING ERRCODE = 'duplicate_object';
    ELSE
        RAISE 'board "%" already exists', board USING ERRCODE = 'duplicate_object',
            HINT = 'Change it with ranking.alter_board, or pass if_not_exists => true.';
    END IF;
END
$$;
COMMENT ON FUNCTION ranking.create_board IS
    'Creates a board, a ranking with its own signals and sources. Its worker starts at commit.';

-- Refuses a change that the stored totals can't follow, and notes what they lack.
CREATE FUNCTION ranking._reconcile_totals(was ranking._board, b ranking._board) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    has_counts boolean;
    first_hour timestamptz;
BEGIN
    -- The lock makes a transaction with an older snapshot fail, rather than miss the first count.
    SELECT used_signals <> '{}' OR EXISTS (SELECT FROM ranking._window WHERE board_id = b.id)
    INTO has_counts FROM ranking._progress WHERE board_id = b.id FOR NO KEY UPDATE;
    IF has_counts AND b.timezone <> was.timezone THEN
        RAISE 'cannot change the time zone of board "%", which has counts', b.name
            USING ERRCODE = 'object_not_in_prerequisite_state',
                  DETAIL = format('Its totals are kept by the hours and days of %s.', was.timezone),
                  HINT = 'Create a new board in that zone, with the same sources.';
    END IF;

    -- Events older than hourly_retention counted in their day alone: those hours stay unreadable.
    IF has_counts AND b.hourly_retention > was.hourly_retention THEN
        first_hour := ranking._retains_from(b.id, 'hour');
        UPDATE ranking._progress SET hourly_floor = first_hour
        WHERE board_id = b.id AND EXISTS (
            SELECT FROM ranking._window
            WHERE board_id = b.id AND period = 'day' AND start < first_hour);
    END IF;
END
$$;

-- NULL clears carry_top and history_percent, so their defaults are values that no one would give.
CREATE FUNCTION ranking.alter_board(
    board text, timezone text DEFAULT NULL, preset text DEFAULT NULL, periods text[] DEFAULT NULL,
    carry float8 DEFAULT NULL, carry_top integer DEFAULT -2147483648,
    retention interval DEFAULT NULL, hourly_retention interval DEFAULT NULL,
    history_top integer DEFAULT NULL, history_percent float8 DEFAULT -2147483648,
    key_prefix text DEFAULT NULL, segment_prefix text DEFAULT NULL, day_format text DEFAULT NULL,
    id_retention interval DEFAULT NULL, id_limit bigint DEFAULT NULL)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    left_out constant integer := -2147483648;
    was ranking._board := ranking._edit_board(board);
    b record := was;
BEGIN
    IF timezone IS NOT NULL THEN
        b.timezone := ranking._canonical_zone(timezone);
    END IF;
    b.periods := ranking._canonical_periods(coalesce(periods, was.periods));
    b.carry := trim_scale(coalesce(carry::numeric, was.carry));
    b.carry_top := CASE carry_top WHEN left_out THEN was.carry_top ELSE carry_top END;
    b.retention := coalesce(retention, was.retention);
    b.hourly_retention := coalesce(hourly_retention, was.hourly_retention);
    b.history_top := coalesce(history_top, was.history_top);
    b.history_percent := CASE history_percent WHEN left_out THEN was.history_percent
                         ELSE history_percent::numeric END;
    b.key_prefix := coalesce(key_prefix, was.key_prefix);
    b.segment_prefix :=
        coalesce(segment_prefix, nullif(was.segment_prefix, was.key_prefix), b.key_prefix);
    b.day_format := coalesce(day_format, was.day_format);
    b.id_retention := coalesce(id_retention, was.id_retention);
    b.id_limit := coalesce(id_limit, was.id_limit);
    PERFORM ranking._check_settings(b);
    PERFORM ranking._check_day_format(b.day_format) WHERE b.day_format <> was.day_format;
    PERFORM ranking._reconcile_totals(was, b);

    UPDATE ranking._board
    SET timezone = b.timezone, periods = b.periods, carry = b.carry, carry_top = b.carry_top,
        retention = b.retention, hourly_retention = b.hourly_retention,
        history_top = b.history_top, history_percent = b.history_percent,
        key_prefix = b.key_prefix, segment_prefix = b.segment_prefix, day_format = b.day_format,
        id_retention = b.id_retention, id_limit = b.id_limit
    WHERE id = b.id;

    PERFORM ranking._check_keys(b)
    WHERE (b.key_prefix, b.segment_prefix) <> (was.key_prefix, was.segment_prefix);
    PERFORM ranking._apply_preset(b.id, preset) WHERE preset IS NOT NULL;
END
$$;
COMMENT ON FUNCTION ranking.alter_board IS
    'Changes a board''s settings; those left out stay. NULL clears carry_top and history_percent.';

CREATE FUNCTION ranking.drop_board(board text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    b ranking._board := ranking._edit_board(board);
BEGIN
    PERFORM ranking._delete_keys(b.id);
    -- First, as it waits for those who are writing the board's items or history.
    DELETE FROM ranking._board WHERE id = b.id;
    DELETE FROM ranking.items i WHERE i.board = b.name;
    DELETE FROM ranking.hourly_top h WHERE h.board = b.name;
    DELETE FROM ranking.daily_top d WHERE d.board = b.name;
END
$$;
COMMENT ON FUNCTION ranking.drop_board IS
    'Drops a board with its totals, offsets, items, history and Redis sets.';

CREATE FUNCTION ranking.pause(board text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    b ranking._board := ranking._edit_board(board);
BEGIN
    UPDATE ranking._board SET paused = true WHERE id = b.id;
END
$$;
COMMENT ON FUNCTION ranking.pause IS
    'Stops a board''s worker. Events wait where they are, and readers answer from PostgreSQL.';

CREATE FUNCTION ranking.resume(board text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    b ranking._board := ranking._edit_board(board);
    here text := ranking._database_identity();
BEGIN
    DELETE FROM ranking._claim WHERE board_id = b.id AND database <> here;
    INSERT INTO ranking._claim (board_id, database) VALUES (b.id, here) ON CONFLICT DO NOTHING;
    UPDATE ranking._board SET paused = false WHERE id = b.id;
END
$$;
COMMENT ON FUNCTION ranking.resume IS
    'Starts a paused board again, or starts a restored or cloned board in this database.';

CREATE VIEW ranking.boards AS
SELECT b.name AS board, b.timezone, b.periods, b.carry, b.carry_top, b.retention,
       b.hourly_retention, b.history_top, b.history_percent, b.key_prefix, b.segment_prefix,
       b.day_format, b.id_retention, b.id_limit,
       b.paused OR c.database IS DISTINCT FROM ranking._database_identity() AS paused
FROM ranking._board b LEFT JOIN ranking._claim c ON c.board_id = b.id;
COMMENT ON VIEW ranking.boards IS 'Each board''s settings.';
COMMENT ON COLUMN ranking.boards.board IS 'The board''s name.';
COMMENT ON COLUMN ranking.boards.timezone IS 'The IANA zone whose hours and days it ranks.';
COMMENT ON COLUMN ranking.boards.periods IS 'The periods that are kept live in Redis.';
COMMENT ON COLUMN ranking.boards.carry IS
    'The share of an hour''s or a day''s score that the next inherits.';
COMMENT ON COLUMN ranking.boards.carry_top IS
    'How many of a window''s first items carry; NULL for all.';
COMMENT ON COLUMN ranking.boards.retention IS 'How long daily totals are kept.';
COMMENT ON COLUMN ranking.boards.hourly_retention IS 'How long hourly totals are kept.';
COMMENT ON COLUMN ranking.boards.history_top IS
    'How many places of each closed window go into history.';
COMMENT ON COLUMN ranking.boards.history_percent IS
    'If set, the percentage of places that go into history instead.';
COMMENT ON COLUMN ranking.boards.key_prefix IS 'What the Redis keys of the whole board begin with.';
COMMENT ON COLUMN ranking.boards.segment_prefix IS
    'What the Redis keys of its segments begin with.';
COMMENT ON COLUMN ranking.boards.day_format IS 'The to_char format of the day in Redis keys.';
COMMENT ON COLUMN ranking.boards.id_retention IS
    'How long event ids are remembered, to drop duplicates.';
COMMENT ON COLUMN ranking.boards.id_limit IS 'How many event ids are remembered at most.';
COMMENT ON COLUMN ranking.boards.paused IS
    'Whether it is paused, or is a copy that has yet to be resumed.';

-- Checks what users write to ranking.items, and tells the worker. The triggers run once a
-- statement, so that a bulk load costs a few scans of the new rows. They turn JIT off, as the plans
-- made for a bulk load are kept for the single rows that follow.

COMMENT ON TABLE ranking.items IS 'Names, segments and hiding of items. Fill it with ordinary SQL.';
COMMENT ON COLUMN ranking.items.board IS 'The board''s name.';
COMMENT ON COLUMN ranking.items.item IS 'The item, as events name it.';
COMMENT ON COLUMN ranking.items.name IS 'What chart and movers call it.';
COMMENT ON COLUMN ranking.items.segments IS 'The segments it belongs to; each has its own ranking.';
COMMENT ON COLUMN ranking.items.hidden IS
    'Whether it is left out of Redis and the readers. It still counts.';

-- pg_restore, which turns this setting off, is loading a database whose boards no one has claimed.
CREATE FUNCTION ranking._restoring() RETURNS boolean
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT NOT current_setting('check_function_bodies')::boolean
           AND NOT EXISTS (SELECT FROM ranking._claim)
$$;

CREATE FUNCTION ranking._check_items() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    board_name text;
BEGIN
    IF ranking._restoring() THEN
        RETURN NULL; -- the boards may come later
    END IF;

    FOR board_name IN SELECT DISTINCT board FROM new_rows LOOP
        -- As a foreign key would, this keeps the board from being dropped meanwhile.
        PERFORM FROM ranking._board WHERE name = board_name FOR KEY SHARE;
        PERFORM ranking._board_id(board_name);
    END LOOP;

    PERFORM ranking._check_value('item', item, false, 'An item is 1 to 256 bytes of UTF-8.')
    FROM new_rows WHERE length(convert_to(item, 'UTF8')) NOT BETWEEN 1 AND 256;

    PERFORM ranking._check_value('segments', segments, false, 'Give an array of one dimension.')
    FROM new_rows WHERE array_ndims(segments) > 1;

    PERFORM ranking._check_value('segments', segments, false, 'An item has at most 10000 segments.')
    FROM new_rows WHERE cardinality(segments) > 10000;

    PERFORM ranking._check_value('segment', segment, false, 'A segment is 1 to 256 bytes of UTF-8.')
    FROM (SELECT unnest(segments) FROM new_rows) listed (segment)
    WHERE segment IS NULL OR length(convert_to(segment, 'UTF8')) NOT BETWEEN 1 AND 256;

    IF EXISTS (SELECT FROM ranking._reserved_segment) THEN
        PERFORM ranking._refuse_segment(r.board, segment, r.owner)
        FROM ranking._reserved_segment r JOIN new_rows n USING (board), unnest(n.segments) segment
        WHERE segment = r.name OR r.is_stem AND starts_with(segment, r.name);
    END IF;
    RETURN NULL;
END
$$;

CREATE TRIGGER check_inserted AFTER INSERT ON ranking.items REFERENCING NEW TABLE AS new_rows
    FOR EACH STATEMENT EXECUTE FUNCTION ranking._check_items();
CREATE TRIGGER check_updated AFTER UPDATE ON ranking.items REFERENCING NEW TABLE AS new_rows
    FOR EACH STATEMENT EXECUTE FUNCTION ranking._check_items();

-- A restore logs nothing, as it brings the log's own rows.
CREATE FUNCTION ranking._log_items(board text, items text[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    logged_for integer;
BEGIN
    INSERT INTO ranking._item_change (board_id, items)
    SELECT b.id, _log_items.items FROM ranking._board b
    WHERE b.name = board AND NOT ranking._restoring()
    RETURNING board_id INTO logged_for;
    PERFORM ranking._note_change(logged_for);
END
$$;

-- A row that is neither hidden nor in a segment is, to the worker, the same as no row.
CREATE FUNCTION ranking._log_added_or_removed() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    PERFORM ranking._log_items(board, array_agg(item))
    FROM (SELECT board, item, row_number() OVER () / 10000 AS batch
          FROM changed_rows WHERE hidden OR segments <> '{}') changed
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
          WHERE hidden OR segments <> '{}'
          GROUP BY board, item
          HAVING count(*) = 1 OR bool_or(hidden) <> bool_and(hidden)
              OR min(coalesce(segments, '{}')) <> max(coalesce(segments, '{}'))) changed
    GROUP BY batch, board;
    RETURN NULL;
END
$$;

CREATE FUNCTION ranking._restart_boards() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    UPDATE ranking._board SET revision = revision + 1;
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

-- Bulk loaders set session_replication_role to pass over triggers, but the worker must still hear.
ALTER TABLE ranking.items
    ENABLE ALWAYS TRIGGER check_inserted, ENABLE ALWAYS TRIGGER check_updated,
    ENABLE ALWAYS TRIGGER log_inserted, ENABLE ALWAYS TRIGGER log_updated,
    ENABLE ALWAYS TRIGGER log_deleted, ENABLE ALWAYS TRIGGER truncated;

-- Messages for the worker: those of record(), and rejected ones that are to be read again.
-- record() writes here without the executor, so extension/record.c knows the columns' order.
CREATE TABLE ranking._inbox (
    board_id integer NOT NULL REFERENCES ranking._board ON DELETE CASCADE,
    id bigserial,
    record_time timestamptz,
    payload bytea,
    source_id integer, -- null for record(), as are all that follow
    partition integer,
    "offset" bigint,
    key bytea,
    headers bytea[], -- name, value, name, value
    only_events integer[], -- positions from 0, ascending; null for all
    counts_from timestamptz, -- events outside these bounds are counted by another reading
    counts_until timestamptz,
    rejections integer, -- how many of status.rejected this message takes back when it is read
    PRIMARY KEY (board_id, id)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000,
        autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false);

-- A row for each message with rejected events. worker/rejects.c knows the columns' order.
CREATE TABLE ranking._rejected (
    board_id integer NOT NULL REFERENCES ranking._board ON DELETE CASCADE,
    -- Running totals of the board's rejected events and bytes, this row's included, to trim by.
    id bigint NOT NULL,
    bytes_through bigint NOT NULL,
    bytes integer NOT NULL,
    rejected_at timestamptz NOT NULL,
    record_time timestamptz,
    payload bytea,
    source_id integer,
    partition integer,
    "offset" bigint,
    key bytea,
    headers bytea[],
    only_events integer[], -- null if no event of the message was counted or ignored
    counts_from timestamptz,
    counts_until timestamptz,
    reasons text[] NOT NULL, -- one for each rejected event
    PRIMARY KEY (board_id, id)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000,
        autovacuum_vacuum_cost_delay = 0, toast.autovacuum_vacuum_scale_factor = 0,
        toast.autovacuum_vacuum_threshold = 10000, toast.autovacuum_vacuum_cost_delay = 0);

-- Deletes the messages that begin before these running totals. It waits for no retry_rejected.
CREATE FUNCTION ranking._trim_rejected(board integer, events_before bigint, bytes_before bigint)
RETURNS void LANGUAGE sql
SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
    DELETE FROM ranking._rejected WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM ranking._rejected
        WHERE board_id = board AND id < (
            SELECT id FROM ranking._rejected
            WHERE board_id = board AND id > events_before
              AND id - cardinality(reasons) >= events_before AND bytes_through - bytes >= bytes_before
            ORDER BY id LIMIT 1)
        FOR UPDATE SKIP LOCKED));
$$;

CREATE FUNCTION ranking.record(board text, event jsonb) RETURNS void
    AS 'MODULE_PATHNAME', 'ranking_record' LANGUAGE c;

COMMENT ON FUNCTION ranking.record IS 'Counts an event if, and only if, this transaction commits';

-- Moves rejected messages to the inbox, to count what they hold before `until`, if that is set.
-- Returns how many of the board's rejected events they take back.
CREATE FUNCTION ranking._requeue(board integer, until timestamptz, ids bigint[]) RETURNS bigint
LANGUAGE sql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
    WITH taken AS (
        DELETE FROM ranking._rejected
        WHERE board_id = board AND id = ANY (ids) RETURNING *
    ), queued AS (
        INSERT INTO ranking._inbox (board_id, record_time, payload, source_id, partition, "offset",
                                    key, headers, only_events, counts_from, counts_until, rejections)
        SELECT board_id, record_time, payload, source_id, partition, "offset", key, headers,
               only_events, counts_from, least(counts_until, until),
               CASE WHEN counts_until IS NULL THEN cardinality(reasons) END
        FROM taken ORDER BY id
        RETURNING rejections
    )
    SELECT coalesce(sum(rejections), 0) FROM queued
$$;

CREATE FUNCTION ranking.retry_rejected(board text) RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    retried_board integer := ranking._board_id(board);
    retried bigint;
BEGIN
    -- Keeps out replay, which rearranges the same rows.
    PERFORM FROM ranking._board WHERE id = retried_board FOR SHARE;
    retried := ranking._requeue(retried_board, NULL, ARRAY(
        SELECT id FROM ranking._rejected r
        WHERE board_id = retried_board
          AND NOT EXISTS (SELECT FROM ranking._source s WHERE s.id = r.source_id AND s.dropped)));
    PERFORM ranking._note_change(retried_board);
    RETURN retried;
END
$$;

COMMENT ON FUNCTION ranking.retry_rejected IS
    'Has the rejected events read again with the present mappings; returns how many';

-- Bytes as text, with \xNN for those that are not UTF-8 or that the database's encoding lacks.
CREATE FUNCTION ranking._readable(bytes bytea) RETURNS text
    AS 'MODULE_PATHNAME', 'ranking_readable' LANGUAGE c STABLE STRICT PARALLEL SAFE;

-- A row with counts_until is left out: the replay that made it reads the same record from Kafka.
CREATE VIEW ranking.rejected AS
SELECT b.name AS board, s.topic, r.partition, r."offset", e.reason,
       ranking._readable(r.payload) AS payload, r.payload AS payload_bytes,
       coalesce(r.only_events[e.number] + 1, e.number::integer) AS event_number,
       ranking._readable(r.key) AS key, r.record_time, r.rejected_at
FROM ranking._rejected r
JOIN ranking._board b ON b.id = r.board_id
LEFT JOIN ranking._source s ON s.id = r.source_id
CROSS JOIN LATERAL pg_catalog.unnest(r.reasons) WITH ORDINALITY AS e (reason, number)
WHERE r.counts_until IS NULL;

COMMENT ON VIEW ranking.rejected IS 'The newest events that could not be counted, and why';
COMMENT ON COLUMN ranking.rejected.board IS 'The board that rejected it';
COMMENT ON COLUMN ranking.rejected.topic IS 'The Kafka topic; null for record()';
COMMENT ON COLUMN ranking.rejected.partition IS 'The Kafka partition';
COMMENT ON COLUMN ranking.rejected."offset" IS 'The Kafka record''s offset';
COMMENT ON COLUMN ranking.rejected.reason IS 'What is wrong with the event';
COMMENT ON COLUMN ranking.rejected.payload IS 'The whole message, with \xNN for bytes that are not text';
COMMENT ON COLUMN ranking.rejected.payload_bytes IS 'The message exactly, cut just past the size limit';
COMMENT ON COLUMN ranking.rejected.event_number IS 'Which event of the message it is, from 1';
COMMENT ON COLUMN ranking.rejected.key IS 'The Kafka record''s key';
COMMENT ON COLUMN ranking.rejected.record_time IS 'The Kafka record''s timestamp';
COMMENT ON COLUMN ranking.rejected.rejected_at IS 'When it was rejected';

CREATE FUNCTION ranking.parse(board text, message text, mapping jsonb DEFAULT '{}',
                              key text DEFAULT NULL, headers jsonb DEFAULT '{}')
    RETURNS TABLE (outcome text, reason text, id text, signal text, at timestamptz, user_id text,
                   item text, price numeric, quantity numeric)
    AS 'MODULE_PATHNAME', 'ranking_parse' LANGUAGE c STABLE ROWS 1;

COMMENT ON FUNCTION ranking.parse IS
    'Shows how a message would be read, a row a line, without counting it';

-- An error if the mapping is malformed, or names a signal that the board lacks.
CREATE FUNCTION ranking._check_mapping(board text, mapping jsonb) RETURNS void
    AS 'MODULE_PATHNAME', 'ranking_check_mapping' LANGUAGE c;

-- How a source's events have fared under its present mapping.
CREATE TABLE ranking._source_tally (
    source_id integer PRIMARY KEY REFERENCES ranking._source ON DELETE CASCADE,
    counted bigint NOT NULL,
    ignored bigint NOT NULL,
    rejected bigint NOT NULL,
    misses bigint NOT NULL, -- events since the last that counted
    last_reason text NOT NULL,
    absent jsonb NOT NULL
) WITH (fillfactor = 20);

-- The commonest ignored types of each source, in a fixed number of slots.
CREATE TABLE ranking._ignored (
    board_id integer NOT NULL REFERENCES ranking._board ON DELETE CASCADE,
    source_id integer NOT NULL, -- 0 for record()
    slot integer NOT NULL,
    type bytea NOT NULL,
    reason text NOT NULL,
    events bigint NOT NULL,
    weight bigint NOT NULL, -- events, and those of the types that had the slot before
    last_seen_at timestamptz NOT NULL,
    PRIMARY KEY (board_id, source_id, slot)
) WITH (fillfactor = 50);

-- Adds two objects of counts. The second may repeat a key.
CREATE FUNCTION ranking._add_counts(counts jsonb, more json) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT coalesce(jsonb_object_agg(key, total), '{}')
            FROM (SELECT key, sum(value::bigint) AS total
                  FROM (SELECT * FROM jsonb_each_text(counts)
                        UNION ALL SELECT * FROM json_each_text(more)) AS parts
                  GROUP BY key) AS totals);
END
$$;

CREATE FUNCTION ranking._forget_tally() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    DELETE FROM ranking._source_tally WHERE source_id = OLD.id;
    DELETE FROM ranking._ignored WHERE board_id = OLD.board_id AND source_id = OLD.id;
    RETURN NULL;
END
$$;

CREATE TRIGGER remapped AFTER UPDATE ON ranking._source FOR EACH ROW
    WHEN (OLD.mapping OPERATOR(pg_catalog.<>) NEW.mapping OR NEW.dropped)
    EXECUTE FUNCTION ranking._forget_tally();

CREATE VIEW ranking.sources AS
SELECT b.name AS board, s.topic, s.mapping, s.start,
       CASE WHEN s.start <> 'earliest' THEN s.start_time END AS start_time,
       coalesce(t.counted, 0) AS accepted, coalesce(t.ignored, 0) AS ignored,
       coalesce(t.rejected, 0) AS rejected, coalesce(t.absent, '{}') AS absent
FROM ranking._source s
JOIN ranking._board b ON b.id = s.board_id
LEFT JOIN ranking._source_tally t ON t.source_id = s.id
WHERE NOT s.dropped;

COMMENT ON VIEW ranking.sources IS 'Each board''s topics, and how well their mappings fit';
COMMENT ON COLUMN ranking.sources.board IS 'The board that reads it';
COMMENT ON COLUMN ranking.sources.topic IS 'The Kafka topic';
COMMENT ON COLUMN ranking.sources.mapping IS 'How its messages are read';
COMMENT ON COLUMN ranking.sources.start IS 'Where reading began: earliest, latest or time';
COMMENT ON COLUMN ranking.sources.start_time IS 'The time from which it was read, unless earliest';
COMMENT ON COLUMN ranking.sources.accepted IS 'Events counted or found duplicates under this mapping';
COMMENT ON COLUMN ranking.sources.ignored IS 'Events ignored under this mapping';
COMMENT ON COLUMN ranking.sources.rejected IS 'Events rejected under this mapping';
COMMENT ON COLUMN ranking.sources.absent IS 'For each path of the mapping, how often it found nothing';

CREATE VIEW ranking.ignored AS
SELECT b.name AS board, s.topic, nullif(ranking._readable(i.type), '') AS type, i.events, i.reason,
       i.last_seen_at
FROM ranking._ignored i
JOIN ranking._board b ON b.id = i.board_id
LEFT JOIN ranking._source s ON s.id = i.source_id
ORDER BY b.name, i.events DESC;

COMMENT ON VIEW ranking.ignored IS 'The commonest types among ignored events, up to 100 a source';
COMMENT ON COLUMN ranking.ignored.board IS 'The board that ignored them';
COMMENT ON COLUMN ranking.ignored.topic IS 'The Kafka topic; null for record()';
COMMENT ON COLUMN ranking.ignored.type IS 'The type as the producer wrote it, if there was one';
COMMENT ON COLUMN ranking.ignored.events IS 'How many were ignored since the type entered this list';
COMMENT ON COLUMN ranking.ignored.reason IS 'Why they were ignored';
COMMENT ON COLUMN ranking.ignored.last_seen_at IS 'When the last one was ignored';

-- How far each partition has been read. A source's partitions are numbered from 0, with none left
-- out.
CREATE TABLE ranking._partition (
    source_id integer NOT NULL REFERENCES ranking._source ON DELETE CASCADE,
    partition integer NOT NULL,
    start_offset bigint NOT NULL, -- where the source started, or seek last moved it
    next_offset bigint NOT NULL,
    end_offset bigint NOT NULL,
    -- The first and last records read, by which a recreated or truncated log is told.
    first_offset bigint,
    first_fingerprint bigint,
    last_offset bigint,
    last_fingerprint bigint,
    last_time timestamptz NOT NULL DEFAULT '-infinity',
    -- After replay, the records before reread_until count only from the time reread_from on.
    reread_until bigint NOT NULL DEFAULT 0,
    reread_from timestamptz NOT NULL DEFAULT '-infinity',
    error text, -- why it is stopped
    PRIMARY KEY (source_id, partition)
) WITH (fillfactor = 20);

-- What replay needs from Kafka: no record before the least first_offset of the days from some day
-- on has counted in any of them. It is -1 if the records were in a log that has been replaced.
CREATE TABLE ranking._partition_day (
    source_id integer NOT NULL REFERENCES ranking._source ON DELETE CASCADE,
    partition integer NOT NULL,
    day_start timestamptz NOT NULL,
    first_offset bigint NOT NULL,
    PRIMARY KEY (source_id, partition, day_start)
);

CREATE TABLE ranking._gap (
    source_id integer NOT NULL REFERENCES ranking._source ON DELETE CASCADE,
    partition integer NOT NULL,
    first_offset bigint NOT NULL,
    last_offset bigint NOT NULL,
    noticed_at timestamptz NOT NULL,
    PRIMARY KEY (source_id, partition, noticed_at, first_offset)
);

-- Notes that a record holds an event that counts at this time, and forgets days past retention.
CREATE FUNCTION ranking._note_counted(source integer, part integer, record_offset bigint,
                                      at timestamptz) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    DELETE FROM ranking._partition_day
    WHERE source_id = source AND partition = part AND day_start <
        (SELECT ranking._retains_from(board_id, 'day') FROM ranking._source WHERE id = source);

    INSERT INTO ranking._partition_day AS d
    SELECT source, part, (ranking._window_at(b.timezone, 'day', at)).start, record_offset
    FROM ranking._source s JOIN ranking._board b ON b.id = s.board_id WHERE s.id = source
    ON CONFLICT (source_id, partition, day_start) DO UPDATE SET first_offset = excluded.first_offset
    WHERE excluded.first_offset < d.first_offset;
END
$$;

-- A topic's partitions as Kafka has them now; no rows if there is no such topic. at_time is where
-- the records from `at` on begin. The arrays have an element a partition: the offset of a record to
-- take the fingerprint of, and a time to use instead of `at`.
CREATE FUNCTION ranking._survey(topic text, at timestamptz DEFAULT NULL,
                                offsets bigint[] DEFAULT '{}', times timestamptz[] DEFAULT '{}')
    RETURNS TABLE (partition integer, low bigint, high bigint, at_time bigint, fingerprint bigint,
                   may_compact boolean)
    AS 'MODULE_PATHNAME', 'ranking_survey' LANGUAGE c;

CREATE VIEW ranking.partitions AS
SELECT b.name AS board, s.topic, p.partition, p.start_offset, p.next_offset, p.end_offset,
       greatest(p.end_offset - p.next_offset, 0) AS lag,
       nullif(p.last_time, '-infinity') AS last_record_at, p.error
FROM ranking._partition p
JOIN ranking._source s ON s.id = p.source_id AND NOT s.dropped
JOIN ranking._board b ON b.id = s.board_id;

COMMENT ON VIEW ranking.partitions IS 'How far each board has read each Kafka partition';
COMMENT ON COLUMN ranking.partitions.board IS 'The board that reads it';
COMMENT ON COLUMN ranking.partitions.topic IS 'The Kafka topic';
COMMENT ON COLUMN ranking.partitions.partition IS 'The partition''s number';
COMMENT ON COLUMN ranking.partitions.start_offset IS 'Where the source started, or seek last moved it';
COMMENT ON COLUMN ranking.partitions.next_offset IS 'The first offset that is not counted yet';
COMMENT ON COLUMN ranking.partitions.end_offset IS 'The high watermark, when the worker last saw it';
COMMENT ON COLUMN ranking.partitions.lag IS 'Offsets left to read';
COMMENT ON COLUMN ranking.partitions.last_record_at IS 'The timestamp of the last record read';
COMMENT ON COLUMN ranking.partitions.error IS 'Why the partition is stopped, if it is';

CREATE VIEW ranking.gaps AS
SELECT b.name AS board, s.topic, g.partition, g.first_offset, g.last_offset,
       g.last_offset - g.first_offset + 1 AS lost, g.noticed_at
FROM ranking._gap g
JOIN ranking._source s ON s.id = g.source_id
JOIN ranking._board b ON b.id = s.board_id;

COMMENT ON VIEW ranking.gaps IS 'Records that Kafka deleted before a board had read them';
COMMENT ON COLUMN ranking.gaps.board IS 'The board that missed them';
COMMENT ON COLUMN ranking.gaps.topic IS 'The Kafka topic';
COMMENT ON COLUMN ranking.gaps.partition IS 'The partition''s number';
COMMENT ON COLUMN ranking.gaps.first_offset IS 'The first offset that was missed';
COMMENT ON COLUMN ranking.gaps.last_offset IS 'The last offset that was missed';
COMMENT ON COLUMN ranking.gaps.lost IS 'How many offsets were missed';
COMMENT ON COLUMN ranking.gaps.noticed_at IS 'When the worker found them gone';

-- Reads `start`: its kind as in ranking._source, and its time. A time with no zone is the board's.
-- It may be text or a time; by way of JSON, a time is spelt alike under every DateStyle.
CREATE FUNCTION ranking._parse_start(board text, given anycompatible, OUT kind text,
                                     OUT at timestamptz)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET timezone = 'UTC' AS $$
DECLARE
    start text;
    zone text := (SELECT timezone FROM ranking._board WHERE id = ranking._board_id(board));
BEGIN
    -- For a type of the caller's, to_jsonb would run the caller's cast with our rights.
    PERFORM ranking._check_value(
        'type of start', pg_typeof(given),
        pg_typeof(given) = ANY ('{text,varchar,timestamptz,timestamp,date}'::regtype[]),
        'Give text, a timestamp or a date.');
    start := to_jsonb(given) #>> '{}';
    kind := lower(btrim(start));
    at := ranking._now();
    IF kind IN ('earliest', 'latest') THEN
        RETURN;
    END IF;

    kind := 'time';
    PERFORM set_config('timezone', zone, true);
    BEGIN
        at := start::timestamptz;
    EXCEPTION WHEN data_exception THEN
        at := NULL;
    END;
    -- The order of day and month in 03/04/2026 would depend on the session.
    PERFORM ranking._check_value(
        'start', start, isfinite(at) AND start !~ '^\s*\d\d?\D',
        'Give ''earliest'', ''latest'' or a time such as ''2026-03-14 09:00+09''.');
END
$$;

-- Locks the board for a change to one of its sources; an error if it has no such source.
CREATE FUNCTION ranking._edit_source(board text, topic text) RETURNS ranking._source
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    edited_board integer := (ranking._edit_board(board)).id;
    source ranking._source;
BEGIN
    SELECT * INTO source FROM ranking._source s
    WHERE s.board_id = edited_board AND s.topic = _edit_source.topic AND NOT s.dropped;
    IF NOT FOUND THEN
        RAISE 'board "%" has no source "%"', board, topic USING ERRCODE = 'undefined_object',
            HINT = 'ranking.sources lists the sources, and ranking.add_source adds one.';
    END IF;
    RETURN source;
END
$$;

-- Pins `latest` to the topic's ends as they are now, since the worker may start much later.
CREATE FUNCTION ranking._start_at_ends(source ranking._source) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    INSERT INTO ranking._partition (source_id, partition, start_offset, next_offset, end_offset)
    SELECT source.id, partition, high, high, high FROM ranking._survey(source.topic);
EXCEPTION WHEN connection_failure OR config_file_error THEN
    RAISE WARNING 'topic "%" will be read from the first record with a timestamp of now or later',
        source.topic USING DETAIL = format('Its end is not known: %s.', SQLERRM);
    UPDATE ranking._source SET start = 'time' WHERE id = source.id;
END
$$;

CREATE FUNCTION ranking.add_source(board text, topic text, mapping jsonb DEFAULT '{}',
                                   start anycompatible DEFAULT 'earliest'::text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_column
DECLARE
    edited_board integer := (ranking._edit_board(board)).id;
    point record := ranking._parse_start(board, start);
    source ranking._source;
BEGIN
    PERFORM ranking._check_value(
        'topic', topic, topic COLLATE "C" ~ '^[a-zA-Z0-9._-]{1,249}$' AND topic NOT IN ('.', '..'),
        'Kafka allows up to 249 ASCII letters, digits, dots, hyphens and underscores.');
    mapping := coalesce(mapping, '{}');
    PERFORM ranking._check_mapping(board, mapping);

    INSERT INTO ranking._source AS s (board_id, topic, mapping, start, start_time)
    VALUES (edited_board, add_source.topic, add_source.mapping, point.kind, point.at)
    ON CONFLICT (board_id, topic) DO UPDATE SET mapping = excluded.mapping, dropped = false
    WHERE s.dropped
    RETURNING * INTO source;
    IF NOT FOUND THEN
        RAISE 'board "%" already has source "%"', board, topic USING ERRCODE = 'duplicate_object',
            HINT = 'ranking.alter_source changes its mapping, and ranking.seek its position.';
    END IF;

    IF EXISTS (SELECT FROM ranking._partition WHERE source_id = source.id) THEN
        RAISE NOTICE 'topic "%" resumes where board "%" left it', topic, board
            USING HINT = 'ranking.seek skips ahead, and ranking.replay counts again.';
        RETURN;
    END IF;
    UPDATE ranking._source SET start = point.kind, start_time = point.at WHERE id = source.id;
    IF point.kind = 'latest' THEN
        PERFORM ranking._start_at_ends(source);
    END IF;
END
$$;

COMMENT ON FUNCTION ranking.add_source IS
    'Counts a Kafka topic''s events on a board, from ''earliest'', ''latest'' or a time';

CREATE FUNCTION ranking.alter_source(board text, topic text, mapping jsonb DEFAULT NULL,
                                     start anycompatible DEFAULT NULL::text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    source ranking._source := ranking._edit_source(board, topic);
BEGIN
    IF mapping IS NOT NULL THEN
        PERFORM ranking._check_mapping(board, mapping);
        UPDATE ranking._source SET mapping = alter_source.mapping WHERE id = source.id;
    END IF;
    IF start IS NOT NULL THEN
        PERFORM ranking.seek(board, topic, start);
    END IF;
END
$$;

COMMENT ON FUNCTION ranking.alter_source IS
    'Replaces the mapping for the records not read yet; a start is passed to seek';

CREATE FUNCTION ranking.drop_source(board text, topic text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    source ranking._source := ranking._edit_source(board, topic);
BEGIN
    UPDATE ranking._source SET dropped = true WHERE id = source.id;
END
$$;

COMMENT ON FUNCTION ranking.drop_source IS 'Stops reading a topic; what it has counted stays';

-- Surveys a source's partitions, and tells which are no longer the log that was read. Those that
-- Kafka no longer has come with null bounds.
CREATE FUNCTION ranking._examine(source ranking._source, at timestamptz)
    RETURNS TABLE (partition integer, low bigint, high bigint, at_time bigint, may_compact boolean,
                   replaced boolean)
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH known AS (SELECT * FROM ranking._partition WHERE source_id = source.id)
    SELECT partition, k.low, k.high, k.at_time, k.may_compact,
           k.high IS NULL OR coalesce(k.high < p.next_offset, false)
               OR coalesce(k.fingerprint <> p.last_fingerprint,
                           p.error IS NOT NULL OR p.last_offset >= k.low AND NOT k.may_compact, false)
    FROM known p FULL JOIN ranking._survey(
        source.topic, at, ARRAY(SELECT last_offset FROM known ORDER BY partition)) k USING (partition)
$$;

-- For each partition of a replaced log, the offset before which its records may have been counted.
-- That is null in a log that was made anew. One that was only truncated still begins as it did, and
-- what is new in it is later than the last record read.
CREATE FUNCTION ranking._surviving(source ranking._source)
    RETURNS TABLE (partition integer, until bigint)
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH known AS (SELECT * FROM ranking._partition WHERE source_id = source.id)
    SELECT partition, least(k.at_time, p.next_offset)
    FROM known p JOIN ranking._survey(
        source.topic, NULL, ARRAY(SELECT first_offset FROM known ORDER BY partition),
        ARRAY(SELECT last_time + interval '1 ms' FROM known ORDER BY partition)) k USING (partition)
    WHERE p.first_offset < k.high
      AND coalesce(k.fingerprint = p.first_fingerprint, p.first_offset < k.low OR k.may_compact)
$$;

-- Sets partitions of a replaced log to their targets, but past whatever they have counted.
CREATE FUNCTION ranking._restart_partitions(source ranking._source, parts integer[],
                                            targets bigint[]) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    UPDATE ranking._partition p
    SET start_offset = m.target, next_offset = m.target, end_offset = m.target,
        first_offset = CASE WHEN m.truncated THEN p.first_offset END, last_offset = NULL,
        reread_until = 0, error = NULL
    FROM (SELECT t.partition, greatest(t.target, s.until) AS target, s.until IS NOT NULL AS truncated
          FROM unnest(parts, targets) t (partition, target)
          LEFT JOIN ranking._surviving(source) s USING (partition)
          WHERE t.target IS NOT NULL) m
    WHERE p.source_id = source.id AND p.partition = m.partition;

    DELETE FROM ranking._partition p USING unnest(parts, targets) t (partition, target)
    WHERE p.source_id = source.id AND p.partition = t.partition AND t.target IS NULL;

    UPDATE ranking._partition_day SET first_offset = -1
    WHERE source_id = source.id AND partition = ANY (parts);
$$;

CREATE FUNCTION ranking.seek(board text, topic text, start anycompatible) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    source ranking._source := ranking._edit_source(board, topic);
    point record := ranking._parse_start(board, start);
    log record;
    exists_in_kafka boolean := false;
    stays boolean := false;
    replaced_parts integer[];
    replaced_targets bigint[];
BEGIN
    FOR log IN
        SELECT e.*, p.next_offset,
               CASE point.kind WHEN 'latest' THEN e.high ELSE e.at_time END AS target
        FROM ranking._examine(source, CASE point.kind WHEN 'time' THEN point.at END) e
        LEFT JOIN ranking._partition p ON p.source_id = source.id AND p.partition = e.partition
    LOOP
        exists_in_kafka := exists_in_kafka OR log.high IS NOT NULL;
        IF log.replaced THEN
            replaced_parts := replaced_parts || log.partition;
            replaced_targets := replaced_targets || log.target;
        ELSIF log.next_offset IS NULL THEN
            INSERT INTO ranking._partition (source_id, partition, start_offset, next_offset, end_offset)
            VALUES (source.id, log.partition, log.target, log.target, log.high);
        ELSIF log.target > log.next_offset AND point.kind <> 'earliest' THEN
            UPDATE ranking._partition
            SET start_offset = log.target, next_offset = log.target, end_offset = log.high,
                last_offset = NULL, error = NULL
            WHERE source_id = source.id AND partition = log.partition;
        ELSE
            stays := stays OR log.target < log.next_offset;
        END IF;
    END LOOP;

    IF NOT exists_in_kafka THEN
        RAISE 'Kafka has no topic "%"', topic USING ERRCODE = 'undefined_object',
            HINT = 'Create it first, or call ranking.drop_source.';
    ELSIF replaced_parts IS NOT NULL THEN
        PERFORM ranking._restart_partitions(source, replaced_parts, replaced_targets);
    ELSIF stays THEN
        RAISE NOTICE 'topic "%" is not moved back, as no record may count twice', topic
            USING HINT = 'ranking.replay discards totals and counts them again.';
    END IF;
END
$$;

COMMENT ON FUNCTION ranking.seek IS
    'Skips ahead to ''latest'' or a time; goes back only in a topic that was recreated';

-- The instant from which replay discards. An unfinished replay from an earlier day is taken in, as
-- a partition can be read again from only one time.
CREATE FUNCTION ranking._replay_start(board ranking._board, since date) RETURNS timestamptz
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT least(
        greatest((ranking._window_at(board.timezone, 'day',
                                     (since + time '12:00') AT TIME ZONE board.timezone)).start,
                 ranking._retains_from(board.id, 'day')),
        (SELECT min(p.reread_from)
         FROM ranking._partition p JOIN ranking._source s ON s.id = p.source_id
         WHERE s.board_id = board.id AND NOT s.dropped AND p.next_offset < p.reread_until))
$$;

-- Refuses a replay that would lose counted events or, if it is forced, warns of it.
CREATE FUNCTION ranking._replay_loses(reason text, force boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF force IS NOT TRUE THEN
        RAISE 'Kafka cannot restore all that replay would discard: %', reason
            USING ERRCODE = 'object_not_in_prerequisite_state',
            HINT = 'Choose a later day, or pass force => true and reload the rest with ranking.record.';
    END IF;
    RAISE WARNING 'replay discards events that Kafka may not restore: %', reason;
END
$$;

-- The re-read takes over a rejected message's events from `since` on. For those before, the message
-- is tried again from its stored copy.
CREATE FUNCTION ranking._hand_over_rejected(source ranking._source, part integer,
                                            from_offset bigint, since timestamptz) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    UPDATE ranking._inbox SET counts_until = least(counts_until, since)
    WHERE board_id = source.board_id AND source_id = source.id AND partition = part
      AND "offset" >= from_offset;

    SELECT ranking._requeue(source.board_id, since, ARRAY(
        SELECT id FROM ranking._rejected
        WHERE board_id = source.board_id AND source_id = source.id AND partition = part
          AND "offset" >= from_offset));
$$;

-- Moves a source back to the first record that can hold an event from `since` on. No event is more
-- than an hour ahead of its record.
CREATE FUNCTION ranking._rewind(source ranking._source, since timestamptz, force boolean)
    RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    log record;
    loss text;
    target bigint;
BEGIN
    FOR log IN
        SELECT e.*, p.start_offset, p.next_offset,
               (SELECT min(first_offset) FROM ranking._partition_day d
                WHERE d.source_id = source.id AND d.partition = p.partition
                  AND d.day_start >= since) AS needed
        FROM ranking._examine(source, since - interval '1 hour') e
        JOIN ranking._partition p ON p.source_id = source.id AND p.partition = e.partition
        ORDER BY p.partition
    LOOP
        IF log.replaced AND log.high IS NOT NULL THEN
            RAISE 'partition % of topic "%" was recreated or truncated', log.partition, source.topic
                USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Call ranking.seek first.';
        END IF;

        loss := CASE WHEN log.needed IS NULL THEN NULL
                     WHEN log.high IS NULL THEN 'no longer exists'
                     WHEN log.needed < log.start_offset THEN 'was moved by seek since'
                     WHEN log.needed < log.low THEN 'has lost records to retention'
                     WHEN log.may_compact THEN 'is compacted, or Kafka will not say that it is not'
                END;
        IF loss IS NOT NULL THEN
            PERFORM ranking._replay_loses(
                format('partition %s of topic "%s" %s', log.partition, source.topic, loss), force);
        END IF;
        CONTINUE WHEN log.high IS NULL;

        target := least(log.next_offset,
                        greatest(log.start_offset, log.low, least(log.at_time, log.needed)));
        UPDATE ranking._partition
        SET reread_until = greatest(reread_until, next_offset), reread_from = since,
            next_offset = target, last_offset = CASE WHEN last_offset < target THEN last_offset END,
            last_time = least(last_time, since)
        WHERE source_id = source.id AND partition = log.partition;
        PERFORM ranking._hand_over_rejected(source, log.partition, target, since);
    END LOOP;
END
$$;

CREATE FUNCTION ranking.replay(board text, since date, force boolean DEFAULT false) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    edited ranking._board := ranking._edit_board(board);
    discard_from timestamptz;
    source ranking._source;
BEGIN
    PERFORM ranking._check_value('since', since, isfinite(since), 'Give the first day to recount.');
    discard_from := ranking._replay_start(edited, since);

    IF EXISTS (SELECT FROM ranking._window
               WHERE board_id = edited.id AND start >= discard_from AND recorded) THEN
        PERFORM ranking._replay_loses('some events came from ranking.record', force);
    END IF;
    FOR source IN SELECT * FROM ranking._source WHERE board_id = edited.id ORDER BY id LOOP
        IF NOT source.dropped THEN
            PERFORM ranking._rewind(source, discard_from, force);
        ELSIF EXISTS (SELECT FROM ranking._partition_day
                      WHERE source_id = source.id AND day_start >= discard_from) THEN
            PERFORM ranking._replay_loses(format('source "%s" was dropped', source.topic), force);
        END IF;
        DELETE FROM ranking._partition_day WHERE source_id = source.id AND day_start >= discard_from;
    END LOOP;

    DELETE FROM ranking._window WHERE board_id = edited.id AND start >= discard_from;
    DELETE FROM ranking._event_ids WHERE board_id = edited.id AND day_start >= discard_from;
    UPDATE ranking._progress SET replaying = true, sequence = sequence + 1 WHERE board_id = edited.id;
END
$$;

COMMENT ON FUNCTION ranking.replay IS
    'Discards the totals and ids from a day on, and counts them again from Kafka';

-- The packed totals as rows. A join on window_id, or on item too, becomes a lookup.

CREATE FUNCTION ranking._totals_handler() RETURNS fdw_handler
    AS 'MODULE_PATHNAME', 'ranking_totals_handler' LANGUAGE c;

CREATE FOREIGN DATA WRAPPER ranking_totals HANDLER ranking._totals_handler;
COMMENT ON FOREIGN DATA WRAPPER ranking_totals IS 'Unpacks the totals behind ranking''s metrics.';
CREATE SERVER ranking_totals FOREIGN DATA WRAPPER ranking_totals;
COMMENT ON SERVER ranking_totals IS 'The totals that ranking stores in this database.';

CREATE FOREIGN TABLE ranking._totals (
    window_id bigint NOT NULL,
    item text NOT NULL,
    signal_id smallint NOT NULL,
    lines bigint NOT NULL,
    total numeric NOT NULL
) SERVER ranking_totals;

-- Two things keep any plan from reading more than it needs. The window's id is made to depend on
-- the board, so the conditions on both come first. And signals are named from an array, built once
-- a board, as a join could read each window once for every signal.
CREATE VIEW ranking._metrics AS
SELECT b.name AS board, w.period, w.start, w.day, t.item, b.signals[t.signal_id] AS signal,
       t.lines, t.total
FROM (SELECT id, name,
             ARRAY(SELECT s.name FROM generate_series(1, last_signal_id) signal_id
                   LEFT JOIN ranking._signal s ON s.board_id = _board.id AND s.id = signal_id
                   ORDER BY signal_id) AS signals
      FROM ranking._board OFFSET 0) b
JOIN ranking._window w ON w.board_id = b.id
JOIN ranking._totals t ON t.window_id = CASE WHEN w.board_id = b.id THEN w.id END
WHERE b.signals[t.signal_id] IS NOT NULL;

CREATE VIEW ranking.hourly_metrics AS
SELECT board, start AS window_start, item, signal, lines, total
FROM ranking._metrics WHERE period = 'hour';
COMMENT ON VIEW ranking.hourly_metrics IS 'Totals by hour, item and signal, as of the last commit.';
COMMENT ON COLUMN ranking.hourly_metrics.board IS 'The board''s name.';
COMMENT ON COLUMN ranking.hourly_metrics.window_start IS 'When the hour began.';
COMMENT ON COLUMN ranking.hourly_metrics.item IS 'The item, hidden or not.';
COMMENT ON COLUMN ranking.hourly_metrics.signal IS 'The kind of event.';
COMMENT ON COLUMN ranking.hourly_metrics.lines IS 'How many lines were counted.';
COMMENT ON COLUMN ranking.hourly_metrics.total IS 'The sum of their values, before weighting.';

CREATE VIEW ranking.daily_metrics AS
SELECT board, day, item, signal, lines, total
FROM ranking._metrics WHERE period = 'day';
COMMENT ON VIEW ranking.daily_metrics IS 'Totals by day, item and signal, as of the last commit.';
COMMENT ON COLUMN ranking.daily_metrics.board IS 'The board''s name.';
COMMENT ON COLUMN ranking.daily_metrics.day IS 'The date in the board''s time zone.';
COMMENT ON COLUMN ranking.daily_metrics.item IS 'The item, hidden or not.';
COMMENT ON COLUMN ranking.daily_metrics.signal IS 'The kind of event.';
COMMENT ON COLUMN ranking.daily_metrics.lines IS 'How many lines were counted.';
COMMENT ON COLUMN ranking.daily_metrics.total IS 'The sum of their values, before weighting.';
-- The readers. They answer from Redis or else from PostgreSQL, with no table rights of the caller's.
CREATE TYPE ranking.ranked AS (rank bigint, item text, score float8);
COMMENT ON TYPE ranking.ranked IS 'an item''s standing in one window';
COMMENT ON COLUMN ranking.ranked.rank IS 'one more than the number of items that score higher';
COMMENT ON COLUMN ranking.ranked.item IS 'the item, as its events name it';
COMMENT ON COLUMN ranking.ranked.score IS 'its weighted totals, plus what it carries';

CREATE TYPE ranking.charted AS (
    rank bigint, item text, score float8,
    name text, previous_rank bigint, change bigint, is_new boolean
);
COMMENT ON TYPE ranking.charted IS 'an item''s standing, against the window one step earlier';
COMMENT ON COLUMN ranking.charted.rank IS 'one more than the number of items that score higher';
COMMENT ON COLUMN ranking.charted.item IS 'the item, as its events name it';
COMMENT ON COLUMN ranking.charted.score IS 'its weighted totals, plus what it carries';
COMMENT ON COLUMN ranking.charted.name IS 'its name in ranking.items';
COMMENT ON COLUMN ranking.charted.previous_rank IS 'its rank one step earlier, if it had one';
COMMENT ON COLUMN ranking.charted.change IS 'ranks climbed; negative for a fall';
COMMENT ON COLUMN ranking.charted.is_new IS 'whether it was unranked one step earlier';

-- The readers' checks, for those written in SQL. Returns at, or the time now if that is null.
CREATE FUNCTION ranking._readable_at(board text, period text, at timestamptz) RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'ranking_readable_at' LANGUAGE c STABLE PARALLEL RESTRICTED;

CREATE FUNCTION ranking.top(board text, period text DEFAULT 'day', n bigint DEFAULT 20,
                            skip bigint DEFAULT 0, at timestamptz DEFAULT NULL,
                            segment text DEFAULT NULL)
    RETURNS SETOF ranking.ranked
    AS 'MODULE_PATHNAME', 'ranking_top' LANGUAGE c STABLE PARALLEL RESTRICTED ROWS 20 COST 1000;
COMMENT ON FUNCTION ranking.top IS 'the n best items of a window, after the first skip';

CREATE FUNCTION ranking.rank_of(board text, item text, period text DEFAULT 'day',
                                at timestamptz DEFAULT NULL, segment text DEFAULT NULL)
    RETURNS ranking.ranked
    AS 'MODULE_PATHNAME', 'ranking_rank_of' LANGUAGE c STABLE PARALLEL RESTRICTED COST 1000;
COMMENT ON FUNCTION ranking.rank_of IS 'an item''s rank and score, which are null if it is unranked';

CREATE FUNCTION ranking.ranks_of(board text, items text[], period text DEFAULT 'day',
                                 at timestamptz DEFAULT NULL, segment text DEFAULT NULL)
    RETURNS SETOF ranking.ranked
    AS 'MODULE_PATHNAME', 'ranking_ranks_of'
    LANGUAGE c STABLE PARALLEL RESTRICTED ROWS 20 COST 1000;
COMMENT ON FUNCTION ranking.ranks_of IS 'rank_of for each element of an array, in one round trip';

CREATE FUNCTION ranking.around(board text, item text, period text DEFAULT 'day',
                               n bigint DEFAULT 5, at timestamptz DEFAULT NULL,
                               segment text DEFAULT NULL)
    RETURNS SETOF ranking.ranked
    AS 'MODULE_PATHNAME', 'ranking_around' LANGUAGE c STABLE PARALLEL RESTRICTED ROWS 11 COST 1000;
COMMENT ON FUNCTION ranking.around IS 'an item, with the n items above it and the n below';

CREATE FUNCTION ranking.size(board text, period text DEFAULT 'day', at timestamptz DEFAULT NULL,
                             segment text DEFAULT NULL)
    RETURNS bigint
    AS 'MODULE_PATHNAME', 'ranking_size' LANGUAGE c STABLE PARALLEL RESTRICTED COST 1000;
COMMENT ON FUNCTION ranking.size IS 'how many items are ranked in a window';

CREATE FUNCTION ranking.percentile_of(board text, item text, period text DEFAULT 'day',
                                      at timestamptz DEFAULT NULL, segment text DEFAULT NULL)
    RETURNS float8
    AS 'MODULE_PATHNAME', 'ranking_percentile_of' LANGUAGE c STABLE PARALLEL RESTRICTED COST 1000;
COMMENT ON FUNCTION ranking.percentile_of IS
    'the percentage of ranked items that score no higher than this one';

CREATE FUNCTION ranking.chart(board text, period text DEFAULT 'day', n bigint DEFAULT 20,
                              skip bigint DEFAULT 0, at timestamptz DEFAULT NULL,
                              segment text DEFAULT NULL)
    RETURNS SETOF ranking.charted
    AS 'MODULE_PATHNAME', 'ranking_chart' LANGUAGE c STABLE PARALLEL RESTRICTED ROWS 20 COST 1000;
COMMENT ON FUNCTION ranking.chart IS 'top, with names and the change since the window before';

CREATE FUNCTION ranking.movers(board text, period text DEFAULT 'day', n bigint DEFAULT 20,
                               among bigint DEFAULT 1000, at timestamptz DEFAULT NULL,
                               segment text DEFAULT NULL)
    RETURNS SETOF ranking.charted
    AS 'MODULE_PATHNAME', 'ranking_movers' LANGUAGE c STABLE PARALLEL RESTRICTED ROWS 20 COST 1000;
COMMENT ON FUNCTION ranking.movers IS 'the n largest climbs among a window''s best items';
-- A foreign table, because a function in FROM is read to its end and hides its order.
CREATE FUNCTION ranking._live_handler() RETURNS fdw_handler
    AS 'MODULE_PATHNAME', 'ranking_live_handler' LANGUAGE c STRICT;
CREATE FOREIGN DATA WRAPPER ranking HANDLER ranking._live_handler;
COMMENT ON FOREIGN DATA WRAPPER ranking IS 'serves ranking.live';
CREATE SERVER ranking FOREIGN DATA WRAPPER ranking;
COMMENT ON SERVER ranking IS 'serves ranking.live';

CREATE FOREIGN TABLE ranking.live (
    board text NOT NULL,
    period text NOT NULL,
    place bigint NOT NULL,
    rank bigint NOT NULL,
    item text NOT NULL,
    item_id bigint,
    score float8 NOT NULL
) SERVER ranking;
COMMENT ON FOREIGN TABLE ranking.live IS
    'the current window of each live period, to join and filter; order by place or rank';
COMMENT ON COLUMN ranking.live.board IS 'the board''s name';
COMMENT ON COLUMN ranking.live.period IS 'hour, day, week, month, 24h, 7d or 30d';
COMMENT ON COLUMN ranking.live.place IS 'the position in the list: 1, 2, 3, 4';
COMMENT ON COLUMN ranking.live.rank IS 'like place, but shared by equal scores: 1, 2, 2, 4';
COMMENT ON COLUMN ranking.live.item IS 'the item, as its events name it';
COMMENT ON COLUMN ranking.live.item_id IS 'the item as a bigint, if it is spelt as one';
COMMENT ON COLUMN ranking.live.score IS 'its weighted totals, plus what it carries';

-- History: the first places of every closed hour and day, in plain tables.

CREATE TABLE ranking.hourly_top (
    board text NOT NULL,
    window_start timestamptz NOT NULL,
    place bigint NOT NULL,
    rank bigint NOT NULL,
    item text NOT NULL,
    score float8 NOT NULL,
    PRIMARY KEY (board, window_start, place)
);
CREATE INDEX hourly_top_item ON ranking.hourly_top (board, item, window_start);
COMMENT ON TABLE ranking.hourly_top IS 'The first places of each closed hour, kept for good.';
COMMENT ON COLUMN ranking.hourly_top.board IS 'The board''s name.';
COMMENT ON COLUMN ranking.hourly_top.window_start IS 'When the hour began.';
COMMENT ON COLUMN ranking.hourly_top.place IS 'The position in the list: 1, 2, 3, 4.';
COMMENT ON COLUMN ranking.hourly_top.rank IS 'The rank, which equal scores share: 1, 2, 2, 4.';
COMMENT ON COLUMN ranking.hourly_top.item IS 'The item, hidden or not.';
COMMENT ON COLUMN ranking.hourly_top.score IS
    'Its score, by the weights in force when this was written.';

CREATE TABLE ranking.daily_top (
    board text NOT NULL,
    day date NOT NULL,
    place bigint NOT NULL,
    rank bigint NOT NULL,
    item text NOT NULL,
    score float8 NOT NULL,
    PRIMARY KEY (board, day, place)
);
CREATE INDEX daily_top_item ON ranking.daily_top (board, item, day);
COMMENT ON TABLE ranking.daily_top IS 'The first places of each closed day, kept for good.';
COMMENT ON COLUMN ranking.daily_top.board IS 'The board''s name.';
COMMENT ON COLUMN ranking.daily_top.day IS 'The date in the board''s time zone.';
COMMENT ON COLUMN ranking.daily_top.place IS 'The position in the list: 1, 2, 3, 4.';
COMMENT ON COLUMN ranking.daily_top.rank IS 'The rank, which equal scores share: 1, 2, 2, 4.';
COMMENT ON COLUMN ranking.daily_top.item IS 'The item, hidden or not.';
COMMENT ON COLUMN ranking.daily_top.score IS
    'Its score, by the weights in force when this was written.';

-- For each window that history has, the revisions of the stored windows it was made from: its own,
-- then the six that may carry into it, with 0 for any that had no totals.
CREATE TABLE ranking._backup (
    board_id integer NOT NULL REFERENCES ranking._board ON DELETE CASCADE,
    period text NOT NULL,
    start timestamptz NOT NULL,
    revisions bigint[] NOT NULL,
    rests_until timestamptz NOT NULL, -- the worker does not rewrite it sooner
    PRIMARY KEY (board_id, period, start)
);

-- Whoever writes a board's history locks this row. It also says when there was last nothing to do.
CREATE TABLE ranking._backup_state (
    board_id integer NOT NULL REFERENCES ranking._board ON DELETE CASCADE,
    period text NOT NULL,
    complete_for text, -- ranking._closed_digest()
    PRIMARY KEY (board_id, period)
);

-- Has backup write again the windows whose rows were all deleted, if they are within retention.
CREATE FUNCTION ranking._forget_backups(board text, unit text, starts timestamptz[])
RETURNS void LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    UPDATE ranking._backup_state s SET complete_for = NULL FROM ranking._board b
    WHERE b.name = board AND s.board_id = b.id AND s.period = unit;

    DELETE FROM ranking._backup w USING ranking._board b
    WHERE b.name = board AND w.board_id = b.id AND w.period = unit AND w.start = ANY (starts)
      AND w.start >= ranking._retains_from(b.id, unit);
$$;

CREATE FUNCTION ranking._history_deleted() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    unit text := TG_ARGV[0];
BEGIN
    IF TG_OP = 'TRUNCATE' THEN
        PERFORM ranking._forget_backups(b.name, unit, array_agg(w.start))
        FROM ranking._board b JOIN ranking._backup w ON w.board_id = b.id GROUP BY b.name;
    ELSIF unit = 'hour' THEN
        PERFORM ranking._forget_backups(board, unit, array_agg(window_start))
        FROM (SELECT DISTINCT board, window_start FROM old_rows) gone
        WHERE NOT EXISTS (SELECT FROM ranking.hourly_top h
                          WHERE (h.board, h.window_start) = (gone.board, gone.window_start))
        GROUP BY board;
    ELSE
        PERFORM ranking._forget_backups(board, unit, array_agg(w.start))
        FROM (SELECT DISTINCT board, day FROM old_rows) gone
        JOIN ranking._board b ON b.name = board,
             ranking._window_at(b.timezone, unit, timezone(b.timezone, day + time '12:00')) w
        WHERE NOT EXISTS (SELECT FROM ranking.daily_top d
                          WHERE (d.board, d.day) = (gone.board, gone.day))
        GROUP BY board;
    END IF;
    RETURN NULL;
END
$$;

CREATE TRIGGER deleted AFTER DELETE ON ranking.hourly_top REFERENCING OLD TABLE AS old_rows
    FOR EACH STATEMENT EXECUTE FUNCTION ranking._history_deleted('hour');
CREATE TRIGGER deleted AFTER DELETE ON ranking.daily_top REFERENCING OLD TABLE AS old_rows
    FOR EACH STATEMENT EXECUTE FUNCTION ranking._history_deleted('day');
CREATE TRIGGER truncated AFTER TRUNCATE ON ranking.hourly_top
    FOR EACH STATEMENT EXECUTE FUNCTION ranking._history_deleted('hour');
CREATE TRIGGER truncated AFTER TRUNCATE ON ranking.daily_top
    FOR EACH STATEMENT EXECUTE FUNCTION ranking._history_deleted('day');

-- Writes history from the totals, whenever it lacks a closed window or has one that is out of date.

-- Changes whenever a window closes or a closed one's totals change, and costs one short scan.
CREATE FUNCTION ranking._closed_digest(b ranking._board, unit text, open_from timestamptz)
RETURNS text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT concat_ws(' ', extract(epoch FROM open_from), count(*), sum(id), sum(revision))
    FROM ranking._window WHERE board_id = b.id AND period = unit AND start < open_from
$$;

-- The closed windows whose sources have changed, and their revisions now. A change beyond the reach
-- of carry is only noted, lest a higher carry bring it to light and rewrite history. A window
-- follows its totals when replay takes them away, but not once expiry may have.
CREATE FUNCTION ranking._backups_due(b ranking._board, unit text, open_from timestamptz)
RETURNS TABLE (start timestamptz, revisions bigint[], needs_writing boolean,
               rests_until timestamptz)
LANGUAGE sql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    WITH RECURSIVE reached (start, steps, revision) AS (
        SELECT start, 0, revision FROM ranking._window
        WHERE board_id = b.id AND period = unit AND start < open_from
        UNION ALL
        SELECT w.finish, steps + 1, revision
        FROM reached r, ranking._window_at(b.timezone, unit, r.start) w
        WHERE steps < 6 AND w.finish < open_from
    ), sources AS (
        SELECT start, jsonb_object_agg(steps, revision) AS by_steps FROM reached GROUP BY start
    ), written AS (
        SELECT * FROM ranking._backup WHERE board_id = b.id AND period = unit AND start < open_from
    )
    SELECT start, compared.revisions,
           written.revisions IS NULL
               OR compared.nearest_change <= (SELECT count(*) FROM ranking._carry_factors(b.carry)),
           written.rests_until
    FROM sources FULL JOIN written USING (start), LATERAL (
        SELECT array_agg(latest ORDER BY steps) AS revisions,
               min(steps) FILTER (WHERE latest > noted OR latest < noted
                                        AND start >= (SELECT ranking._retains_from(b.id, unit)))
                   AS nearest_change
        FROM generate_series(0, 6) steps,
             LATERAL (SELECT coalesce((by_steps -> steps::text)::bigint, 0),
                             written.revisions[steps + 1]) revision (latest, noted)) compared
    WHERE written.revisions IS NULL OR compared.nearest_change IS NOT NULL
$$;

-- Returns whether history had, or now has, any rows for the window.
CREATE FUNCTION ranking._write_window(b ranking._board, unit text, at timestamptz)
RETURNS boolean LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    local_date date := timezone(b.timezone, at);
    had_rows boolean;
BEGIN
    IF unit = 'hour' THEN
        DELETE FROM ranking.hourly_top WHERE board = b.name AND window_start = at;
        had_rows := FOUND;
        INSERT INTO ranking.hourly_top
        SELECT b.name, at, *
        FROM ranking._standings(b.id, unit, at, b.history_top, b.history_percent);
    ELSE
        DELETE FROM ranking.daily_top WHERE board = b.name AND day = local_date;
        had_rows := FOUND;
        INSERT INTO ranking.daily_top
        SELECT b.name, local_date, *
        FROM ranking._standings(b.id, unit, at, b.history_top, b.history_percent);
    END IF;
    RETURN had_rows OR FOUND;
END
$$;

-- With a deadline, as for the worker, it stops once that has passed and leaves resting windows for
-- later: a trickle of late events must not keep the worker rewriting large windows. The caller has
-- locked the board's row in _backup_state.
CREATE FUNCTION ranking._back_up(b ranking._board, unit text, deadline timestamptz,
                                 OUT written integer, OUT unfinished boolean)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    rest_factor constant integer := 200;
    open_from timestamptz := (ranking._window_at(b.timezone, unit, ranking._now())).start;
    digest text := ranking._closed_digest(b, unit, open_from);
    entered timestamptz := clock_timestamp();
    stop_at timestamptz;
    due record;
    began timestamptz;
    resting boolean := false;
BEGIN
    written := 0;
    unfinished := false;
    IF (SELECT s.complete_for = digest OR p.replaying
        FROM ranking._backup_state s JOIN ranking._progress p USING (board_id)
        WHERE board_id = b.id AND s.period = unit) THEN
        RETURN;
    END IF;

    FOR due IN SELECT * FROM ranking._backups_due(b, unit, open_from) ORDER BY start LOOP
        IF deadline IS NOT NULL AND due.rests_until > clock_timestamp() THEN
            resting := true;
            CONTINUE;
        END IF;
        began := clock_timestamp();
        -- Writing gets at least as long as finding took, or a long backlog would be quadratic.
        stop_at := coalesce(stop_at,
                            greatest(coalesce(deadline, 'infinity'), began + (began - entered)));
        unfinished := began > stop_at;
        EXIT WHEN unfinished;

        IF due.needs_writing THEN
            written := written + ranking._write_window(b, unit, due.start)::integer;
        END IF;
        INSERT INTO ranking._backup
        VALUES (b.id, unit, due.start, due.revisions,
                began + least((clock_timestamp() - began) * rest_factor, '10 minutes'))
        ON CONFLICT (board_id, period, start)
        DO UPDATE SET revisions = excluded.revisions, rests_until = excluded.rests_until;
    END LOOP;

    UPDATE ranking._backup_state
    SET complete_for = CASE WHEN NOT (unfinished OR resting) THEN digest END
    WHERE board_id = b.id AND period = unit;
END
$$;

CREATE FUNCTION ranking.backup(board text DEFAULT NULL) RETURNS integer
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    only_id integer := CASE WHEN board IS NOT NULL THEN ranking._board_id(board) END;
    b ranking._board;
    total integer := 0;
BEGIN
    IF pg_is_in_recovery() THEN
        RETURN 0;
    END IF;

    -- The share lock holds off a replay or a change of settings, but not the worker.
    FOR b IN SELECT * FROM ranking._board WHERE id = coalesce(only_id, id) ORDER BY id FOR SHARE
    LOOP
        PERFORM FROM ranking._backup_state WHERE board_id = b.id ORDER BY period FOR NO KEY UPDATE;
        total := total + (ranking._back_up(b, 'day', NULL)).written
                       + (ranking._back_up(b, 'hour', NULL)).written;
    END LOOP;
    RETURN total;
END
$$;
COMMENT ON FUNCTION ranking.backup IS
    'Writes each closed window that history lacks or whose counts have changed; returns how many.';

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

-- A job whose last run failed, say for want of a password, is not relied on.
CREATE FUNCTION ranking._cron_backs_up() RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT ranking._has_cron() THEN
        RETURN false;
    END IF;
    RETURN EXISTS (
        SELECT FROM cron.job j
        WHERE jobname = 'ranking_backup' AND username = current_user AND active
          AND database = current_database()
          AND database = current_setting('cron.database_name', true)
          AND (SELECT status FROM cron.job_run_details run
               WHERE run.jobid = j.jobid AND status IN ('succeeded', 'failed')
               ORDER BY runid DESC LIMIT 1) IS DISTINCT FROM 'failed');
END
$$;

-- Drops totals that are past their retention, and the upkeep that the worker calls.

-- The oldest totals that windows from the horizon on are made of, in any period. chart looks one
-- window further back: 24 hours for 24h, 30 days for 30d, and the month before for a month.
CREATE FUNCTION ranking._needed_from(b ranking._board, unit text, horizon timestamptz)
RETURNS timestamptz LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE unit WHEN 'hour' THEN horizon - interval '24 hours' ELSE first_day.start END
    FROM date_trunc('day', timezone(b.timezone, horizon)) day,
         least(date_trunc('month', day) - interval '1 month', day - interval '30 days') midnight,
         ranking._window_at(b.timezone, 'day', timezone(b.timezone, midnight + '12:00')) first_day
$$;

-- Returns whether the deadline cut it short.
CREATE FUNCTION ranking._expire_unit(b ranking._board, unit text, deadline timestamptz)
RETURNS boolean LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    open_from timestamptz := (ranking._window_at(b.timezone, unit, ranking._now())).start;
    horizon timestamptz := ranking._retains_from(b.id, unit);
    needed_from timestamptz := ranking._needed_from(b, unit, horizon);
    expired record;
    dropped_any boolean := false;
BEGIN
    PERFORM FROM ranking._window WHERE board_id = b.id AND period = unit AND start < needed_from;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    SELECT least(needed_from, ranking._needed_from(b, unit, min(start))) INTO needed_from
    FROM ranking._backups_due(b, unit, open_from);

    FOR expired IN SELECT id, start FROM ranking._window
                   WHERE board_id = b.id AND period = unit AND start < needed_from ORDER BY start
    LOOP
        IF dropped_any AND clock_timestamp() > deadline THEN
            RETURN true;
        END IF;
        DELETE FROM ranking._window WHERE id = expired.id;
        DELETE FROM ranking._backup
        WHERE board_id = b.id AND period = unit AND start <= expired.start;
        IF NOT dropped_any THEN
            UPDATE ranking._progress
            SET hourly_floor = CASE unit WHEN 'hour' THEN horizon ELSE hourly_floor END,
                daily_floor = CASE unit WHEN 'day' THEN horizon ELSE daily_floor END
            WHERE board_id = b.id;
        END IF;
        dropped_any := true;
    END LOOP;
    RETURN false;
END
$$;

-- Locks what writing history needs, or returns NULL if someone else holds it or a replay is on.
CREATE FUNCTION ranking._try_upkeep(board_id integer) RETURNS ranking._board
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH locked AS (
        SELECT FROM ranking._backup_state s WHERE s.board_id = _try_upkeep.board_id
        FOR NO KEY UPDATE SKIP LOCKED
    )
    SELECT b.* FROM ranking._board b JOIN ranking._progress p ON p.board_id = b.id
    WHERE b.id = _try_upkeep.board_id AND NOT p.replaying AND (SELECT count(*) FROM locked) = 2
    FOR SHARE OF b SKIP LOCKED
$$;

CREATE FUNCTION ranking._expire(board_id integer, deadline timestamptz DEFAULT 'infinity')
RETURNS boolean LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    b ranking._board := ranking._try_upkeep(board_id);
BEGIN
    IF b.id IS NULL THEN
        RETURN false;
    END IF;
    RETURN ranking._expire_unit(b, 'hour', deadline) OR ranking._expire_unit(b, 'day', deadline);
END
$$;

-- One short step, since the worker counts nothing meanwhile. Returns whether more is due.
CREATE FUNCTION ranking._maintain(board_id integer) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '1 s' AS $$
DECLARE
    deadline timestamptz := clock_timestamp() + '200 ms';
    b ranking._board := ranking._try_upkeep(board_id);
    unit text;
    step record;
BEGIN
    IF b.id IS NULL THEN
        RETURN false;
    END IF;
    IF NOT ranking._cron_backs_up() THEN
        FOREACH unit IN ARRAY '{day,hour}'::text[] LOOP
            step := ranking._back_up(b, unit, deadline);
            IF step.unfinished OR step.written > 0 AND clock_timestamp() > deadline THEN
                RETURN true;
            END IF;
        END LOOP;
    END IF;
    RETURN ranking._expire(board_id, deadline);
END
$$;

CREATE FUNCTION ranking.sync(board text, timeout interval DEFAULT '30 s') RETURNS void
    AS 'MODULE_PATHNAME', 'ranking_sync' LANGUAGE c;

COMMENT ON FUNCTION ranking.sync IS
    'Waits until all that was committed to Kafka or PostgreSQL before the call is counted and in Redis';

CREATE FUNCTION ranking.rebuild(board text, take_over boolean DEFAULT false) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    edited ranking._board := ranking._edit_board(board);
BEGIN
    IF take_over IS NULL THEN
        RAISE 'take_over must not be null' USING ERRCODE = 'null_value_not_allowed';
    END IF;

    -- Every new worker rewrites its sets.
    UPDATE ranking._claim c SET yielded = NULL, take_over = rebuild.take_over
    WHERE c.board_id = edited.id AND c.database = ranking._database_identity();
    IF NOT FOUND THEN
        RAISE 'board "%" is a copy that has not been resumed', board
            USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Call ranking.resume first.';
    END IF;
END
$$;

COMMENT ON FUNCTION ranking.rebuild IS
    'Has the worker rewrite Redis from PostgreSQL; with take_over, also keys that another writer owns';

CREATE FUNCTION ranking._health(board_id integer, active boolean, OUT state text, OUT trouble text,
                                OUT pid integer, OUT memory_bytes bigint, OUT redis boolean)
    AS 'MODULE_PATHNAME', 'ranking_health' LANGUAGE c STRICT;

CREATE VIEW ranking.status AS
SELECT b.name AS board,
       h.state,
       (SELECT coalesce(sum(lag), 0)::bigint FROM ranking.partitions WHERE board = b.name) AS lag,
       p.counted,
       p.duplicates,
       p.ignored,
       p.rejected,
       CASE WHEN c.board_id IS NULL
            THEN 'this database is a copy: ranking.resume lets the board use Kafka and Redis'
            ELSE h.trouble END AS last_error,
       (SELECT count(*) FROM ranking.gaps WHERE board = b.name) AS gaps,
       h.redis,
       p.replaying,
       p.committed_at,
       p.remembered_ids,
       greatest(p.id_horizon, ranking._now() - b.id_retention) AS id_horizon,
       h.pid,
       h.memory_bytes
FROM ranking._board b
JOIN ranking._progress p ON p.board_id = b.id
LEFT JOIN ranking._claim c ON c.board_id = b.id AND c.database = ranking._database_identity()
CROSS JOIN ranking._health(b.id, NOT b.paused AND c.board_id IS NOT NULL) h;

COMMENT ON VIEW ranking.status IS 'The health of each board';
COMMENT ON COLUMN ranking.status.board IS 'The board''s name';
COMMENT ON COLUMN ranking.status.state IS 'running, paused, degraded or error';
COMMENT ON COLUMN ranking.status.lag IS 'Messages waiting in Kafka, when the worker last looked';
COMMENT ON COLUMN ranking.status.counted IS 'Events counted';
COMMENT ON COLUMN ranking.status.duplicates IS 'Events dropped because they had been counted before';
COMMENT ON COLUMN ranking.status.ignored IS 'Events that are not of a signal, or that a where excludes';
COMMENT ON COLUMN ranking.status.rejected IS 'Events that were unreadable or past a limit';
COMMENT ON COLUMN ranking.status.last_error IS 'What is wrong now, and the cure; NULL if nothing is';
COMMENT ON COLUMN ranking.status.gaps IS 'Ranges that Kafka deleted before they were read';
COMMENT ON COLUMN ranking.status.redis IS 'Whether the worker is connected to Redis and may write';
COMMENT ON COLUMN ranking.status.replaying IS 'Whether a replay has yet to catch up';
COMMENT ON COLUMN ranking.status.committed_at IS 'When the worker last committed a batch';
COMMENT ON COLUMN ranking.status.remembered_ids IS 'Event ids that would be known as duplicates';
COMMENT ON COLUMN ranking.status.id_horizon IS 'Every id counted after this is remembered';
COMMENT ON COLUMN ranking.status.pid IS 'The worker''s process id';
COMMENT ON COLUMN ranking.status.memory_bytes IS 'The worker''s memory, as ranking.memory_limit counts it';

CREATE VIEW ranking.segments AS
SELECT b.name AS board, s.name AS segment
FROM ranking._segment s
JOIN ranking._board b ON b.id = s.board_id;

COMMENT ON VIEW ranking.segments IS 'The segments that have a visible item, as the worker last saw them';
COMMENT ON COLUMN ranking.segments.board IS 'The board''s name';
COMMENT ON COLUMN ranking.segments.segment IS 'The segment, as written in ranking.items';

-- Scoring in plain SQL and exact decimals. It shares only the stored totals with the scoring in C,
-- so that each checks the other.

-- What each of the six windows before a score's own is multiplied by, if not 0.
CREATE FUNCTION ranking._carry_factors(carry numeric) RETURNS TABLE (steps integer, factor numeric)
LANGUAGE sql IMMUTABLE ROWS 6 SET search_path = pg_catalog, pg_temp AS $$
    -- A power has as many decimals as its base, and needs 36 to be exact.
    SELECT steps, trim_scale(factor)
    FROM generate_series(1, 6) steps, round(round(carry, 36) ^ steps, 6) factor
    WHERE factor <> 0
$$;

-- The stored hours or days up to the one that holds an instant, and how many steps back each is.
CREATE FUNCTION ranking._stored_before(b ranking._board, unit text, at timestamptz)
RETURNS TABLE (steps bigint, window_id bigint)
LANGUAGE sql STABLE ROWS 30 SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE hours (steps, start) AS (
        SELECT 0::bigint, date_trunc('hour', at, b.timezone)
        UNION ALL
        SELECT steps + 1, date_trunc('hour', start - interval '1 microsecond', b.timezone)
        FROM hours WHERE steps < 23
    ), days (steps, day) AS (
        SELECT row_number() OVER (ORDER BY day DESC) - 1, day
        FROM generate_series(0, 30) back,
             LATERAL (SELECT timezone(b.timezone, at)::date - back) d (day)
        -- A zone that crosses the date line skips a day.
        WHERE timezone(b.timezone, timezone(b.timezone, day + time '12:00'))::date = day
    )
    SELECT steps, w.id FROM hours JOIN ranking._window w
        ON date_trunc('hour', w.start, b.timezone) = hours.start
        AND w.start BETWEEN at - interval '26 hours' AND at
    WHERE unit = 'hour' AND w.board_id = b.id AND w.period = unit
    UNION ALL
    SELECT steps, w.id FROM days JOIN ranking._window w USING (day)
    WHERE unit = 'day' AND w.board_id = b.id AND w.period = unit
$$;

-- The stored windows that make up a score. Of those with a top, only that many items count.
CREATE FUNCTION ranking._terms(b ranking._board, period text, at timestamptz)
RETURNS TABLE (window_id bigint, carried boolean, factor numeric, top integer)
LANGUAGE sql STABLE ROWS 7 SET search_path = pg_catalog, pg_temp AS $$
    SELECT s.window_id, s.steps >= p.length, coalesce(c.factor, 1),
           CASE WHEN s.steps >= p.length THEN b.carry_top END
    FROM (VALUES ('hour', 'hour', 1), ('day', 'day', 1),
                 ('24h', 'hour', 24), ('7d', 'day', 7), ('30d', 'day', 30)) p (name, unit, length)
    CROSS JOIN ranking._stored_before(b, p.unit, at) s
    LEFT JOIN ranking._carry_factors(b.carry) c ON c.steps = s.steps AND p.name = p.unit
    WHERE p.name = period AND (s.steps < p.length OR c.factor IS NOT NULL)
    UNION ALL
    SELECT w.id, false, 1, NULL FROM ranking._window w
    WHERE w.board_id = b.id AND w.period = 'day'
      AND CASE WHEN _terms.period IN ('week', 'month') THEN
              date_trunc(_terms.period, w.day::timestamp)
                  = date_trunc(_terms.period, timezone(b.timezone, at))
          END
$$;

CREATE VIEW ranking._points AS
SELECT s.board_id, t.window_id, t.item, s.id AS signal_id, s.name AS signal, s.weight, t.lines,
       t.total, s.weight * t.total AS points
FROM ranking._totals t JOIN ranking._signal s ON s.id = t.signal_id;

CREATE FUNCTION ranking._leaders(board_id integer, window_id bigint, top integer)
RETURNS TABLE (item text, own numeric)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT p.item, sum(p.points) FROM ranking._points p
    WHERE p.board_id = _leaders.board_id AND p.window_id = _leaders.window_id
    GROUP BY p.item ORDER BY sum(p.points) DESC, convert_to(p.item, 'UTF8') DESC LIMIT top
$$;

-- The items that the readers show.
CREATE FUNCTION ranking._scores(b ranking._board, period text, at timestamptz, segment text)
RETURNS TABLE (item text, score float8)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH terms AS (
        SELECT * FROM ranking._terms(b, period, at)
    ), parts AS (
        SELECT p.item, t.carried, t.factor * p.points AS points, NULL::boolean AS shown
        FROM terms t JOIN ranking._points p USING (window_id)
        WHERE t.top IS NULL AND p.board_id = b.id
        UNION ALL
        SELECT l.item, t.carried, t.factor * l.own, NULL
        FROM terms t, ranking._leaders(b.id, t.window_id, t.top) l WHERE t.top IS NOT NULL
        UNION ALL
        -- A join would probe the table once an item, as the planner can't know how many there are.
        SELECT i.item, true, 0, NOT i.hidden FROM ranking.items i
        WHERE i.board = b.name AND (i.hidden OR segment = ANY (i.segments))
    )
    SELECT p.item, round(sum(p.points), 6)::float8 FROM parts p GROUP BY p.item
    HAVING (bool_or(NOT p.carried) OR round(sum(p.points), 6) <> 0)
       AND coalesce(bool_and(p.shown), segment IS NULL)
$$;

CREATE FUNCTION ranking._board_named(board text) RETURNS ranking._board
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT * FROM ranking._board WHERE id = (SELECT ranking._board_id(board))
$$;

CREATE FUNCTION ranking._check_segment(segment text) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT ranking._check_value('segment', segment, false, 'A segment has at most 256 bytes.')
    WHERE length(convert_to(segment, 'UTF8')) > 256
$$;

CREATE FUNCTION ranking.baseline_top(
    board text, period text DEFAULT 'day', n bigint DEFAULT 20, skip bigint DEFAULT 0,
    at timestamptz DEFAULT NULL, segment text DEFAULT NULL)
RETURNS TABLE (rank bigint, item text, score float8) LANGUAGE plpgsql STABLE ROWS 20
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    instant timestamptz := ranking._readable_at(board, period, at);
    b ranking._board := ranking._board_named(board);
BEGIN
    PERFORM ranking._check_value('n', n, n >= 0, 'Give a number of rows, 0 or more.');
    PERFORM ranking._check_value('skip', skip, skip >= 0, 'Give a number of rows, 0 or more.');
    PERFORM ranking._check_segment(segment);
    RETURN QUERY
    SELECT rank() OVER (ORDER BY leading_rows.score DESC), leading_rows.*
    FROM (SELECT * FROM ranking._scores(b, period, instant, segment) s
          ORDER BY s.score DESC, convert_to(s.item, 'UTF8') DESC
          LIMIT least(n, 2147483647) + least(skip, 2147483647)) leading_rows
    ORDER BY leading_rows.score DESC, convert_to(leading_rows.item, 'UTF8') DESC OFFSET skip;
END
$$;
COMMENT ON FUNCTION ranking.baseline_top IS
    'The rows of top, worked out in plain SQL with ORDER BY and without Redis.';

CREATE FUNCTION ranking.baseline_rank_of(
    board text, item text, period text DEFAULT 'day', at timestamptz DEFAULT NULL,
    segment text DEFAULT NULL)
RETURNS ranking.ranked LANGUAGE plpgsql STABLE
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    instant timestamptz := ranking._readable_at(board, period, at);
    b ranking._board := ranking._board_named(board);
    its_rank bigint;
    its_score float8;
BEGIN
    PERFORM ranking._check_segment(segment);
    WITH scores AS (SELECT * FROM ranking._scores(b, period, instant, segment))
    SELECT (SELECT count(*) + 1 FROM scores better WHERE better.score > s.score), s.score
    INTO its_rank, its_score
    FROM scores s WHERE s.item = baseline_rank_of.item;
    RETURN (its_rank, item, its_score);
END
$$;
COMMENT ON FUNCTION ranking.baseline_rank_of IS
    'The row of rank_of, worked out in plain SQL with count(*) and without Redis.';

CREATE FUNCTION ranking._carried_points(b ranking._board, item text, period text, at timestamptz)
RETURNS numeric LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce(sum(t.factor * own), 0)
    FROM ranking._terms(b, period, at) t,
         LATERAL (SELECT sum(p.points) FROM ranking._points p
                  WHERE p.board_id = b.id AND p.window_id = t.window_id
                    AND p.item = _carried_points.item) earlier (own)
    WHERE t.carried AND CASE WHEN t.top IS NULL OR own IS NULL THEN true ELSE
              _carried_points.item
                  IN (SELECT l.item FROM ranking._leaders(b.id, t.window_id, t.top) l)
          END
$$;

CREATE FUNCTION ranking.explain_score(board text, item text, period text DEFAULT 'day',
                                      at timestamptz DEFAULT NULL)
RETURNS TABLE (signal text, lines bigint, total numeric, weight numeric, points numeric)
LANGUAGE plpgsql STABLE ROWS 6
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    instant timestamptz := ranking._readable_at(board, period, at);
    b ranking._board := ranking._board_named(board);
BEGIN
    -- Rounding the running sum, rather than each row, makes the points add up to the score.
    RETURN QUERY
    SELECT part.signal, part.lines, trim_scale(part.total), part.weight,
           trim_scale(round(sum(part.points) OVER so_far, 6)
                      - round(sum(part.points) OVER so_far - part.points, 6))
    FROM (SELECT p.signal_id, p.signal, sum(p.lines)::bigint AS lines, sum(p.total) AS total,
                 p.weight, sum(p.points) AS points
          FROM ranking._terms(b, period, instant) t JOIN ranking._points p USING (window_id)
          WHERE NOT t.carried AND p.board_id = b.id AND p.item = explain_score.item
          GROUP BY p.signal_id, p.signal, p.weight
          UNION ALL
          SELECT NULL, 'carry', NULL, NULL, NULL,
                 ranking._carried_points(b, item, period, instant)) part
    WINDOW so_far AS (ORDER BY part.signal_id) ORDER BY part.signal_id;
END
$$;
COMMENT ON FUNCTION ranking.explain_score IS
    'Where an item''s score comes from: a row for each signal that it has, and one for its carry.';

-- The extension's own relations, from the catalogue, so that what follows can't miss one.
CREATE VIEW ranking._relation AS
SELECT c.oid::pg_catalog.regclass AS relation, c.relname AS name, c.relkind AS kind
FROM pg_catalog.pg_class c
JOIN pg_catalog.pg_depend d ON d.classid = c.tableoid AND d.objid = c.oid AND d.deptype = 'e'
JOIN pg_catalog.pg_extension e ON e.tableoid = d.refclassid AND e.oid = d.refobjid
WHERE e.extname = 'ranking';

-- pg_dump takes everything but the claims, so that a restored board waits for resume.
DO $$
DECLARE
    dumped pg_catalog.regclass;
BEGIN
    SET LOCAL search_path = pg_catalog, pg_temp;
    FOR dumped IN SELECT relation FROM ranking._relation
                  WHERE kind IN ('r', 'S') AND name NOT IN ('_claim', '_redis_key') ORDER BY name
    LOOP
        PERFORM pg_extension_config_dump(dumped, '');
    END LOOP;

    -- record() locks no board, so its event can outlive one that is dropped meanwhile.
    PERFORM pg_extension_config_dump('ranking._inbox',
                                     'WHERE board_id IN (SELECT id FROM ranking._board)');
END
$$;

-- Who may do what. Each level includes the one before, and PUBLIC has nothing.

CREATE VIEW ranking._privilege AS
SELECT 'read' AS level, 'USAGE ON SCHEMA ranking' AS privilege
UNION ALL
SELECT CASE name WHEN 'rejected' THEN 'admin' ELSE 'read' END,
       pg_catalog.format('SELECT ON ranking.%I', name)
FROM ranking._relation WHERE kind IN ('r', 'v', 'f') AND name !~ '^_'
UNION ALL
SELECT 'read', pg_catalog.format('SELECT (%I) ON ranking.rejected', a.attname)
FROM ranking._relation r JOIN pg_catalog.pg_attribute a ON a.attrelid = r.relation
WHERE r.name = 'rejected'
  AND a.attname IN ('board', 'topic', 'partition', 'offset', 'reason', 'rejected_at')
UNION ALL
-- Not TRIGGER: a trigger would run with the rights of whoever drops a board.
SELECT 'admin', 'INSERT, UPDATE, DELETE, TRUNCATE ON ranking.items'
UNION ALL
SELECT CASE WHEN p.proname IN ('top', 'rank_of', 'ranks_of', 'around', 'size', 'percentile_of',
                               'chart', 'movers', 'explain_score', 'baseline_top',
                               'baseline_rank_of', 'parse') THEN 'read'
            WHEN p.proname IN ('record', 'sync') THEN 'record'
            ELSE 'admin' END,
       pg_catalog.format('EXECUTE ON FUNCTION ranking.%I', p.proname)
FROM pg_catalog.pg_proc p
JOIN pg_catalog.pg_depend d ON d.classid = p.tableoid AND d.objid = p.oid AND d.deptype = 'e'
WHERE p.pronamespace = 'ranking'::pg_catalog.regnamespace AND p.proname !~ '^_'
  AND p.proname NOT IN ('grant_access', 'revoke_access')
UNION
-- A view reads tables with its owner's rights, but calls functions with its user's.
SELECT 'read', pg_catalog.format('EXECUTE ON FUNCTION ranking.%I', p.proname)
FROM ranking._relation v
JOIN pg_catalog.pg_rewrite r ON r.ev_class = v.relation
JOIN pg_catalog.pg_depend d ON d.classid = r.tableoid AND d.objid = r.oid
JOIN pg_catalog.pg_proc p ON p.tableoid = d.refclassid AND p.oid = d.refobjid
WHERE p.pronamespace = 'ranking'::pg_catalog.regnamespace;

CREATE FUNCTION ranking.revoke_access(role text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    privilege text;
BEGIN
    IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = role) THEN
        RAISE 'role "%" does not exist', role USING ERRCODE = 'undefined_object',
            HINT = 'Give the name of a role, without quotes. PUBLIC cannot be given access.';
    END IF;
    PERFORM ranking._require(false, format('role "%s" owns the extension', role),
                             'Its access cannot be changed. Name another role.')
    FROM pg_extension WHERE extname = 'ranking' AND pg_get_userbyid(extowner) = role;

    FOR privilege IN SELECT p.privilege FROM ranking._privilege p LOOP
        EXECUTE format('REVOKE %s FROM %I', privilege, role);
    END LOOP;
END
$$;
COMMENT ON FUNCTION ranking.revoke_access IS 'Takes back all that grant_access gave a role.';

CREATE FUNCTION ranking.grant_access(role text, level text DEFAULT 'read') RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    levels constant text[] := '{read,record,admin}';
    included text[] := levels[:array_position(levels, level)];
    privilege text;
BEGIN
    PERFORM ranking._check_value('level', level, level = ANY (levels),
        'The levels are read, record and admin.');
    PERFORM ranking.revoke_access(role);
    FOR privilege IN SELECT p.privilege FROM ranking._privilege p WHERE p.level = ANY (included)
    LOOP
        EXECUTE format('GRANT %s TO %I', privilege, role);
    END LOOP;
END
$$;
COMMENT ON FUNCTION ranking.grant_access IS
    'Sets a role''s level: read, record (which adds record and sync) or admin.';

REVOKE ALL ON ALL FUNCTIONS IN SCHEMA ranking FROM PUBLIC;
REVOKE ALL ON ALL TABLES IN SCHEMA ranking FROM PUBLIC;
REVOKE ALL ON ALL SEQUENCES IN SCHEMA ranking FROM PUBLIC;
