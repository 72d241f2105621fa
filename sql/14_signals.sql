
-- Signals are the kinds of event that a board counts, each with its weight.

-- Names are matched ignoring case and surrounding spaces.
CREATE FUNCTION ranking._signal_name(signal text) RETURNS text
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT lower(btrim(signal, E' \t\r\n') COLLATE "C")
$$;

-- The ways to value a line, in the order of LineValue in common/scoring/board.h.
CREATE FUNCTION ranking._line_values() RETURNS text[]
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT ARRAY['count', 'quantity', 'amount', 'log_amount', 'people']
$$;

CREATE FUNCTION ranking._check_signal(s ranking._signal) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM ranking._check_value('signal name', s.name,
        octet_length(s.name) BETWEEN 1 AND 64 AND s.name <> 'carry',
        'Give a name of 1 to 64 bytes other than "carry", which explain_score uses.');
    PERFORM ranking._check_value('weight', s.weight,
        abs(s.weight) <= 1000000 AND min_scale(s.weight) <= 6,
        'Give a number from -1000000 to 1000000, with at most 6 decimals.');
    PERFORM ranking._check_value('value', s.value, s.value = ANY (ranking._line_values()),
        'A line''s value is one of count, quantity, amount, log_amount and people.');
    PERFORM ranking._check_value('scale', s.scale,
        s.scale > 0 AND s.scale <= 1000000 AND min_scale(s.scale) <= 6,
        'Give a number above 0 and at most 1000000, with at most 6 decimals.');
    PERFORM ranking._check_value('scale', s.scale, s.scale = 1 OR s.value = 'log_amount',
        'Only log_amount has a scale. To scale any other value, change the weight.');
    PERFORM ranking._check_value('people', s.people, s.people OR s.value <> 'people',
        'A signal that is valued by people always keeps them.');
    PERFORM ranking._check_value('weight', s.weight, s.reversal OR s.reverses IS NULL,
        'A signal that reverses another needs a negative weight.');
END
$$;

-- Returns the id of the signal that s is to reverse, or NULL for the empty name.
CREATE FUNCTION ranking._reversed_id(s ranking._signal, reverses text) RETURNS smallint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    reversed smallint := (SELECT id FROM ranking._signal o
                          WHERE o.board_id = s.board_id AND NOT o.reversal AND o.name <> s.name
                            AND o.name = ranking._signal_name(_reversed_id.reverses));
BEGIN
    PERFORM ranking._check_value('reverses', reverses, reversed IS NOT NULL OR reverses = '',
        'Name another signal of the board that is not a reversal. ranking.signals lists them.');
    RETURN reversed;
END
$$;

-- If any of the causes has counts, the people that these signals have in the board's windows are
-- not what the present settings would give. The metrics then show them as NULL until a replay.
CREATE FUNCTION ranking._restart_people(board integer, signals smallint[], causes smallint[])
RETURNS void LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    UPDATE ranking._signal
    SET people_since = greatest((SELECT max(start) FROM ranking._window WHERE board_id = board),
                                (SELECT max(start) FROM ranking._held_counts WHERE board_id = board),
                                '-infinity') + interval '1 second'
    WHERE board_id = board AND id = ANY (signals) AND people
      AND causes && (SELECT used_signals FROM ranking._progress WHERE board_id = board)
$$;

-- Follows a change to a signal from `was` to `s`. Either is all NULL if there is no such signal.
CREATE FUNCTION ranking._follow_people(board integer, was ranking._signal, s ranking._signal)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    step record;
BEGIN
    FOR step IN
        -- Its people also depend on the users of its partners, which may not have been remembered.
        SELECT ARRAY[s.id] AS signals,
               ARRAY(SELECT id FROM ranking._signal o
                     WHERE board_id = board AND coalesce(reverses, id) = coalesce(s.reverses, s.id)
                       AND (id = s.id AND was.people IS NOT TRUE OR NOT o.people)) AS causes
        WHERE s.people AND (was.people IS NOT TRUE OR s.reverses IS DISTINCT FROM was.reverses)
        UNION ALL
        -- Its lines have been set against those of its old partners, and not of its new ones.
        SELECT ARRAY(SELECT id FROM ranking._signal
                     WHERE board_id = board
                       AND (id = was.id OR coalesce(reverses, id) IN (was.reverses, s.reverses))),
               ARRAY[was.id]
        WHERE was.id IS NOT NULL AND s.reverses IS DISTINCT FROM was.reverses
    LOOP
        PERFORM ranking._restart_people(board, step.signals, step.causes);
        PERFORM ranking._at_commit(board, 'restart_people', to_jsonb(step));
    END LOOP;
END
$$;

-- For a signal that is dropped, or has become a reversal itself.
CREATE FUNCTION ranking._unpair_reversals(reversed ranking._signal) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    was ranking._signal;
    s ranking._signal;
