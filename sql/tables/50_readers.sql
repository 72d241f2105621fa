
-- The row types of the readers. A reader's caller needs no rights on the extension's tables.
CREATE TYPE ranking.ranked AS (rank bigint, item text, score float8);
COMMENT ON TYPE ranking.ranked IS 'an item''s standing in one window';
COMMENT ON COLUMN ranking.ranked.rank IS 'one more than the number of items that score higher';
COMMENT ON COLUMN ranking.ranked.item IS 'the item, as its events name it';
COMMENT ON COLUMN ranking.ranked.score IS 'its weighted totals, plus what it carries';

CREATE TYPE ranking.charted AS (
    rank bigint, item text, score float8,
    name text, previous_rank bigint, change bigint, is_new boolean
);
COMMENT ON TYPE ranking.charted IS 'an item''s standing, against the window one step earlier';
COMMENT ON COLUMN ranking.charted.rank IS 'one more than the number of items that score higher';
COMMENT ON COLUMN ranking.charted.item IS 'the item, as its events name it';
COMMENT ON COLUMN ranking.charted.score IS 'its weighted totals, plus what it carries';
COMMENT ON COLUMN ranking.charted.name IS 'its name in ranking.items';
COMMENT ON COLUMN ranking.charted.previous_rank IS 'its rank one step earlier, if it had one';
COMMENT ON COLUMN ranking.charted.change IS 'ranks climbed; negative for a fall';
COMMENT ON COLUMN ranking.charted.is_new IS 'whether it was unranked one step earlier';
