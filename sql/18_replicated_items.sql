
-- Logical replication fires no statement trigger for the changes that it streams, so its rows are
-- checked and logged one at a time. An error would stop the subscription for good. A row therefore
-- loses whatever is not allowed in it, and a row of an unknown board waits for that board.

CREATE FUNCTION ranking._allowed_segments(i ranking.items) RETURNS text[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN ARRAY(SELECT segment FROM unnest(i.segments) segment
                 WHERE ranking._is_name(i.item) AND ranking._is_name(segment)
                   AND segment NOT IN (SELECT c.segment
                                       FROM ranking._clashing_segments(i.board, i.segments) c)
                 LIMIT 10000);
END
$$;

CREATE FUNCTION ranking._allowed_groups(i ranking.items) RETURNS jsonb
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT (SELECT coalesce(jsonb_object_agg(key, value), '{}') FROM jsonb_each(i.groups)
            WHERE ranking._is_group(value))
    WHERE jsonb_typeof(i.groups) = 'object' AND ranking._is_name(i.item)
$$;

-- A board's first worker reads ranking.items, and would miss rows that were written for the board
-- before it existed but are committed later. So the board is not created until they are committed.
CREATE FUNCTION ranking._await_replicated() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM pg_advisory_xact_lock('ranking.items'::regclass::integer, 0)
    WHERE EXISTS (SELECT FROM pg_subscription_rel WHERE srrelid = 'ranking.items'::regclass);
    RETURN NULL;
END
$$;

CREATE TRIGGER created AFTER INSERT ON ranking._board
    FOR EACH ROW EXECUTE FUNCTION ranking._await_replicated();
CREATE TRIGGER created AFTER INSERT ON ranking._list
    FOR EACH ROW EXECUTE FUNCTION ranking._await_replicated();

CREATE FUNCTION ranking._log_replicated(i ranking.items) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM ranking._name WHERE name = i.board) THEN
        PERFORM pg_advisory_xact_lock_shared('ranking.items'::regclass::integer, 0);
    END IF;
    PERFORM ranking._hold_name(i.board);
    PERFORM ranking._log_items(i.board, ARRAY[i.item]);
END
$$;

CREATE FUNCTION ranking._take_replicated() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    allowed text[];
BEGIN
    IF (OLD.board, OLD.item, OLD.segments, OLD.hidden, OLD.groups::text)
       IS NOT DISTINCT FROM (NEW.board, NEW.item, NEW.segments, NEW.hidden, NEW.groups::text) THEN
        RETURN NULL;
    END IF;
    IF (OLD.hidden OR OLD.segments <> '{}' OR OLD.groups <> '{}') AND ranking._is_name(OLD.item) THEN
        PERFORM ranking._log_replicated(OLD);
    END IF;
    IF (NEW.hidden OR NEW.segments <> '{}' OR NEW.groups <> '{}') IS NOT TRUE THEN
        RETURN NULL;
    END IF;

    allowed := ranking._allowed_segments(NEW);
    IF ranking._is_name(NEW.item) AND allowed = coalesce(NEW.segments, '{}')
       AND ranking._allowed_groups(NEW) IS NOT DISTINCT FROM NEW.groups THEN
        PERFORM ranking._log_replicated(NEW);
        RETURN NULL;
    END IF;
    RAISE WARNING 'replicated item "%" of board "%" has an invalid name, segment or group',
                  left(NEW.item, 80), left(NEW.board, 80)
        USING DETAIL = 'Its valid segments and groups are kept. With an invalid name, the row has '
                       'no effect.';
    -- This update fires the trigger again, which logs the corrected row.
    UPDATE ranking.items SET segments = allowed, hidden = hidden AND ranking._is_name(item),
                             groups = ranking._allowed_groups(NEW)
    WHERE board = NEW.board AND item = NEW.item;
    RETURN NULL;
END
$$;

-- The condition is the other half of ranking._replicating, which a loader has no right to call.
CREATE TRIGGER replicated AFTER INSERT OR UPDATE OR DELETE ON ranking.items
    FOR EACH ROW WHEN (pg_catalog.current_query() IS NULL)
    EXECUTE FUNCTION ranking._take_replicated();
ALTER TABLE ranking.items ENABLE REPLICA TRIGGER replicated;
