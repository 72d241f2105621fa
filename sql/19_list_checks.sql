
-- Checks on a list's settings. They change and lock nothing, so that top_by can use them too.

-- Returns a key of weights as "signal.measure". A signal's name may hold dots itself, so the key is
-- first tried as a signal and a measure, and then as a signal alone.
CREATE FUNCTION ranking._canonical_measure(b ranking._board, setting text, key text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    signals text[] := ARRAY(SELECT name FROM ranking._signal WHERE board_id = b.id ORDER BY id);
    whole text := ranking._signal_name(key);
    signal text := substring(whole FROM '^(.*)\.');
    measure text := split_part(whole, '.', -1);
BEGIN
    IF signal = ANY (signals) AND measure IN ('total', 'lines', 'quantity', 'amount', 'people') THEN
        RETURN whole;
    ELSIF whole = ANY (signals) THEN
        RETURN whole || '.total';
    ELSIF signal = ANY (signals) THEN
        RAISE 'unknown measure "%" in %', left(measure, 80), setting
            USING ERRCODE = 'invalid_parameter_value',
                  HINT = 'The measures are total, lines, quantity, amount and people.';
    END IF;
    RAISE 'board "%" has no signal "%", which is named in %',
          b.name, left(coalesce(signal, whole), 80), setting
        USING ERRCODE = 'undefined_object',
              HINT = format('Its signals are: %s. ranking.set_signal adds one.',
                            left(array_to_string(signals, ', '), 400));
END
$$;

CREATE FUNCTION ranking._canonical_weights(b ranking._board, setting text, weights jsonb)
RETURNS jsonb LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    canonical jsonb := '{}';
    given record;
    measure text;
BEGIN
    PERFORM ranking._check_value(setting, weights,
        jsonb_typeof(weights) = 'object' AND weights <> '{}',
        'Give an object such as {"order.quantity": 1, "cancel.quantity": -1}.');
    FOR given IN SELECT * FROM jsonb_each(weights) LOOP
        measure := ranking._canonical_measure(b, setting, given.key);
        PERFORM ranking._check_value(format('weight of "%s"', given.key), given.value,
            CASE jsonb_typeof(given.value) WHEN 'number' THEN
                abs(given.value::numeric) <= 1000000 AND min_scale(given.value::numeric) <= 6
            END,
            'Give a number from -1000000 to 1000000, with at most 6 decimals.');
        PERFORM ranking._require(NOT canonical ? measure,
            format('"%s" is named twice in %s', measure, setting),
            'A signal''s name alone means its total, and case is ignored.');
        canonical := canonical || jsonb_build_object(measure, trim_scale(given.value::numeric));
    END LOOP;

    PERFORM ranking._require(s.people, format('signal "%s" does not count people', s.name),
        format('Call ranking.set_signal(%L, %L, people => true).', b.name, s.name))
    FROM ranking._weighed(canonical) w
    JOIN ranking._signal s ON s.board_id = b.id AND s.name = w.signal WHERE w.measure = 'people';
    RETURN canonical;
END
$$;

-- Checks the arguments that say how a sum becomes a score.
CREATE FUNCTION ranking._check_formula(l ranking._list) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    kinds text[] := array_remove(ARRAY[CASE WHEN l.half_life IS NOT NULL THEN 'half_life' END,
                                       CASE WHEN l.rising IS NOT NULL THEN 'rising' END,
                                       CASE WHEN l.per IS NOT NULL THEN 'per' END], NULL);
    to_remove constant text := 'To take one off a list, name it in the reset of alter_list.';
BEGIN
    PERFORM ranking._require(cardinality(kinds) <= 1,
        format('%s and %s exclude each other', kinds[1], kinds[2]),
        'Give only one of half_life, rising and per. ' || to_remove);
    PERFORM ranking._require(kinds = '{}' OR coalesce(l.carry, 0) = 0 AND l.carry_top IS NULL,
        format('%s and %s exclude each other', kinds[1],
               CASE WHEN l.carry <> 0 THEN 'carry' ELSE 'carry_top' END),
        'A list with half_life, rising or per never carries. ' || to_remove);
    PERFORM ranking._require(l.prior IS NULL OR kinds && '{rising,per}',
        'prior needs rising or per', 'It has no effect on any other list. ' || to_remove);

    PERFORM ranking._check_span('half_life', l.half_life, '1 second') WHERE l.half_life IS NOT NULL;
    PERFORM ranking._check_value('rising', l.rising, coalesce(l.rising, 1) BETWEEN 1 AND 60,
        'Give the number of earlier windows to compare with, from 1 to 60.');
    PERFORM ranking._check_value('prior', l.prior,
        l.prior BETWEEN 0 AND 1e12 AND min_scale(l.prior) <= 6 AND (l.prior > 0 OR l.rising IS NULL),
        'Give a number from 0 to 1e12, with at most 6 decimals. For rising it must be above 0.')
    WHERE l.prior IS NOT NULL;
    PERFORM ranking._check_value('minimum', l.minimum,
        abs(l.minimum) <= 1e12 AND min_scale(l.minimum) <= 6,
        'Give a number from -1e12 to 1e12, with at most 6 decimals.')
    WHERE l.minimum IS NOT NULL;
END
$$;

-- Refuses a rolling period that, with the earlier windows of rising, reaches past retention. The
-- usual periods fit any retention, as expiry leaves the totals that they need.
CREATE FUNCTION ranking._check_reach(b ranking._board, period text, rising integer) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    p record := ranking._period(period);
    length interval := p.steps * CASE p.unit WHEN '5m' THEN interval '5 minutes'
                                             WHEN 'hour' THEN '1 hour' ELSE '1 day' END;
    span interval := justify_hours(
        length + coalesce(rising, 0) * ceil(extract(epoch FROM length) / 86400) * interval '1 day');
    setting text := CASE p.unit WHEN 'day' THEN 'retention' ELSE 'hourly_retention' END;
    kept interval := CASE p.unit WHEN 'day' THEN b.retention ELSE b.hourly_retention END;
BEGIN
    PERFORM ranking._require(extract(epoch FROM span) <= extract(epoch FROM kept),
        format('period "%s"%s spans %s, beyond the %s of board "%s", which is %s',
               p.name, ' with rising ' || rising, span, setting, b.name, kept),
        format('Choose a shorter span, or raise %s with ranking.alter_board.', setting))
    WHERE p.rolls AND (rising IS NOT NULL OR p.name NOT IN (TABLE ranking.periods));
END
$$;

-- Checks that a list's periods, its own or its board's, suit its other settings. For a range of
-- dates, top_by gives neither a name nor periods.
CREATE FUNCTION ranking._check_list_periods(b ranking._board, l ranking._list) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    periods text[] := coalesce(l.periods, CASE WHEN l.name IS NOT NULL THEN b.periods END);
BEGIN
    PERFORM ranking._require(p.rolls AND p.unit <> '5m',
        format('rising does not work with period "%s"', p.name),
        'Give periods that are numbers of hours or days, such as 3h or 7d.')
    FROM unnest(periods) given, ranking._period(given) p WHERE l.rising IS NOT NULL;

    PERFORM ranking._require(bool_or(p.rolls) IS NOT FALSE, 'half_life needs a rolling period',
                             'Give periods such as 72h or 30d.')
    FROM unnest(periods) given, ranking._period(given) p HAVING l.half_life IS NOT NULL;

    PERFORM ranking._check_reach(b, given, l.rising) FROM unnest(periods) given;
END
$$;

-- Returns a list in its stored form, or raises an error if the board's settings do not allow it.
CREATE FUNCTION ranking._canonical_list(b ranking._board, l ranking._list) RETURNS ranking._list
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    canonical record := l;
    filled ranking._list := ranking._list_settings(b, l);
BEGIN
    canonical.weights := ranking._canonical_weights(b, 'weights', l.weights);
    canonical.per := ranking._canonical_weights(b, 'per', l.per);
    PERFORM ranking._check_formula(l);
    PERFORM ranking._check_carry(coalesce(l.carry, 0), l.carry_top);
    PERFORM ranking._check_history(filled.history_top, filled.history_percent);
    PERFORM ranking._check_prefix('key_prefix', filled.key_prefix) WHERE l.name IS NOT NULL;
    PERFORM ranking._check_prefix('segment_prefix', filled.segment_prefix) WHERE l.name IS NOT NULL;
    PERFORM ranking._check_value('group_by', l.group_by,
        l.group_by IS NULL OR ranking._is_name(l.group_by),
        'Give a key of the groups in ranking.items, such as brand.');
    IF l.periods IS NOT NULL THEN
        canonical.periods := ranking._distinct_periods(l.periods);
    END IF;
    PERFORM ranking._check_list_periods(b, canonical);

    canonical.audience := substr(ranking.audience(b.name || ':' || l.audience, '{}'),
                                 length(b.name) + 2);
    IF l.audiences IS NOT NULL THEN
        canonical.audiences := ranking._canonical_audiences(l.audiences);
        PERFORM ranking._require_attributes(b, l.audiences);
    END IF;

    canonical.carry := trim_scale(l.carry);
    canonical.prior := trim_scale(l.prior);
    canonical.minimum := trim_scale(l.minimum);
    canonical.half_life := justify_hours(make_interval(secs => extract(epoch FROM l.half_life)));
    RETURN canonical;
END
$$;

-- A list may be made before any item has groups. Once some have, a key that none has is a mistake.
CREATE FUNCTION ranking._check_group(b ranking._board, group_by text) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    known text;
BEGIN
    IF group_by IS NULL
       OR EXISTS (SELECT FROM ranking._item_copy WHERE board = b.name AND groups ? group_by) THEN
        RETURN;
    END IF;
    SELECT string_agg(DISTINCT key, ', ') INTO known
    FROM (SELECT groups FROM ranking._item_copy WHERE board = b.name AND groups <> '{}' LIMIT 1000) i,
         jsonb_object_keys(i.groups) key;
    IF known IS NOT NULL THEN
        RAISE 'no item of board "%" has a group "%"', b.name, group_by
            USING ERRCODE = 'undefined_object',
                  HINT = format('The groups in ranking.items include: %s.', left(known, 400));
    END IF;
    RAISE WARNING 'no item of board "%" has a group "%" yet', b.name, group_by
        USING HINT = format('Set groups in ranking.items, as in {%s: "Acme"}.', to_json(group_by));
END
$$;

-- Warns of each measure that a list weighs and that some of these days lack.
CREATE FUNCTION ranking._warn_of_incomplete(l ranking._list, first_day date, last_day date)
RETURNS void LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    lacking record;
BEGIN
    FOR lacking IN
        SELECT used.signal, used.measure, to_char(min(w.day), 'YYYY-MM-DD') AS since,
               to_char(max(w.day), 'YYYY-MM-DD') AS until
        FROM ranking._weights(l) used
        JOIN ranking._signal s ON s.board_id = l.board_id AND s.id = used.signal_id
        JOIN ranking._window w ON w.board_id = l.board_id AND w.period = 'day'
        WHERE w.day BETWEEN first_day AND last_day AND used.measure NOT IN ('total', 'lines')
          AND CASE used.measure WHEN 'people' THEN w.start < s.people_since ELSE NOT w.measured END
        GROUP BY used.signal, used.measure ORDER BY used.signal, used.measure
    LOOP
        RAISE WARNING 'measure "%.%" is incomplete for the days from % to %',
                      lacking.signal, lacking.measure, lacking.since, lacking.until
            USING DETAIL = 'Events that were counted before the board kept it add nothing to it.',
                  HINT = 'ranking.replay counts those days again from Kafka.';
    END LOOP;
END
$$;

-- Returns a list in its stored form, and warns of measures that are incomplete from first_day to
-- last_day. The list need not be stored, nor have a name.
CREATE FUNCTION ranking._check_list(b ranking._board, l ranking._list,
                                    first_day date DEFAULT '-infinity',
                                    last_day date DEFAULT 'infinity')
RETURNS ranking._list LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    canonical record := ranking._canonical_list(b, l);
BEGIN
    canonical.board_id := b.id;
    PERFORM ranking._warn_of_incomplete(canonical, first_day, last_day);
    PERFORM ranking._check_group(b, l.group_by)
    WHERE NOT EXISTS (SELECT FROM ranking._list WHERE id = l.id AND group_by = l.group_by);
    RETURN canonical;
END
$$;

-- Refuses a change to a board or its signals, already made, if it has broken one of its lists.
CREATE FUNCTION ranking._recheck_lists(board integer) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    l ranking._list;
BEGIN
    FOR l IN SELECT * FROM ranking._list WHERE board_id = board ORDER BY name LOOP
        BEGIN
            PERFORM ranking._canonical_list(b, l) FROM ranking._board b WHERE b.id = board;
        EXCEPTION WHEN invalid_parameter_value OR undefined_object THEN
            RAISE 'this change would break list "%": %', l.name, SQLERRM
                USING ERRCODE = 'dependent_objects_still_exist',
                      HINT = 'First change it with ranking.alter_list, or call ranking.drop_list.';
        END;
    END LOOP;
END
$$;

CREATE FUNCTION ranking._require_unlisted_signal(board integer, dropped text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    needing text := (
        SELECT string_agg(DISTINCT format('list "%s"', l.name), ', ')
        FROM ranking._list l,
             ranking._weighed(coalesce(l.weights, '{}') || coalesce(l.per, '{}')) w
        WHERE l.board_id = board AND w.signal = dropped);
BEGIN
    IF needing IS NOT NULL THEN
        RAISE 'cannot drop signal "%", which is needed by %', dropped, needing
            USING ERRCODE = 'dependent_objects_still_exist',
                  HINT = 'First change the weights with ranking.alter_list, or call '
                         'ranking.drop_list.';
    END IF;
END
$$;
