SELECT row_to_json(ranked)
FROM ranking.rank_of($1::text || coalesce(':' || $6, ''), $2::text, $3, segment => $4, at => $5) ranked
