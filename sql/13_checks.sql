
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

-- Returns the given periods without repeats, in the usual order.
CREATE FUNCTION ranking._canonical_periods(periods text[]) RETURNS text[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM ranking._check_value('periods', periods,
        array_ndims(periods) = 1 AND array_position(ARRAY(SELECT unnest(periods)), NULL) IS NULL
        AND (SELECT count(DISTINCT period) FROM unnest(periods) period) <= 16,
        'Choose from 1 to 16 periods, such as day, 60m, 24h or 7d.');
    RETURN ARRAY(SELECT p.name FROM (SELECT DISTINCT unnest(periods)) given (period),
                                    ranking._period(given.period) p
                 ORDER BY array_position('{hour,day,week,month}', p.name),
                          array_position('{5m,hour,day}', p.unit), p.steps);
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
    PERFORM ranking._check_span('rejected_retention', b.rejected_retention, '0 seconds');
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

-- The other boards whose Redis keys a board's segment would share.
CREATE FUNCTION ranking._segment_owners(board text, segment text) RETURNS SETOF text
LANGUAGE plpgsql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY SELECT r.owner FROM ranking._reserved_segment r
    WHERE r.board = _segment_owners.board
      AND (segment = r.name OR r.is_stem AND starts_with(segment, r.name));
END
$$;

CREATE FUNCTION ranking._refuse_segment(board text, segment text, owner text) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT ranking._require(
        false,
        format('segment "%s" of board "%s" would share Redis keys with board "%s"',
               segment, board, owner),
        'Rename the segment, or choose another key_prefix or segment_prefix.')
$$;

-- This runs after the board's row is written. The lock makes such checks take turns, and blocks no
-- reader or writer of the table.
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

    PERFORM ranking._refuse_segment(board, segment, owner)
    FROM (SELECT DISTINCT i.board, unnest(i.segments) FROM ranking.items i
          WHERE i.board IN (SELECT r.board FROM ranking._reserved_segment r
                            WHERE b.name IN (r.board, r.owner))) listed (board, segment),
         ranking._segment_owners(board, segment) owner
    WHERE b.name IN (board, owner);
END
$$;
