
ALTER TABLE ranking._window DROP CONSTRAINT _window_period_check,
    ADD CHECK (period IN ('5m', 'hour', 'day'));
ALTER TABLE ranking._progress ADD minutes_from timestamptz;
