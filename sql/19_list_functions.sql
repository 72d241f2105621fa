
-- Creating, changing and dropping lists. Fractions are float8 for the same reason as in create_board.

-- alter_list and drop_list begin with this, which locks the board's row, and end with
-- ranking._finish_list_edit.
CREATE FUNCTION ranking._edit_list(list text, OUT b ranking._board, OUT l ranking._list)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM ranking._require(false, format('"%s" is a board, not a list', list),
                             'Call ranking.alter_board or ranking.drop_board.')
    FROM ranking._board WHERE name = list;

    SELECT edited.* INTO b
    FROM ranking._list listed JOIN ranking._board owner ON owner.id = listed.board_id,
         ranking._edit_board(owner.name) edited
    WHERE listed.name = list;

    -- The list may have changed during the wait for the lock.
    SELECT * INTO l FROM ranking._list WHERE name = list AND board_id = b.id;
    IF NOT FOUND THEN
        RAISE 'list "%" does not exist', list USING ERRCODE = 'undefined_object',
            HINT = 'ranking.lists shows the lists, and ranking.create_list makes one.';
    END IF;
END
$$;

-- Lists change nothing in how a board counts, so its worker goes on.
CREATE FUNCTION ranking._finish_list_edit(b ranking._board) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT ranking._keep_worker_if_same(b.id, ranking._counting_settings(b.id))
$$;

-- Returns a list with the given settings in place of its own. NULL leaves a setting as it is.
CREATE FUNCTION ranking._apply_to_list(b ranking._board, was ranking._list, given jsonb)
RETURNS ranking._list LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    l ranking._list := jsonb_populate_record(
        was, (SELECT coalesce(jsonb_object_agg(key, value), '{}') FROM jsonb_each(given)
              WHERE value <> 'null'));
BEGIN
    PERFORM ranking._check_day_format(l.day_format)
    WHERE l.day_format <> coalesce(was.day_format, b.day_format);
    RETURN ranking._check_list(b, l);
END
$$;

CREATE FUNCTION ranking.create_list(
    list text, board text, weights jsonb DEFAULT NULL, periods text[] DEFAULT NULL,
    carry float8 DEFAULT NULL, carry_top integer DEFAULT NULL, half_life interval DEFAULT NULL,
    rising integer DEFAULT NULL, per jsonb DEFAULT NULL, prior float8 DEFAULT NULL,
    minimum float8 DEFAULT NULL, audience text DEFAULT NULL, group_by text DEFAULT NULL,
    history_top integer DEFAULT NULL, history_percent float8 DEFAULT NULL,
    key_prefix text DEFAULT NULL, segment_prefix text DEFAULT NULL, day_format text DEFAULT NULL,
    audiences text[] DEFAULT NULL, if_not_exists boolean DEFAULT false)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    most_lists constant integer := 32;
    b ranking._board;
    l record;
BEGIN
    PERFORM ranking._check_name('list name', list);
    b := ranking._edit_board(board);
    l := ranking._apply_to_list(b, NULL, jsonb_build_object(
        'board_id', b.id, 'name', list, 'weights', weights, 'periods', periods,
        'carry', carry::numeric, 'carry_top', carry_top, 'half_life', half_life, 'rising', rising,
        'per', per, 'prior', prior::numeric, 'minimum', minimum::numeric, 'audience', audience,
        'group_by', group_by, 'history_top', history_top,
        'history_percent', history_percent::numeric, 'key_prefix', key_prefix,
        'segment_prefix', segment_prefix, 'day_format', day_format, 'audiences', audiences));
    l.id := nextval('ranking._list_id_seq');
    INSERT INTO ranking._list SELECT l.* ON CONFLICT (name) DO NOTHING;

    IF FOUND THEN
        IF (SELECT count(*) FROM ranking._list WHERE board_id = b.id) > most_lists THEN
            RAISE 'a board cannot have more than % lists', most_lists
                USING ERRCODE = 'program_limit_exceeded',
                      HINT = 'Drop one. ranking.top_by reads a ranking that is not stored as a list.';
        END IF;
        PERFORM ranking._check_keys(b);
        INSERT INTO ranking._backup_state (board_id, list_id, period)
        VALUES (b.id, l.id, 'hour'), (b.id, l.id, 'day');
    ELSIF if_not_exists THEN
        RAISE NOTICE 'list "%" already exists, skipping', list USING ERRCODE = 'duplicate_object';
    ELSE
        RAISE 'list "%" already exists', list USING ERRCODE = 'duplicate_object',
            HINT = 'Change it with ranking.alter_list, or pass if_not_exists => true.';
    END IF;
    PERFORM ranking._finish_list_edit(b);
END
$$;
COMMENT ON FUNCTION ranking.create_list IS
    'Creates a list, another ranking over a board''s counts. Settings left out follow the board.';

