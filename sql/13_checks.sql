
-- Checks on the settings that users give. Each raises an error that names the setting.

-- A null condition fails too, which is how NULL arguments are refused.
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

CREATE FUNCTION ranking._check_name(setting text, name text) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT ranking._check_value(setting, name, name COLLATE "C" ~ '^[a-z0-9_-]{1,63}$',
        'A name is 1 to 63 lower-case letters, digits, underscores and hyphens.')
$$;

-- A board's zone is also used in SQL, which reads an abbreviation such as CET as a fixed offset.
-- So of IANA's names, those that look like an abbreviation or a POSIX rule are refused.
CREATE FUNCTION ranking._canonical_zone(timezone text) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET timezone_abbreviations = 'Default' AS $$
DECLARE
    zone text := upper(timezone COLLATE "C");
BEGIN
    IF zone IN ('UTC', 'GMT') THEN
        RETURN zone;
    END IF;
    SELECT name INTO zone FROM ranking._iana_zone(timezone) name
    WHERE name !~ '^(Factory|[A-Z]{3}[-+]?[0-9])'
      AND upper(name COLLATE "C") NOT IN (SELECT abbrev FROM pg_timezone_abbrevs);
    PERFORM ranking._check_value('timezone', timezone, FOUND,
        'Give an IANA time zone such as Asia/Seoul or UTC, not an abbreviation or an offset.');
    RETURN zone;
END
$$;

