
CREATE FUNCTION ranking._delete_chunks() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    DELETE FROM ranking._chunk WHERE window_id = OLD.id;
    RETURN NULL;
END
$$;

CREATE TRIGGER deleted AFTER DELETE ON ranking._window
    FOR EACH ROW EXECUTE FUNCTION ranking._delete_chunks();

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
