
-- Attributes are the properties of events, such as their country, by which audiences are chosen.

CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE ON ranking._attribute
    FOR EACH ROW EXECUTE FUNCTION ranking._board_changed();

CREATE FUNCTION ranking._check_attribute_name(name text) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT ranking._check_value('attribute name', name,
        name COLLATE "C" ~ '^[A-Za-z_][A-Za-z0-9_-]{0,62}$',
        'A name is 1 to 63 letters, digits, underscores and hyphens, and begins with a letter or '
        'an underscore.')
$$;

-- The attributes that one element of the setting `audiences` names, in order.
CREATE FUNCTION ranking._attributes_in(kind text) RETURNS text[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
    SELECT ARRAY(SELECT DISTINCT btrim(name) COLLATE "C" FROM string_to_table(kind, ',') name
                 ORDER BY 1)
$$;

CREATE FUNCTION ranking._canonical_audiences(audiences text[]) RETURNS text[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM ranking._check_value('audiences', audiences,
        cardinality(audiences) <= 16
        AND NOT EXISTS (SELECT FROM unnest(audiences) kind WHERE kind IS NULL OR kind = ''),
        'Give at most 16 attributes or sets of them, as in {country,"age,gender"}.');
    PERFORM ranking._check_attribute_name(name)
    FROM unnest(audiences) kind, unnest(ranking._attributes_in(kind)) name;
    RETURN ARRAY(SELECT DISTINCT array_to_string(ranking._attributes_in(kind), ',') COLLATE "C"
                 FROM unnest(audiences) kind ORDER BY 1);
END
$$;

CREATE FUNCTION ranking._require_attributes(b ranking._board, audiences text[]) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    missing text := (
        SELECT min(named) FROM unnest(audiences) kind, unnest(ranking._attributes_in(kind)) named
        WHERE NOT EXISTS (SELECT FROM ranking._attribute WHERE board_id = b.id AND name = named));
BEGIN
    IF missing IS NOT NULL THEN
        RAISE 'board "%" has no attribute "%"', b.name, missing USING ERRCODE = 'undefined_object',
            HINT = 'ranking.attributes lists the attributes, and ranking.add_attribute adds one.';
    END IF;
END
$$;

-- A new board has no attributes yet, so create_board can't require those that its audiences name.
CREATE FUNCTION ranking._note_awaited_attributes(audiences text[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF audiences <> '{}' THEN
        RAISE NOTICE 'the audiences will be live once their attributes are added'
            USING HINT = format('Call ranking.add_attribute for: %s.', array_to_string(
                ranking._attributes_in(array_to_string(audiences, ',')), ', '));
    END IF;
END
$$;

-- The limits are MAX_ATTRIBUTES, and the one byte that an id has in a combination.
CREATE FUNCTION ranking.add_attribute(board text, name text, if_not_exists boolean DEFAULT false)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    b ranking._board := ranking._edit_board(board);
    had record;
BEGIN
    PERFORM ranking._check_attribute_name(name);
    SELECT count(*) AS ever, count(a.name) AS now, bool_or(a.name = add_attribute.name) AS this
    INTO had FROM ranking._attribute a WHERE a.board_id = b.id;

    IF had.this AND if_not_exists THEN
        RAISE NOTICE 'board "%" already has attribute "%", skipping', board, name
            USING ERRCODE = 'duplicate_object';
        PERFORM ranking._keep_worker_if_same(b.id, ranking._counting_settings(b.id));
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
        PERFORM ranking._check_attribute_columns(b.id, name);
        INSERT INTO ranking._attribute VALUES (b.id, had.ever + 1, name, ranking._now());
    END IF;
END
$$;
COMMENT ON FUNCTION ranking.add_attribute IS
    'Has a board keep totals by a property of its events, such as country, from now on.';

CREATE FUNCTION ranking._require_unused_attribute(b ranking._board, dropped text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    needing text := (
        SELECT string_agg(DISTINCT who, ', ')
        FROM (SELECT format('board "%s"', b.name), b.audiences
              UNION ALL
              SELECT format('list "%s"', name), audiences || audience
              FROM ranking._list WHERE board_id = b.id) users (who, settings),
             string_to_table(array_to_string(settings, ','), ',') key
        WHERE split_part(key, '=', 1) = dropped);
BEGIN
    IF needing IS NOT NULL THEN
        RAISE 'cannot drop attribute "%", which is needed by %', dropped, needing
            USING ERRCODE = 'dependent_objects_still_exist',
                  HINT = 'First take it out of audiences and audience, with ranking.alter_board '
                         'or ranking.alter_list.';
    END IF;
END
$$;

CREATE FUNCTION ranking.drop_attribute(board text, name text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    b ranking._board := ranking._edit_board(board);
BEGIN
    PERFORM ranking._require_unused_attribute(b, name);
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
    AS 'MODULE_PATHNAME', 'ranking_audience' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION ranking.audience IS
    'The name under which a board or a list is read for an audience, such as {"country": "KR"}.';