-- Returns the given periods without repeats, in the order given.
CREATE FUNCTION ranking._distinct_periods(periods text[]) RETURNS text[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM ranking._check_value('periods', periods,
        array_ndims(periods) = 1 AND num_nulls(VARIADIC periods) = 0
        AND (SELECT count(DISTINCT period) FROM unnest(periods) period) <= 16,
        'Choose from 1 to 16 periods, such as day, 60m, 24h or 7d.');
    RETURN ARRAY(SELECT p.name
                 FROM unnest(periods) WITH ORDINALITY given (period, place),
                      ranking._period(given.period) p
                 GROUP BY p.name ORDER BY min(given.place));
END
$$;

-- Returns the given periods without repeats, in the usual order.
CREATE FUNCTION ranking._canonical_periods(periods text[]) RETURNS text[]
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT ARRAY(SELECT p.name
                 FROM unnest(ranking._distinct_periods(periods)) given, ranking._period(given) p
                 ORDER BY array_position('{hour,day,week,month}', p.name),
                          array_position('{5m,hour,day}', p.unit), p.steps)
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

CREATE FUNCTION ranking._check_carry(carry numeric, carry_top integer) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM ranking._check_value('carry', carry,
        carry >= 0 AND carry < 1 AND min_scale(carry) <= 6,
        'Give a number from 0 up to but not including 1, with at most 6 decimals.');
    PERFORM ranking._check_value('carry_top', carry_top, coalesce(carry_top, 1) > 0,
        'Give a positive number of items, or NULL to carry them all.');
END
$$;

CREATE FUNCTION ranking._check_history(history_top integer, history_percent numeric) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM ranking._check_value('history_top', history_top, history_top > 0,
        'Give a positive number of places.');
    PERFORM ranking._check_value('history_percent', history_percent,
        history_percent IS NULL OR history_percent > 0 AND history_percent <= 100,
        'Give a number above 0 and at most 100, or NULL to go by history_top.');
END
$$;

CREATE FUNCTION ranking._check_settings(b ranking._board) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM ranking._check_carry(b.carry, b.carry_top);
    PERFORM ranking._check_span('retention', b.retention, '1 day');
    PERFORM ranking._check_span('hourly_retention', b.hourly_retention, '1 hour');
    PERFORM ranking._check_reach(b, period, NULL) FROM unnest(b.periods) period;
    PERFORM ranking._check_span('rejected_retention', b.rejected_retention, '0 seconds');
    PERFORM ranking._check_span('order_retention', b.order_retention, '1 second');
    PERFORM ranking._check_history(b.history_top, b.history_percent);
    PERFORM ranking._check_prefix('key_prefix', b.key_prefix);
    PERFORM ranking._check_prefix('segment_prefix', b.segment_prefix);
    PERFORM ranking._check_span('id_retention', b.id_retention, '1 second');
    PERFORM ranking._check_value('id_limit', b.id_limit, b.id_limit BETWEEN 1 AND 1000000000,
        'Give a number of ids from 1 to 1000000000.');
END
$$;

-- Segment names that must not be used under `board` in ranking.items, because the keys that they
-- have in `ranking` would be those of `owner` or of its segments. For segment_prefix "ranking", a
-- board named "shoes" rules out segment "shoes".
CREATE VIEW ranking._reserved_segment AS
WITH keyed AS (
    SELECT name, n.items_name, r.key_prefix, r.segment_prefix
    FROM ranking._rankings r JOIN ranking._name n USING (name)
)
SELECT r.items_name AS board, other.name AS owner, taken.is_stem,
       substr(taken.prefix, length(r.segment_prefix) + 2) AS name, r.name AS ranking
FROM keyed r, keyed other,
     LATERAL (VALUES (other.key_prefix, false), (other.segment_prefix || ':', true))
         taken (prefix, is_stem)
WHERE other.name <> r.name AND starts_with(taken.prefix, r.segment_prefix || ':');

-- Returns a name for a message, as in: list "trending".
CREATE FUNCTION ranking._described(named text) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('%s "%s"', kind, name) FROM ranking._name WHERE name = named
$$;

-- Returns those of the segments under a name in ranking.items whose Redis keys would be shared.
CREATE FUNCTION ranking._clashing_segments(board text, segments text[])
RETURNS TABLE (segment text, ranking text, owner text)
LANGUAGE plpgsql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY SELECT listed, r.ranking, r.owner
    FROM ranking._reserved_segment r, unnest(segments) listed
    WHERE r.board = _clashing_segments.board
      AND (listed = r.name OR r.is_stem AND starts_with(listed, r.name));
END
$$;

CREATE FUNCTION ranking._check_segment_keys(board text, segments text[]) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT ranking._require(
        false,
        format('segment "%s" of %s would share Redis keys with %s',
               c.segment, ranking._described(c.ranking), ranking._described(c.owner)),
        'Rename the segment, or choose another key_prefix or segment_prefix.')
    FROM ranking._clashing_segments(board, segments) c
$$;

-- Refuses a name or a prefix of a board, or of one of its lists, that another has too.
CREATE FUNCTION ranking._require_own_keys(board integer) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    taken text;
BEGIN
    SELECT name INTO taken FROM ranking._name GROUP BY name
    HAVING count(*) > 1 AND bool_or(board_id = board);
    IF FOUND THEN
        RAISE 'a board or list named "%" already exists', taken USING ERRCODE = 'duplicate_object',
            HINT = 'Boards and lists share their names. Choose another.';
    END IF;

    PERFORM ranking._require(false,
        format('%s would share Redis keys with %s',
               ranking._described(r.name), ranking._described(other.name)),
        'Give each board and list its own key_prefix and its own segment_prefix.')
    FROM ranking._rankings r, ranking._rankings other
    WHERE r.board_id = board AND other.name <> r.name
      AND (other.key_prefix = r.key_prefix OR other.segment_prefix = r.segment_prefix)
    ORDER BY r.id DESC;
END
$$;

-- This runs after the row of a board or a list is written. The lock makes such checks take turns,
-- and blocks no reader or writer of the table.
CREATE FUNCTION ranking._check_keys(b ranking._board) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    LOCK TABLE ranking._claim IN SHARE UPDATE EXCLUSIVE MODE;
    PERFORM ranking._require_own_keys(b.id);

    -- An old snapshot does not show whoever had the turn before.
    PERFORM ranking._at_commit(b.id, 'check_keys')
    WHERE current_setting('transaction_isolation') <> 'read committed';

    PERFORM ranking._check_segment_keys(board, array_agg(segment))
    FROM (SELECT DISTINCT i.board, unnest(i.segments) FROM ranking.items i
          WHERE i.board = ANY (ARRAY(SELECT r.board FROM ranking._reserved_segment r
                                     JOIN ranking._name n ON n.name IN (r.ranking, r.owner)
                                     WHERE n.board_id = b.id))) listed (board, segment)
    GROUP BY board;
END
$$;
