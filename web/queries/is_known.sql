-- Whether `item` is in ranking.items or has totals. The quickest checks come first.
CASE WHEN (SELECT hidden FROM ranking.describe_item(ranking, item)) IS NOT NULL THEN true
     WHEN (ranking.rank_of(ranking, item, default_period)).rank IS NOT NULL THEN true
     WHEN group_by IS NULL THEN
         (SELECT count(*) > 0 FROM (SELECT FROM ranking.daily_metrics m
                                    WHERE m.board = candidate.board AND m.item = candidate.item
                                    LIMIT 1) counted)
     ELSE EXISTS (SELECT FROM ranking.explain_score(ranking, item, default_period) WHERE lines > 0) END
