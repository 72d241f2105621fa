WITH given AS (
    SELECT $1::text AS address, $2::text AS typed_audience, $4::text AS segment,
           $5::jsonb AS measures, $6::jsonb AS typed_weights, $8::text AS typed_since,
           $9::text AS typed_until, $10::text AS typed_half_life
), {{>asked.sql}}, base AS (
    -- The settings of the ranking that the page began from.
    SELECT asked.*, coalesce($3, default_period) AS period, l.half_life, l.rising, l.minimum, l.per,
           l.prior, l.audience AS own_audience,
           CASE WHEN 'carry' = ANY (l.own_settings) THEN l.carry END AS carry,
           CASE WHEN 'carry_top' = ANY (l.own_settings) THEN l.carry_top END AS carry_top,
           coalesce(l.weights, (SELECT jsonb_object_agg(signal || '.total', weight)
                                FROM ranking.signals s WHERE s.board = asked.board)) AS weights
    FROM asked LEFT JOIN ranking.lists l USING (list)
), typed AS (
    -- Until the form is first sent, it holds those settings, apart from any that a link gives.
    SELECT coalesce(nullif(btrim($7), ''), period) AS span, typed_since::date AS since,
           typed_until::date AS until, coalesce(nullif(btrim($13), ''), 'my_list') AS new_name,
           coalesce(typed_half_life::interval, CASE WHEN measures IS NULL THEN half_life END) AS half_life,
           coalesce($11::integer, CASE WHEN measures IS NULL THEN rising END) AS rising,
           coalesce($12::numeric, CASE WHEN measures IS NULL THEN minimum END) AS minimum,
           CASE WHEN measures IS NULL THEN weights ELSE (
               SELECT coalesce(jsonb_object_agg(measure, weight), '{}')
               FROM (SELECT m.value, sum((typed_weights ->> m.key)::numeric)
                     FROM jsonb_each_text(measures) m WHERE typed_weights ? m.key
                     GROUP BY m.value) summed (measure, weight)) END AS weights
    FROM base
), tried AS MATERIALIZED (
    SELECT typed.*, base.group_by, base.own_audience AS audience,
           CASE WHEN is_plain THEN base.per END AS per,
           CASE WHEN is_plain AND base.per IS NOT NULL OR typed.rising IS NOT NULL THEN base.prior END AS prior,
           CASE WHEN is_plain THEN base.carry END AS carry,
           CASE WHEN is_plain THEN base.carry_top END AS carry_top
    FROM base, typed, LATERAL (SELECT num_nonnulls(typed.half_life, typed.rising) = 0) kind (is_plain)
), result AS (
    SELECT top.*
    FROM base, tried t,
         ranking.top_by(board || coalesce(':' || base.audience, ''),
                        CASE WHEN since IS NULL THEN span END, 20, 0, NULL, segment, since, until,
                        t.weights, t.carry, t.carry_top, t.half_life, t.rising, t.per, t.prior,
                        t.minimum, t.audience, t.group_by) WITH ORDINALITY top
), sides AS (
    SELECT 'tried' AS side, result.*, was.rank - result.rank AS change, was.rank IS NULL AS is_new
    FROM base, ranking.ranks_of(read, ARRAY(SELECT item FROM result), period, segment => segment) was
    JOIN result USING (item)
    UNION ALL
    SELECT 'current', top.*, NULL, false
    FROM base, ranking.top(read, period, segment => segment) WITH ORDINALITY top
), listed AS (
    SELECT sides.*, name, abs(change) AS steps, change > 0 AS climbed, change < 0 AS fell,
           change = 0 AS held, rank <= 3 AS podium, score < 0 AS negative,
           coalesce(round(100 * abs(score) / nullif(max(abs(score)) OVER (PARTITION BY side), 0)), 0)
               AS bar
    FROM base, sides, ranking.describe_item(ranking, sides.item)
), weight_rows AS (
    -- Rows stay in the order of the form. The last is blank, for one more weight.
    SELECT row_number() OVER (ORDER BY (SELECT min(lpad(key, 3)) FROM asked, jsonb_each_text(measures)
                                        WHERE value = measure),
                                       weight DESC NULLS LAST, measure) AS number, weight,
           (SELECT json_agg(json_build_object('value', choice, 'chosen', choice = measure,
                                              'label', regexp_replace(choice, '\.total$', '')))
            FROM base JOIN ranking.signals s USING (board),
                 unnest('{total,lines,quantity,amount,people}'::text[]) kind,
                 concat(signal, '.', kind) choice
            WHERE kind <> 'people' OR s.people) AS measures
    FROM (SELECT key, value::numeric FROM tried, jsonb_each(weights) UNION ALL SELECT NULL, NULL)
         w (measure, weight)
), joint_audience AS (
    -- An audience names each attribute once, so one that the list and the page share keeps their common values.
    SELECT string_agg(attribute || '=' || choices, ',' ORDER BY attribute) AS keys
    FROM (SELECT attribute, coalesce(string_agg(value, '|' ORDER BY value) FILTER (WHERE times = sides), '') AS choices
          FROM (SELECT attribute, value, count(DISTINCT side) AS times, max(sides) AS sides
                FROM (SELECT side, key, split_part(key, '=', 1) AS attribute,
                             count(*) OVER (PARTITION BY split_part(key, '=', 1)) AS sides
                      FROM base, tried t, unnest(ARRAY[t.audience, base.audience]) WITH ORDINALITY a (audience, side),
                           string_to_table(a.audience, ',') key) k,
                     string_to_table(split_part(key, '=', 2), '|') value
                GROUP BY attribute, value) v
          GROUP BY attribute) attributes
), arguments AS (
    -- A list has no dates, so a range becomes a rolling period of the same length.
    SELECT string_agg(format(E',\n    %s => %s', name,
                             CASE WHEN name IN ('rising', 'prior', 'minimum', 'carry', 'carry_top') THEN value
                                  ELSE quote_literal(value) END),
                      '' ORDER BY place) AS written
    FROM base, tried t,
         unnest('{weights,periods,half_life,rising,per,prior,minimum,carry,carry_top,audience,group_by}'::text[],
                ARRAY[replace(t.weights::text, '.total":', '":'),
                      '{' || coalesce(coalesce(until, now::date) - since + 1 || 'd', span) || '}',
                      t.half_life::text, t.rising::text, t.per::text, nullif(t.prior, 10)::text, t.minimum::text,
                      t.carry::text, t.carry_top::text,
                      (SELECT keys FROM joint_audience), t.group_by])
             WITH ORDINALITY argument (name, value, place)
    WHERE value IS NOT NULL
)
SELECT to_jsonb(frame) || to_jsonb(page)
FROM frame,
     (SELECT 'Try a formula' AS title, true AS on_try, period, segment, span, since, until, new_name,
             t.half_life, t.rising, t.minimum,
             (SELECT json_agg(w ORDER BY number) FROM weight_rows w) AS weights,
             (SELECT json_agg(json_build_object(
                         'side', s.side, 'heading', heading, 'note', note,
                         'rows', (SELECT json_agg(l ORDER BY ordinality) FROM listed l
                                  WHERE l.side = s.side)))
              FROM (VALUES ('current', 'Now', ranking || ' · ' || period),
                           ('tried', 'With this formula', 'Arrows compare with now'))
                   s (side, heading, note)) AS sides,
             format('SELECT ranking.create_list(%L, %L%s);', new_name, board, written) AS statement
      FROM base, tried t, arguments) page
