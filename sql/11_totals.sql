
CREATE FUNCTION ranking._delete_chunks() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    DELETE FROM ranking._chunk WHERE window_id = OLD.id;
    RETURN NULL;
END
$$;

CREATE TRIGGER deleted AFTER DELETE ON ranking._window
    FOR EACH ROW EXECUTE FUNCTION ranking._delete_chunks();