-- Returns a list without the settings that `reset` names. None of them may also be given.
CREATE FUNCTION ranking._reset_list(l ranking._list, reset text[], given jsonb)
RETURNS ranking._list LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM ranking._check_value('reset', setting, given ? setting,
                'Name arguments of ranking.create_list, as in {weights,minimum}.'),
            ranking._require(given -> setting = 'null',
                format('%s is both given and reset', setting), 'Leave out one of the two.')
    FROM unnest(reset) setting;
    RETURN jsonb_populate_record(
        l, (SELECT coalesce(jsonb_object_agg(setting, NULL::text), '{}') FROM unnest(reset) setting));
END
$$;

CREATE FUNCTION ranking.alter_list(
    list text, weights jsonb DEFAULT NULL, periods text[] DEFAULT NULL,
    carry float8 DEFAULT NULL, carry_top integer DEFAULT NULL, half_life interval DEFAULT NULL,
    rising integer DEFAULT NULL, per jsonb DEFAULT NULL, prior float8 DEFAULT NULL,
    minimum float8 DEFAULT NULL, audience text DEFAULT NULL, group_by text DEFAULT NULL,
    history_top integer DEFAULT NULL, history_percent float8 DEFAULT NULL,
    key_prefix text DEFAULT NULL, segment_prefix text DEFAULT NULL, day_format text DEFAULT NULL,
    audiences text[] DEFAULT NULL, reset text[] DEFAULT '{}')
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    was record := ranking._edit_list(list);
    given jsonb := jsonb_build_object(
        'weights', weights, 'periods', periods, 'carry', carry::numeric, 'carry_top', carry_top,
        'half_life', half_life, 'rising', rising, 'per', per, 'prior', prior::numeric,
        'minimum', minimum::numeric, 'audience', audience, 'group_by', group_by,
        'history_top', history_top, 'history_percent', history_percent::numeric,
        'key_prefix', key_prefix, 'segment_prefix', segment_prefix, 'day_format', day_format,
        'audiences', audiences);
    l ranking._list :=
        ranking._apply_to_list(was.b, ranking._reset_list(was.l, reset, given), given);
BEGIN
    UPDATE ranking._list
    SET weights = l.weights, periods = l.periods, carry = l.carry, carry_top = l.carry_top,
        half_life = l.half_life, rising = l.rising, per = l.per, prior = l.prior,
        minimum = l.minimum, audience = l.audience, group_by = l.group_by,
        history_top = l.history_top, history_percent = l.history_percent,
        key_prefix = l.key_prefix, segment_prefix = l.segment_prefix, day_format = l.day_format,
        audiences = l.audiences
    WHERE id = l.id;
    PERFORM ranking._check_keys(was.b)
    WHERE (l.key_prefix, l.segment_prefix, l.group_by)
          IS DISTINCT FROM ((was.l).key_prefix, (was.l).segment_prefix, (was.l).group_by);
    PERFORM ranking._finish_list_edit(was.b);
END
$$;
COMMENT ON FUNCTION ranking.alter_list IS
    'Changes a list''s settings; those left out stay, and those named in reset follow the board.';

-- Deletes the rows that users can see under the name of a board or a list.
CREATE FUNCTION ranking._delete_named_rows(dropped text) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    DELETE FROM ranking.items WHERE board = dropped;
    DELETE FROM ranking.hourly_top WHERE board = dropped;
    DELETE FROM ranking.daily_top WHERE board = dropped;
$$;

