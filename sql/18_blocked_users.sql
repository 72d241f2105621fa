
-- Keeps the hashes of blocked users. A change to them is a change to the board, so no event that is
-- counted after it commits can miss it.

CREATE FUNCTION ranking._user_hash(seed bigint, user_id text) RETURNS bigint
    AS 'MODULE_PATHNAME', 'ranking_user_hash' LANGUAGE c STABLE STRICT;

-- However many rows a transaction writes, it edits the board once. The step only marks that.
CREATE FUNCTION ranking._set_blocked(blocked ranking.blocked_users, is_blocked boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    b ranking._board;
BEGIN
    SELECT * INTO b FROM ranking._board WHERE name = blocked.board;
    IF ranking._replicating() AND NOT EXISTS (SELECT FROM ranking._claim WHERE board_id = b.id)
       OR b.id IS NULL AND NOT is_blocked THEN
        RETURN;
    END IF;
    IF NOT EXISTS (SELECT FROM ranking._pending_step WHERE board_id = b.id AND action = 'block') THEN
        b := ranking._edit_board(blocked.board);
        PERFORM ranking._at_commit(b.id, 'block');
    END IF;

    IF is_blocked THEN
        INSERT INTO ranking._blocked VALUES (b.id, ranking._user_hash(b.id_seed, blocked.user_id))
        ON CONFLICT DO NOTHING;
    ELSE
        DELETE FROM ranking._blocked
        WHERE board_id = b.id AND hash = ranking._user_hash(b.id_seed, blocked.user_id);
    END IF;
END
$$;

-- Each row's hash is added or deleted by what the table now holds, since one UPDATE can move a user
-- from one row to another.
CREATE FUNCTION ranking._follow_blocked() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
SET jit = off AS $$
BEGIN
    IF TG_OP = 'TRUNCATE' THEN
        PERFORM ranking._edit_board(name) FROM ranking._board
        WHERE id IN (SELECT board_id FROM ranking._blocked) ORDER BY id;
        DELETE FROM ranking._blocked;
    ELSIF NOT ranking._restoring() THEN
        IF TG_OP <> 'INSERT' AND NOT EXISTS (SELECT FROM ranking.blocked_users
                                             WHERE board = OLD.board AND user_id = OLD.user_id) THEN
            PERFORM ranking._set_blocked(OLD, false);
        END IF;
        IF TG_OP <> 'DELETE' AND NEW IS DISTINCT FROM OLD THEN
            PERFORM ranking._set_blocked(NEW, true);
        END IF;
    END IF;
    RETURN NULL;
END
$$;

CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE ON ranking.blocked_users
    FOR EACH ROW EXECUTE FUNCTION ranking._follow_blocked();
CREATE TRIGGER truncated AFTER TRUNCATE ON ranking.blocked_users
    EXECUTE FUNCTION ranking._follow_blocked();
ALTER TABLE ranking.blocked_users ENABLE ALWAYS TRIGGER changed, ENABLE ALWAYS TRIGGER truncated;
