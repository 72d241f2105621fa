
CREATE FUNCTION ranking._delete_chunks() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    DELETE FROM ranking._chunk WHERE window_id IN (OLD.id, -OLD.id);
    IF OLD.period = 'day' THEN
        DELETE FROM ranking._combinations WHERE board_id = OLD.board_id AND day_start = OLD.start;
        DELETE FROM ranking._overflow WHERE board_id = OLD.board_id AND day_start = OLD.start;
    END IF;
    RETURN NULL;
END
$$;

CREATE TRIGGER deleted AFTER DELETE ON ranking._window
    FOR EACH ROW EXECUTE FUNCTION ranking._delete_chunks();