CREATE FUNCTION ranking.drop_list(list text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    was record := ranking._edit_list(list);
BEGIN
    -- These come first, as they wait for those who are writing the list's items or history.
    DELETE FROM ranking._list WHERE id = (was.l).id;
    DELETE FROM ranking._backup_state WHERE board_id = (was.b).id AND list_id = (was.l).id;
    DELETE FROM ranking._backup WHERE board_id = (was.b).id AND list_id = (was.l).id;
    PERFORM ranking._delete_named_rows(list);
    PERFORM ranking._finish_list_edit(was.b);
END
$$;
COMMENT ON FUNCTION ranking.drop_list IS
    'Drops a list with its history, its Redis sets and its rows of ranking.items.';

-- The first step of drop_board.
CREATE FUNCTION ranking._drop_lists(b ranking._board, allowed boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    lists text[] := ARRAY(SELECT name FROM ranking._list WHERE board_id = b.id ORDER BY name);
BEGIN
    IF lists <> '{}' AND allowed IS NOT TRUE THEN
        RAISE 'cannot drop board "%", which is needed by list "%"',
              b.name, array_to_string(lists, '", list "')
            USING ERRCODE = 'dependent_objects_still_exist',
                  HINT = 'First call ranking.drop_list, or pass cascade => true.';
    END IF;
    PERFORM ranking.drop_list(list) FROM unnest(lists) list;
END
$$;

CREATE VIEW ranking.lists AS
SELECT l.name AS list, b.name AS board, s.weights, s.periods, s.carry, s.carry_top, s.half_life,
       s.rising, s.per, s.prior, s.minimum, s.audience, s.group_by, s.history_top,
       s.history_percent, s.key_prefix, s.segment_prefix, s.day_format, s.audiences,
       ARRAY(SELECT key FROM pg_catalog.jsonb_each(pg_catalog.to_jsonb(l))
             WHERE value <> 'null' AND key NOT IN ('id', 'board_id', 'name')
             ORDER BY key) AS own_settings
FROM ranking._list l
JOIN ranking._board b ON b.id = l.board_id
CROSS JOIN ranking._list_settings(b, l) s;
COMMENT ON VIEW ranking.lists IS 'The settings in force for each list, its own or its board''s.';
COMMENT ON COLUMN ranking.lists.list IS 'The list''s name.';
COMMENT ON COLUMN ranking.lists.board IS 'The board whose counts it ranks.';
COMMENT ON COLUMN ranking.lists.weights IS
    'The weight of each "signal.measure" in an item''s sum; NULL for the board''s weights.';
COMMENT ON COLUMN ranking.lists.periods IS
    'The periods that are kept live in Redis. The first is the readers'' default.';
COMMENT ON COLUMN ranking.lists.carry IS
    'The share of an hour''s or a day''s score that the next inherits.';
COMMENT ON COLUMN ranking.lists.carry_top IS
    'How many of a window''s first items carry; NULL for all.';
COMMENT ON COLUMN ranking.lists.half_life IS
    'The age at which a step of a rolling period counts half.';
COMMENT ON COLUMN ranking.lists.rising IS 'How many earlier windows a sum is compared with.';
COMMENT ON COLUMN ranking.lists.per IS 'The weights of the sum that a rate divides by.';
COMMENT ON COLUMN ranking.lists.prior IS 'What is added to the divisor of rising or per.';
COMMENT ON COLUMN ranking.lists.minimum IS 'The least sum, before carry, that is ranked.';
COMMENT ON COLUMN ranking.lists.audience IS 'The only audience whose events it counts.';
COMMENT ON COLUMN ranking.lists.group_by IS
    'The key of ranking.items.groups whose values it ranks in place of items.';
COMMENT ON COLUMN ranking.lists.history_top IS
    'How many places of each closed window go into history.';
COMMENT ON COLUMN ranking.lists.history_percent IS
    'If set, the percentage of places that go into history instead.';
COMMENT ON COLUMN ranking.lists.key_prefix IS 'What the Redis keys of the whole list begin with.';
COMMENT ON COLUMN ranking.lists.segment_prefix IS 'What the Redis keys of its segments begin with.';
COMMENT ON COLUMN ranking.lists.day_format IS 'The to_char format of the day in Redis keys.';
COMMENT ON COLUMN ranking.lists.audiences IS
    'The attributes, alone or joined by commas, whose audiences are kept live in Redis.';
COMMENT ON COLUMN ranking.lists.own_settings IS
    'The settings that were given for the list. The others follow the board.';

CREATE VIEW ranking.rankings AS
SELECT r.name, CASE r.id WHEN 0 THEN 'board' ELSE 'list' END AS kind, b.name AS board, b.timezone,
       r.periods,
       CASE WHEN r.id = 0 AND 'day' = ANY (r.periods) THEN 'day' ELSE r.periods[1] END AS main_period,
       CASE WHEN r.id = 0 OR 'hour' = ANY (r.periods) THEN 'hour' ELSE first.hourly END
           AS hourly_period,
       CASE WHEN r.id = 0 OR 'day' = ANY (r.periods) THEN 'day' ELSE first.daily END AS daily_period,
       r.history_top, r.history_percent
FROM ranking._rankings r JOIN ranking._board b ON b.id = r.board_id, LATERAL (
    SELECT (pg_catalog.array_agg(p.name ORDER BY place) FILTER (WHERE p.unit = 'hour'))[1] AS hourly,
           (pg_catalog.array_agg(p.name ORDER BY place) FILTER (WHERE p.unit <> '5m'))[1] AS daily
    FROM pg_catalog.unnest(r.periods) WITH ORDINALITY given (period, place),
         ranking._period(given.period) p) first;
COMMENT ON VIEW ranking.rankings IS 'Every name that the readers take: each board and each list.';
COMMENT ON COLUMN ranking.rankings.name IS 'The name of the board or list.';
COMMENT ON COLUMN ranking.rankings.kind IS 'Either board or list.';
COMMENT ON COLUMN ranking.rankings.board IS 'The board whose counts it ranks.';
COMMENT ON COLUMN ranking.rankings.timezone IS 'That board''s time zone.';
COMMENT ON COLUMN ranking.rankings.periods IS 'The periods that are kept live in Redis.';
COMMENT ON COLUMN ranking.rankings.main_period IS
    'The live period to show first: a board''s day if that is live, and otherwise the first.';
COMMENT ON COLUMN ranking.rankings.hourly_period IS 'The period that hourly_top holds, if any.';
COMMENT ON COLUMN ranking.rankings.daily_period IS 'The period that daily_top holds, if any.';
COMMENT ON COLUMN ranking.rankings.history_top IS
    'How many places of each closed window go into history.';
COMMENT ON COLUMN ranking.rankings.history_percent IS
    'If set, the percentage of places that go into history instead.';
