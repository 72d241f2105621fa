
-- Lists the extension's relations from the catalogue, so that the dump flags and the grants can't
-- miss one.
CREATE VIEW ranking._relation AS
SELECT c.oid::pg_catalog.regclass AS relation, c.relname AS name, c.relkind AS kind
FROM pg_catalog.pg_class c
JOIN pg_catalog.pg_depend d ON d.classid = c.tableoid AND d.objid = c.oid AND d.deptype = 'e'
JOIN pg_catalog.pg_extension e ON e.tableoid = d.refclassid AND e.oid = d.refobjid
WHERE e.extname = 'ranking' AND c.relnamespace = e.extnamespace;

-- pg_dump leaves out the claims, so that a restored board waits for resume, and the copy of the
-- items, which their triggers fill.
DO $$
DECLARE
    dumped pg_catalog.regclass;
BEGIN
    SET LOCAL search_path = pg_catalog, pg_temp;
    FOR dumped IN SELECT relation FROM ranking._relation
                  WHERE kind IN ('r', 'S')
                    AND name NOT IN ('_claim', '_redis_key', '_item_copy') ORDER BY name
    LOOP
        PERFORM pg_extension_config_dump(dumped, '');
    END LOOP;

    -- record() locks no board, so its event can outlive one that is dropped meanwhile.
    PERFORM pg_extension_config_dump('ranking._inbox',
                                     'WHERE board_id IN (SELECT id FROM ranking._board)');
END
$$;
