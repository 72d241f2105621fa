
CREATE FUNCTION ranking._database_identity() RETURNS text
    AS 'MODULE_PATHNAME', 'ranking_database_identity' LANGUAGE c STABLE PARALLEL SAFE;

CREATE FUNCTION ranking._now() RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'ranking_now' LANGUAGE c PARALLEL SAFE;

-- Returns a board's id, or raises an error with a hint if there is no such board.
CREATE FUNCTION ranking._board_id(board text) RETURNS integer
    AS 'MODULE_PATHNAME', 'ranking_board_id' LANGUAGE c STABLE;

-- The same, but it also takes the name of one of the board's lists.
CREATE FUNCTION ranking._ranking_board_id(board text) RETURNS integer
    AS 'MODULE_PATHNAME', 'ranking_ranking_board_id' LANGUAGE c STABLE;

-- Every change to a board begins with this, which locks the board's row. The worker never waits for
-- that lock.
CREATE FUNCTION ranking._edit_board(board text) RETURNS ranking._board
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    edited_id integer := ranking._board_id(board);
    edited ranking._board;
BEGIN
    UPDATE ranking._board SET revision = revision + 1 WHERE id = edited_id RETURNING * INTO edited;
    IF NOT FOUND THEN
        RAISE 'board "%" was dropped meanwhile', board USING ERRCODE = 'undefined_object';
    END IF;
    RETURN edited;
END
$$;

-- The settings and signals of a board, less those that a running worker can follow.
CREATE FUNCTION ranking._counting_settings(board integer) RETURNS jsonb
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT jsonb_build_array(
        to_jsonb(b) - '{periods,carry,carry_top,history_top,history_percent,rejected_retention}'::text[]
                    - 'audiences',
        (SELECT jsonb_agg(to_jsonb(s) - 'weight' ORDER BY s.id)
         FROM ranking._signal s WHERE s.board_id = b.id))
    FROM ranking._board b WHERE b.id = board
$$;

-- The last step of a change that may need no new worker. It takes what _counting_settings returned
-- just after _edit_board.
CREATE FUNCTION ranking._keep_worker_if_same(board integer, old_settings jsonb) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    UPDATE ranking._board SET rescorings = rescorings + 1
    WHERE id = board AND ranking._counting_settings(board) = old_settings
$$;

-- Puts off a step of a change until its commit, when ranking._commit_edit takes it. The caller has
-- called _edit_board.
CREATE FUNCTION ranking._at_commit(board integer, action text, arguments jsonb DEFAULT '{}')
RETURNS void LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    INSERT INTO ranking._pending_step
    SELECT board, coalesce(max(number), 0) + 1, _at_commit.action, _at_commit.arguments
    FROM ranking._pending_step WHERE board_id = board
$$;

-- Empties the backends' caches, and starts or wakes the worker at commit.
CREATE FUNCTION ranking._board_changed() RETURNS trigger
    AS 'MODULE_PATHNAME', 'ranking_board_changed' LANGUAGE c;

CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE ON ranking._board
    FOR EACH ROW EXECUTE FUNCTION ranking._board_changed();
ALTER TABLE ranking._board ENABLE ALWAYS TRIGGER changed;
CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE ON ranking._signal
    FOR EACH ROW EXECUTE FUNCTION ranking._board_changed();

-- Wakes the worker at commit, for rows added to the inbox or the item log.
CREATE FUNCTION ranking._note_change(board_id integer) RETURNS void
    AS 'MODULE_PATHNAME', 'ranking_note_change' LANGUAGE c STRICT;

-- Deletes a board's sets, if Redis can be reached. Otherwise they expire.
CREATE FUNCTION ranking._delete_keys(board_id integer) RETURNS void
    AS 'MODULE_PATHNAME', 'ranking_delete_keys' LANGUAGE c STRICT;
