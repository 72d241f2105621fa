
-- What a list takes from its board. The C code and the SQL both read the result from here.

-- Returns a list with the settings that follow its board filled in. Weights that follow stay NULL.
-- A list's keys lie beside its board's if those end in the board's name, as they do by default.
CREATE FUNCTION ranking._list_settings(b ranking._board, l ranking._list) RETURNS ranking._list
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    filled record := l;
    carries boolean := num_nonnulls(l.half_life, l.rising, l.per) = 0;
BEGIN
    filled.periods := coalesce(l.periods, b.periods);
    filled.carry := CASE WHEN carries THEN coalesce(l.carry, b.carry) ELSE 0 END;
    filled.carry_top := CASE WHEN carries THEN coalesce(l.carry_top, b.carry_top) END;
    filled.prior := CASE WHEN num_nonnulls(l.rising, l.per) > 0 THEN coalesce(l.prior, 10) END;
    IF l.history_top IS NULL THEN
        filled.history_top := b.history_top;
        filled.history_percent := coalesce(l.history_percent, b.history_percent);
    END IF;
    filled.key_prefix := coalesce(
        l.key_prefix,
        coalesce(substring(b.key_prefix FROM '^(.*:)' || b.name || '$'), 'ranking:') || l.name);
    filled.segment_prefix := coalesce(l.segment_prefix, filled.key_prefix);
    filled.day_format := coalesce(l.day_format, b.day_format);
    filled.audiences := coalesce(l.audiences, b.audiences);
    RETURN filled;
END
$$;

-- Returns a board's own ranking as a list, with the id 0.
CREATE FUNCTION ranking._own_list(b ranking._board) RETURNS ranking._list
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    own record := jsonb_populate_record(NULL::ranking._list, '{"id": 0}');
BEGIN
    own.board_id := b.id;
    own.name := b.name;
    own.key_prefix := b.key_prefix;
    own.segment_prefix := b.segment_prefix;
    RETURN own;
END
$$;

-- Every board and list, with the settings in force. It has the columns of ranking._list.
CREATE VIEW ranking._rankings AS
SELECT filled.*
FROM ranking._board b,
     LATERAL (SELECT ranking._own_list(b) AS list
              UNION ALL
              SELECT l FROM ranking._list l WHERE l.board_id = b.id) stored,
     ranking._list_settings(b, stored.list) filled;

-- The names of boards and lists. items_name is the one under which ranking.items describes what
-- each ranks.
CREATE VIEW ranking._name AS
SELECT name, 'board' AS kind, id AS board_id, 0 AS list_id, name AS items_name FROM ranking._board
UNION ALL
SELECT l.name, 'list', l.board_id, l.id, CASE WHEN l.group_by IS NULL THEN b.name ELSE l.name END
FROM ranking._list l JOIN ranking._board b ON b.id = l.board_id;

-- Returns the settings in force for a board's or a list's name, or raises an error. An audience
-- after the name is passed over.
CREATE FUNCTION ranking._ranking_named(full_name text) RETURNS ranking._list
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    named text := split_part(full_name, ':', 1);
    l ranking._list;
BEGIN
    SELECT r.* INTO l FROM ranking._rankings r
    WHERE r.board_id = (SELECT board_id FROM ranking._name WHERE name = named) AND r.name = named;
    PERFORM ranking._ranking_board_id(named) WHERE NOT FOUND;
    RETURN l;
END
$$;

CREATE FUNCTION ranking._board_of(l ranking._list) RETURNS ranking._board
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT * FROM ranking._board WHERE id = l.board_id
$$;

-- Splits weights in their stored form into rows.
CREATE FUNCTION ranking._weighed(weights jsonb)
RETURNS TABLE (signal text, measure text, weight numeric)
LANGUAGE sql IMMUTABLE PARALLEL SAFE ROWS 3 SET search_path = pg_catalog, pg_temp AS $$
    SELECT substring(key FROM '^(.*)\.'), split_part(key, '.', -1), value::numeric
    FROM jsonb_each(weights)
$$;

-- Returns the weights in force for a list, and those of its per, which divide. The high estimate of
-- rows keeps the planner from reading the totals once for each of them.
CREATE FUNCTION ranking._weights(l ranking._list)
RETURNS TABLE (signal_id smallint, signal text, measure text, weight numeric, divides boolean)
LANGUAGE sql STABLE ROWS 100 SET search_path = pg_catalog, pg_temp AS $$
    SELECT id, name, 'total', weight, false FROM ranking._signal
    WHERE board_id = l.board_id AND l.weights IS NULL
    UNION ALL
    SELECT s.id, w.*, given.divides
    FROM (VALUES (l.weights, false), (l.per, true)) given (weights, divides),
         ranking._weighed(given.weights) w
         JOIN ranking._signal s ON s.board_id = l.board_id AND s.name = w.signal
$$;
