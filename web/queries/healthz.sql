-- Fails unless the extension is there and this role may read it.
SELECT E'ok\n' FROM (SELECT count(*) FROM ranking.boards) boards