BEGIN
    FOR was IN SELECT * FROM ranking._signal
               WHERE board_id = reversed.board_id AND reverses = reversed.id
    LOOP
        UPDATE ranking._signal SET reverses = NULL WHERE board_id = was.board_id AND id = was.id
        RETURNING * INTO s;
        PERFORM ranking._follow_people(s.board_id, was, s);
    END LOOP;
END
$$;

-- Totals hold sums of line values, before weighting. So a weight can change at any time, but the
-- way that a line is valued can't change once the signal has counts.
CREATE FUNCTION ranking._require_uncounted_signal(board integer, signal integer, changed text)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    counted text;
BEGIN
    SELECT s.name INTO counted FROM ranking._signal s JOIN ranking._progress p USING (board_id)
    WHERE board_id = board AND s.id = signal AND s.id = ANY (p.used_signals);
    IF FOUND THEN
        RAISE 'cannot change the % of signal "%", which has counts', changed, counted
            USING ERRCODE = 'object_not_in_prerequisite_state',
                  DETAIL = 'Its stored totals were valued the old way.',
                  HINT = 'Create a new board, or call ranking.drop_signal and add the signal '
                         'again to start it from zero; ranking.replay then recounts it from Kafka.';
    END IF;
END
$$;

CREATE FUNCTION ranking._put_signal(board_id integer, signal text, weight numeric, value text,
                                    scale numeric, people boolean, reverses text)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    was ranking._signal;
    s record := jsonb_populate_record(NULL::ranking._signal, '{}');
    changed text;
BEGIN
    s.board_id := board_id;
    s.name := ranking._signal_name(signal);
    SELECT * INTO was FROM ranking._signal o WHERE o.board_id = s.board_id AND o.name = s.name;
    s.id := was.id;
    s.weight := trim_scale(coalesce(weight, was.weight));
    s.value := coalesce(value, was.value, 'count');
    s.scale := trim_scale(coalesce(scale, CASE WHEN s.value = was.value THEN was.scale END, 1));
    s.reversal := s.weight < 0 OR s.weight = 0 AND was.reversal IS TRUE;
    s.people := coalesce(people, s.value = 'people' OR was.people AND was.value <> 'people', false);
    s.people_since := CASE WHEN s.people AND was.people THEN was.people_since ELSE '-infinity' END;
    s.reverses := CASE WHEN reverses IS NOT NULL THEN ranking._reversed_id(s, reverses)
                       WHEN s.reversal THEN was.reverses END;
    PERFORM ranking._check_signal(s);

    IF s.id IS NOT NULL THEN
        changed := CASE WHEN s.value <> was.value THEN 'value'
                        WHEN s.scale <> was.scale THEN 'scale'
                        WHEN s.reversal <> was.reversal THEN 'sign'
                        WHEN s.reverses IS DISTINCT FROM was.reverses AND EXISTS (
                            SELECT FROM ranking._signal o
                            WHERE o.board_id = s.board_id AND o.value = 'people'
                              AND (o.id = s.id
                                   OR coalesce(o.reverses, o.id) IN (s.reverses, was.reverses)))
                        THEN 'pairing' END;
        IF changed IS NOT NULL THEN
            PERFORM ranking._require_uncounted_signal(s.board_id, s.id, changed);
            PERFORM ranking._at_commit(s.board_id, 'check_signal',
                                       jsonb_build_object('signal', s.id, 'changed', changed));
        END IF;
        UPDATE ranking._signal o
        SET weight = s.weight, value = s.value, scale = s.scale, reversal = s.reversal,
            people = s.people, people_since = s.people_since, reverses = s.reverses
        WHERE o.board_id = s.board_id AND o.id = s.id;
        PERFORM ranking._follow_people(s.board_id, was, s);
        IF s.reversal THEN
            PERFORM ranking._unpair_reversals(s);
        END IF;
        RETURN;
    END IF;

    -- Ids are never reused, so a dropped signal's totals can stay where they are, unread.
    UPDATE ranking._board b SET last_signal_id = b.last_signal_id + 1
    WHERE b.id = s.board_id AND b.last_signal_id < 32767 RETURNING b.last_signal_id INTO s.id;
    IF NOT FOUND THEN
        RAISE 'a board cannot have more than 32767 signals, dropped ones included'
            USING ERRCODE = 'program_limit_exceeded';
    END IF;
    INSERT INTO ranking._signal SELECT s.*;
    PERFORM ranking._follow_people(s.board_id, was, s);
END
$$;

