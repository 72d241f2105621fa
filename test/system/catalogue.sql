-- The extension's objects, described without OIDs so that two databases can be compared.
WITH relations AS (SELECT * FROM pg_class WHERE relnamespace = 'ranking'::regnamespace)
SELECT pg_describe_object(classid, objid, 0) AS object,
       (SELECT description FROM pg_description
        WHERE classoid = classid AND objoid = objid AND objsubid = 0) AS definition
FROM pg_depend JOIN pg_extension e ON e.oid = refobjid AND refclassid = e.tableoid
WHERE extname = 'ranking' AND deptype = 'e'
UNION ALL
SELECT oid::regprocedure::text, concat(pg_get_functiondef(oid), proacl)
FROM pg_proc WHERE pronamespace = 'ranking'::regnamespace
UNION ALL
SELECT relname, concat_ws(' ', relkind, relpersistence, reloptions, relacl, pg_get_viewdef(oid),
                          pg_get_indexdef(oid), relreplident)
FROM relations
UNION ALL
SELECT 'dump of ' || dumped::regclass, condition
FROM pg_extension, unnest(extconfig, extcondition) config (dumped, condition)
WHERE extname = 'ranking'
UNION ALL
SELECT relname || '.' || attname,
       concat_ws(' ', rank() OVER (PARTITION BY attrelid ORDER BY attnum),
                 format_type(atttypid, atttypmod), attnotnull, attstorage, attacl,
                 pg_get_expr(adbin, adrelid), col_description(attrelid, attnum))
FROM relations r JOIN pg_attribute ON attrelid = r.oid AND attnum > 0 AND NOT attisdropped
LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
UNION ALL
SELECT conname, pg_get_constraintdef(oid)
FROM pg_constraint WHERE connamespace = 'ranking'::regnamespace
UNION ALL
SELECT tgname, concat_ws(' ', pg_get_triggerdef(t.oid), tgenabled)
FROM pg_trigger t JOIN relations r ON r.oid = tgrelid WHERE NOT tgisinternal
ORDER BY 1, 2
