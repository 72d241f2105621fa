
-- ranking._health gains a column, so it must be dropped. Users' views may depend on ranking.status,
-- so that view stays, and refers only to itself until it is replaced further on.
CREATE VIEW ranking.status AS SELECT * FROM ranking.status;
DROP FUNCTION ranking._health;
