-- The readers' errors, and the plans of ranking.live. The board is paused, so Redis plays no part.
\set SHOW_CONTEXT never
BEGIN;
SELECT FROM ranking.create_board('shelf', 'UTC');
SELECT FROM ranking.pause('shelf');
COMMIT;

CREATE TEMP TABLE product (id integer PRIMARY KEY, kind integer);
INSERT INTO product SELECT i, i % 2000 FROM generate_series(1, 20000) i;
CREATE INDEX ON product (kind);
ANALYZE product;

-- Which way is taken, in words that every version of PostgreSQL prints alike.
CREATE FUNCTION pg_temp.way(rest text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    line text;
BEGIN
    FOR line IN EXECUTE 'EXPLAIN (COSTS OFF) SELECT l.rank FROM (SELECT * FROM ranking.live '
                        'WHERE board = ''shelf'' AND period = ''day'') l ' || rest LOOP
        IF line ~ 'Reads|Custom Scan|Sort Key' THEN
            RETURN NEXT ltrim(line, ' ->');
        END IF;
    END LOOP;
END
$$;

SELECT rest, pg_temp.way(rest) FROM unnest(ARRAY[
    '',
    'ORDER BY place LIMIT 5',
    'ORDER BY rank, place LIMIT 5',
    'WHERE rank <= 10',
    'WHERE item IN (''a'', ''b'')',
    'JOIN product ON id = item_id WHERE kind < 1000 ORDER BY place LIMIT 5',
    'JOIN product ON id = item_id WHERE kind = 1 ORDER BY place LIMIT 5',
    'RIGHT JOIN product ON id = item_id WHERE kind = 1']) rest;

-- An empty board
SELECT * FROM ranking.top('shelf');
SELECT * FROM ranking.rank_of('shelf', 'mug');
SELECT * FROM ranking.ranks_of('shelf', '{mug,NULL}');
SELECT ranking.size('shelf', '30d'), ranking.percentile_of('shelf', 'mug');
SELECT * FROM ranking.movers('shelf', segment => 'shoes');

-- Bad arguments
SELECT ranking.top('shop');
SELECT ranking.top(NULL);
SELECT ranking.top('shelf', 'year');
SELECT ranking.top('shelf', NULL);
SELECT ranking.top('shelf', n => -1);
SELECT ranking.top('shelf', skip => NULL);
SELECT ranking.around('shelf', 'mug', n => -1);
SELECT ranking.movers('shelf', among => -1);
SELECT ranking.size('shelf', at => 'infinity');
SELECT ranking.size('shelf', segment => repeat('x', 257));
SELECT * FROM ranking.live WHERE board = 'shop';
SELECT * FROM ranking.live WHERE period = 'year';

CREATE FOREIGN TABLE impostor (board integer) SERVER ranking;
SELECT * FROM impostor;
DROP FOREIGN TABLE impostor;

\set VERBOSITY terse
SELECT ranking.top('shelf', 'hour', at => now() - interval '15 days');
SELECT ranking.chart('shelf', 'month', at => now() - interval '440 days');

SET client_min_messages = error;
SELECT FROM ranking.drop_board('shelf');
