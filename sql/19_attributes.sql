
-- Attributes are the properties of events, such as their country, by which audiences are chosen.

CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE ON ranking._attribute
    FOR EACH ROW EXECUTE FUNCTION ranking._board_changed();

-- The limits are MAX_ATTRIBUTES, and the one byte that an id has in a combination.
CREATE FUNCTION ranking.add_attribute(board text, name text, if_not_exists boolean DEFAULT false)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    b ranking._board := ranking._edit_board(board);
    had record;
BEGIN
    PERFORM ranking._check_value('attribute name', name,
        name COLLATE "C" ~ '^[A-Za-z_][A-Za-z0-9_-]{0,62}$',
        'A name is 1 to 63 letters, digits, underscores and hyphens, and begins with a letter or '
        'an underscore.');
    SELECT count(*) AS ever, count(a.name) AS now, bool_or(a.name = add_attribute.name) AS this
    INTO had FROM ranking._attribute a WHERE a.board_id = b.id;

    IF had.this AND if_not_exists THEN
        RAISE NOTICE 'board "%" already has attribute "%", skipping', board, name
            USING ERRCODE = 'duplicate_object';
    ELSIF had.this THEN
        RAISE 'board "%" already has attribute "%"', board, name
            USING ERRCODE = 'duplicate_object', HINT = 'Pass if_not_exists => true to allow that.';
    ELSIF had.now >= 8 THEN
        RAISE 'a board cannot have more than 8 attributes'
            USING ERRCODE = 'program_limit_exceeded', HINT = 'Remove one with ranking.drop_attribute.';
    ELSIF had.ever >= 255 THEN
        RAISE 'a board cannot have more than 255 attributes, dropped ones included'
            USING ERRCODE = 'program_limit_exceeded';
    ELSE
        INSERT INTO ranking._attribute VALUES (b.id, had.ever + 1, name, ranking._now());
    END IF;
END
$$;
COMMENT ON FUNCTION ranking.add_attribute IS
    'Has a board keep totals by a property of its events, such as country, from now on.';

CREATE FUNCTION ranking.drop_attribute(board text, name text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    b ranking._board := ranking._edit_board(board);
BEGIN
    UPDATE ranking._attribute a SET name = NULL
    WHERE a.board_id = b.id AND a.name = drop_attribute.name;
    IF NOT FOUND THEN
        RAISE 'board "%" has no attribute "%"', board, name
            USING ERRCODE = 'undefined_object', HINT = 'The view ranking.attributes lists them.';
    END IF;
END
$$;
COMMENT ON FUNCTION ranking.drop_attribute IS
    'Removes an attribute and its audiences. Added again, it starts from zero.';

CREATE VIEW ranking.attributes AS
SELECT b.name AS board, a.name AS attribute, a.added_at
FROM ranking._board b JOIN ranking._attribute a ON a.board_id = b.id
WHERE a.name IS NOT NULL;
COMMENT ON VIEW ranking.attributes IS 'The properties of events by which audiences are chosen.';
COMMENT ON COLUMN ranking.attributes.board IS 'The board''s name.';
COMMENT ON COLUMN ranking.attributes.attribute IS 'The attribute''s name, such as country.';
COMMENT ON COLUMN ranking.attributes.added_at IS
    'When it was added. Events that were counted earlier have no value for it, until a replay.';

CREATE FUNCTION ranking.audience(board text, attributes jsonb) RETURNS text
    AS 'MODULE_PATHNAME', 'ranking_audience' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION ranking.audience IS
    'The name under which a board or a list is read for an audience, such as {"country": "KR"}.';