CREATE FUNCTION ranking._apply_preset(board_id integer, preset text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    signal record;
BEGIN
    FOR signal IN
        SELECT s.*
        FROM (VALUES ('counts', 'count', 0.2, 0.7, 'count', 1),
                     ('people', 'people', 0.2, 0.7, 'people', 1),
                     ('revenue', 'count', 0.2, 0.7, 'amount', 1),
                     ('log_sales', 'count', 0.3, 1, 'log_amount', 0.7))
                 p (name, clicks, liked, ordered, orders, scale),
             LATERAL (VALUES (1, 'view', 0.1, p.clicks, 1, NULL),
                             (2, 'like', p.liked, p.clicks, 1, NULL),
                             (3, 'unlike', -p.liked, p.clicks, 1, 'like'),
                             (4, 'order', p.ordered, p.orders, p.scale, NULL),
                             (5, 'cancel', -p.ordered, p.orders, p.scale, 'order'))
                 s (place, name, weight, value, scale, reverses)
        WHERE p.name = preset ORDER BY place
    LOOP
        -- A reversal that the board already has keeps its pairing, unless people need one.
        IF preset <> 'people' AND EXISTS (SELECT FROM ranking._signal o
                                          WHERE o.board_id = _apply_preset.board_id
                                            AND o.name = signal.name) THEN
            signal.reverses := NULL;
        END IF;
        PERFORM ranking._put_signal(board_id, signal.name, signal.weight, signal.value,
                                    signal.scale, NULL, signal.reverses);
    END LOOP;
    PERFORM ranking._check_value('preset', preset, FOUND,
        'The presets are counts, people, revenue and log_sales.');
END
$$;

-- Takes float8 for the same reason as create_board.
CREATE FUNCTION ranking.set_signal(board text, signal text, weight float8 DEFAULT NULL,
                                   value text DEFAULT NULL, scale float8 DEFAULT NULL,
                                   people boolean DEFAULT NULL, reverses text DEFAULT NULL)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    b ranking._board := ranking._edit_board(board);
    old_settings jsonb := ranking._counting_settings(b.id);
BEGIN
    PERFORM ranking._put_signal(b.id, signal, weight::numeric, value, scale::numeric, people,
                                reverses);
    PERFORM ranking._recheck_lists(b.id);
    PERFORM ranking._keep_worker_if_same(b.id, old_settings);
END
$$;
COMMENT ON FUNCTION ranking.set_signal IS
    'Adds a signal or changes one; arguments left out stay. A new weight rescores stored totals.';

CREATE FUNCTION ranking.drop_signal(board text, signal text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    b ranking._board := ranking._edit_board(board);
    dropped ranking._signal;
BEGIN
    PERFORM ranking._require_unlisted_signal(b.id, ranking._signal_name(signal));
    DELETE FROM ranking._signal WHERE board_id = b.id AND name = ranking._signal_name(signal)
    RETURNING * INTO dropped;
    IF NOT FOUND THEN
        RAISE 'board "%" has no signal "%"', board, signal
            USING ERRCODE = 'undefined_object', HINT = 'The view ranking.signals lists them.';
    END IF;

    -- Refusing would leave no way to drop either signal of a pair.
    IF EXISTS (SELECT FROM ranking._signal s JOIN ranking._progress p USING (board_id)
               WHERE board_id = b.id AND s.value = 'people'
                 AND coalesce(s.reverses, s.id) = coalesce(dropped.reverses, dropped.id)
                 AND ARRAY[s.id, dropped.id] <@ p.used_signals) THEN
        RAISE WARNING 'people were counted in a pair with signal "%"', dropped.name
            USING DETAIL = 'Users who had more lines of it are still left out of its partner.',
                  HINT = 'Call ranking.replay to count them.';
    END IF;
    PERFORM ranking._follow_people(b.id, dropped, NULL);
    PERFORM ranking._unpair_reversals(dropped);
END
$$;
COMMENT ON FUNCTION ranking.drop_signal IS
    'Removes a signal and its points from every score. Added again, it starts from zero.';

CREATE VIEW ranking.signals AS
SELECT b.name AS board, s.name AS signal, s.weight, s.value, s.scale, s.people,
       reversed.name AS reverses
FROM ranking._board b JOIN ranking._signal s ON s.board_id = b.id
LEFT JOIN ranking._signal reversed ON reversed.board_id = b.id AND reversed.id = s.reverses;
COMMENT ON VIEW ranking.signals IS 'The kinds of event that each board counts.';
COMMENT ON COLUMN ranking.signals.board IS 'The board''s name.';
COMMENT ON COLUMN ranking.signals.signal IS 'The event type, in lower case.';
COMMENT ON COLUMN ranking.signals.weight IS
    'Points for each unit of value; negative for a reversal.';
COMMENT ON COLUMN ranking.signals.value IS
    'What a line is worth: count, quantity, amount, log_amount or people.';
COMMENT ON COLUMN ranking.signals.scale IS
    'For log_amount, what the amount is first multiplied by.';
COMMENT ON COLUMN ranking.signals.people IS 'Whether its distinct users are counted.';
COMMENT ON COLUMN ranking.signals.reverses IS 'For a reversal, the signal that it is paired with.';
