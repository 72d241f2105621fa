SELECT coalesce(array_to_json(array_agg(top)), '[]')
FROM ranking.top($1::text || coalesce(':' || $7, ''), $2, segment => $3, n => coalesce($4, 20),
                 skip => coalesce($5, 0), at => $6) top
