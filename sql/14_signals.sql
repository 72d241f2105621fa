
-- Signals are the kinds of event that a board counts, each with its weight.

-- Names are matched ignoring case and surrounding spaces.
CREATE FUNCTION ranking._signal_name(signal text) RETURNS text
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT lower(btrim(signal, E' \t\r\n') COLLATE "C")
$$;

-- The ways to value a line, in the order of LineValue in common/scoring/board.h.
CREATE FUNCTION ranking._line_values() RETURNS text[]
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT ARRAY['count', 'quantity', 'amount', 'log_amount']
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
        'A line''s value is one of count, quantity, amount and log_amount.');
    PERFORM ranking._check_value('scale', s.scale,
        s.scale > 0 AND s.scale <= 1000000 AND min_scale(s.scale) <= 6,
        'Give a number above 0 and at most 1000000, with at most 6 decimals.');
    PERFORM ranking._check_value('scale', s.scale, s.scale = 1 OR s.value = 'log_amount',
        'Only log_amount has a scale. To scale any other value, change the weight.');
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
                                    scale numeric)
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
    PERFORM ranking._check_signal(s);

    IF s.id IS NOT NULL THEN
        changed := CASE WHEN s.value <> was.value THEN 'value'
                        WHEN s.scale <> was.scale THEN 'scale'
                        WHEN s.reversal <> was.reversal THEN 'sign' END;
        IF changed IS NOT NULL THEN
            PERFORM ranking._require_uncounted_signal(s.board_id, s.id, changed);
            PERFORM ranking._at_commit(s.board_id, 'check_signal',
                                       jsonb_build_object('signal', s.id, 'changed', changed));
        END IF;
        UPDATE ranking._signal o
        SET weight = s.weight, value = s.value, scale = s.scale, reversal = s.reversal
        WHERE o.board_id = s.board_id AND o.id = s.id;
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
END
$$;

CREATE FUNCTION ranking._apply_preset(board_id integer, preset text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM ranking._put_signal(board_id, s.name, s.weight, s.value, s.scale)
    FROM (VALUES ('counts', 0.2, 0.7, 'count', 1),
                 ('revenue', 0.2, 0.7, 'amount', 1),
                 ('log_sales', 0.3, 1, 'log_amount', 0.7)) p (name, liked, ordered, value, scale),
         LATERAL (VALUES ('view', 0.1, 'count', 1),
                         ('like', p.liked, 'count', 1),
                         ('unlike', -p.liked, 'count', 1),
                         ('order', p.ordered, p.value, p.scale),
                         ('cancel', -p.ordered, p.value, p.scale)) s (name, weight, value, scale)
    WHERE p.name = preset;
    PERFORM ranking._check_value('preset', preset, FOUND,
        'The presets are counts, revenue and log_sales.');
END
$$;

-- Takes float8 for the same reason as create_board.
CREATE FUNCTION ranking.set_signal(board text, signal text, weight float8 DEFAULT NULL,
                                   value text DEFAULT NULL, scale float8 DEFAULT NULL)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    b ranking._board := ranking._edit_board(board);
    old_settings jsonb := ranking._counting_settings(b.id);
BEGIN
    PERFORM ranking._put_signal(b.id, signal, weight::numeric, value, scale::numeric);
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
BEGIN
    PERFORM ranking._require_unlisted_signal(b.id, ranking._signal_name(signal));
    DELETE FROM ranking._signal WHERE board_id = b.id AND name = ranking._signal_name(signal);
    IF NOT FOUND THEN
        RAISE 'board "%" has no signal "%"', board, signal
            USING ERRCODE = 'undefined_object', HINT = 'The view ranking.signals lists them.';
    END IF;
END
$$;
COMMENT ON FUNCTION ranking.drop_signal IS
    'Removes a signal and its points from every score. Added again, it starts from zero.';

CREATE VIEW ranking.signals AS
SELECT b.name AS board, s.name AS signal, s.weight, s.value, s.scale
FROM ranking._board b JOIN ranking._signal s ON s.board_id = b.id;
COMMENT ON VIEW ranking.signals IS 'The kinds of event that each board counts.';
COMMENT ON COLUMN ranking.signals.board IS 'The board''s name.';
COMMENT ON COLUMN ranking.signals.signal IS 'The event type, in lower case.';
COMMENT ON COLUMN ranking.signals.weight IS
    'Points for each unit of value; negative for a reversal.';
COMMENT ON COLUMN ranking.signals.value IS
    'What a line is worth: count, quantity, amount or log_amount.';
COMMENT ON COLUMN ranking.signals.scale IS
    'For log_amount, what the amount is first multiplied by.';
