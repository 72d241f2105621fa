
ALTER TABLE ranking._source
    ADD cluster text NOT NULL DEFAULT '',
    ADD transform jsonb,
    ADD format text,
    ADD schema text,
    ADD relation text,
    ALTER topic DROP NOT NULL,
    DROP CONSTRAINT _source_board_id_topic_key,
    ADD UNIQUE (board_id, topic, cluster);

-- Each gains parameters.
DROP FUNCTION ranking.add_source, ranking.alter_source, ranking.drop_source, ranking.seek,
              ranking._edit_source;
