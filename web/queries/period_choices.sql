-- The periods to choose from: the live ones, the usual ones that suit the list, and the chosen one.
(SELECT json_agg(json_build_object('value', value, 'chosen', value = period)
                 ORDER BY array_position('{hour,day,week,month}', value),
                          strpos('mhd', right(value, 1)), length(value), value)
 FROM (SELECT p.period FROM ranking.periods p WHERE list IS NULL
       UNION SELECT unnest(live_periods) UNION SELECT period) choices (value)) AS periods
