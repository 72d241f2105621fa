
ALTER TABLE ranking._window ADD measured boolean NOT NULL DEFAULT false;
ALTER FOREIGN TABLE ranking._totals
    ADD quantity numeric NOT NULL, ADD amount numeric NOT NULL,
    ADD unpriced bigint NOT NULL, ADD people bigint NOT NULL;
ALTER TABLE ranking._signal
    ADD people boolean NOT NULL DEFAULT false,
    ADD people_since timestamptz NOT NULL DEFAULT '-infinity',
    ADD reverses smallint;

DROP FUNCTION ranking.set_signal, ranking._put_signal;
