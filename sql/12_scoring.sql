
-- The rules of the calendar and of scoring are written in C. SQL asks for them here.

-- Describes a period, or raises an error if there is no such period. Its unit is 5m, hour or day,
-- whichever's totals it adds up. steps is null unless it rolls.
CREATE FUNCTION ranking._period(period text, OUT name text, OUT unit text, OUT steps integer,
                                OUT rolls boolean)
    AS 'MODULE_PATHNAME', 'ranking_period' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE VIEW ranking.periods AS
SELECT pg_catalog.unnest('{hour,day,week,month,24h,7d,30d}'::text[]) AS period;
COMMENT ON VIEW ranking.periods IS
    'The usual periods, for a menu. Any other number of minutes, hours or days can be read too.';
COMMENT ON COLUMN ranking.periods.period IS 'The period''s name.';

-- Returns a time zone's name as IANA spells it, or NULL if IANA has no such zone.
CREATE FUNCTION ranking._iana_zone(timezone text) RETURNS text
    AS 'MODULE_PATHNAME', 'ranking_iana_zone' LANGUAGE c STABLE STRICT PARALLEL SAFE;

-- Returns the bounds of the window that holds an instant. A rolling window has the bounds of its
-- last hour or day.
CREATE FUNCTION ranking._window_at(timezone text, period text, at timestamptz,
                                   OUT start timestamptz, OUT finish timestamptz)
    AS 'MODULE_PATHNAME', 'ranking_window_at' LANGUAGE c STABLE STRICT PARALLEL SAFE;

-- Returns the start of the oldest five minutes, hour or day within the board's retention.
CREATE FUNCTION ranking._retains_from(board_id integer, unit text) RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'ranking_retains_from' LANGUAGE c STRICT;

-- Returns the start of the oldest hour or day whose totals a reader can need, in any period, for
-- the windows from the horizon on.
CREATE FUNCTION ranking._oldest_needed(timezone text, unit text, horizon timestamptz)
    RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'ranking_oldest_needed' LANGUAGE c STABLE STRICT PARALLEL SAFE;

-- Returns how many earlier windows can carry into an hour or a day at most.
CREATE FUNCTION ranking._carry_depth() RETURNS integer
    AS 'MODULE_PATHNAME', 'ranking_carry_depth' LANGUAGE c IMMUTABLE PARALLEL SAFE;

-- Returns how many earlier windows do carry into one, with the board's present carry.
CREATE FUNCTION ranking._carried_windows(board_id integer) RETURNS integer
    AS 'MODULE_PATHNAME', 'ranking_carried_windows' LANGUAGE c STABLE STRICT;

-- The rest take the name of a board or of a list.

-- Returns the unit and the span of the stored windows that a window's scores are made from.
CREATE FUNCTION ranking._stored_range(board text, period text, at timestamptz, OUT unit text,
                                      OUT start timestamptz, OUT finish timestamptz)
    AS 'MODULE_PATHNAME', 'ranking_stored_range' LANGUAGE c STABLE STRICT;

-- Returns the stored windows whose totals count towards an item's score, and their factors. The
-- expected ones are the earlier windows of a rising list.
CREATE FUNCTION ranking._item_terms(board text, item text, period text, at timestamptz)
    RETURNS TABLE (window_id bigint, carried boolean, factor numeric, expected boolean)
    AS 'MODULE_PATHNAME', 'ranking_item_terms' LANGUAGE c STABLE STRICT ROWS 7;

-- Returns a window's first places, hidden items included, without any day that begins after `at`.
-- There are `top` of them, unless a percentage is given.
CREATE FUNCTION ranking._standings(board text, period text, at timestamptz, top integer,
                                   percent numeric)
    RETURNS TABLE (place bigint, rank bigint, item text, score float8)
    AS 'MODULE_PATHNAME', 'ranking_standings' LANGUAGE c STABLE;
