
ALTER TABLE ranking._partition ADD COLUMN topic_id text;
