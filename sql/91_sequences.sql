
-- Logical replication copies rows but not sequences, so these functions keep each sequence ahead of
-- the ids in its table. Every column that has a sequence is named id.

CREATE VIEW ranking._sequence AS
SELECT s.relation AS sequence, d.refobjid::pg_catalog.regclass AS owner
FROM ranking._relation s
JOIN pg_catalog.pg_depend d ON d.objid = s.relation
WHERE s.kind = 'S' AND d.deptype IN ('a', 'i')
  AND d.classid = 'pg_catalog.pg_class'::pg_catalog.regclass;

CREATE FUNCTION ranking._advance_sequence(sequence regclass, id bigint) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF id > coalesce(pg_sequence_last_value(sequence), 0) THEN
        PERFORM setval(sequence, id);
    END IF;
END
$$;

CREATE FUNCTION ranking._row_replicated() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM ranking._advance_sequence(TG_ARGV[0]::regclass, NEW.id);
    RETURN NULL;
END
$$;

-- For rows that the triggers did not see: those that another tool copied, or that came before them.
CREATE FUNCTION ranking._advance_sequences() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    s record;
BEGIN
    FOR s IN SELECT * FROM ranking._sequence LOOP
        EXECUTE format('SELECT ranking._advance_sequence($1, max(id)) FROM %s', s.owner)
        USING s.sequence;
    END LOOP;
END
$$;

DO $$
DECLARE
    s record;
BEGIN
    SET LOCAL search_path = pg_catalog, pg_temp;
    FOR s IN SELECT * FROM ranking._sequence LOOP
        EXECUTE format('CREATE OR REPLACE TRIGGER advance_sequence AFTER INSERT ON %s
                        FOR EACH ROW EXECUTE FUNCTION ranking._row_replicated(%L)',
                       s.owner, s.sequence);
        EXECUTE format('ALTER TABLE %s ENABLE REPLICA TRIGGER advance_sequence', s.owner);
    END LOOP;
    PERFORM ranking._advance_sequences();
END
$$;
