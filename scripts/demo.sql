-- The demo's shop: a board, a role for the live page, a catalogue of made-up products, and lists.

SELECT ranking.create_board('all', 'UTC', preset => 'people', periods => '{hour,day,week,24h}',
                            history_top => 400);
SELECT ranking.add_attribute('all', 'country');
SELECT ranking.add_attribute('all', 'age');
SELECT ranking.add_source('all', 'product-events');

CREATE ROLE web LOGIN;
SELECT ranking.grant_access('web', 'read');

-- Each kind of product comes in each style. The simulator's items are numbered from 1.
INSERT INTO ranking.items (board, item, name, segments, groups)
SELECT 'all', row_number() OVER (ORDER BY md5(style || kind)), style || ' ' || kind, ARRAY[category],
       jsonb_build_object('brand', (brands::text[])[1 + abs(hashtext(style || kind)) % 4])
FROM (VALUES
    ('shoes', '{Fieldstep, Northpace, Sole & Stone, Wander Co}',
     '{Suede, Canvas, Waterproof, Knitted, Featherweight, Retro, Cork-soled, Oxblood}',
     '{trail runners, loafers, ankle boots, sandals, court shoes, slippers, clogs, high-tops}'),
    ('clothing', '{Loomwell, Harbour Thread, Northpace, Fennel & Flax}',
     '{Linen, Merino, Corduroy, Indigo, Quilted, Striped, Oversized, Moss-green}',
     '{overshirt, cardigan, field jacket, scarf, trousers, hoodie, waistcoat, bucket hat}'),
    ('kitchen', '{Kilnhouse, Copperleaf, Sunday Table, Hearth Lane}',
     '{Copper, Enamel, Stoneware, Cast-iron, Speckled, Matte black, Two-tone, Camping}',
     '{teapot, mug, casserole, mixing bowl, coffee dripper, butter dish, jug, pie dish}'),
    ('home', '{Oakmere, Hearth Lane, Lumen Yard, Quiet Room}',
     '{Walnut, Rattan, Brass, Bamboo, Terrazzo, Smoked oak, Marble, Birch}',
     '{desk lamp, side table, wall clock, bookends, planter, mirror, stool, tray}'),
    ('electronics', '{Voltfinch, Lumen Yard, Tinwave, Pocketry}',
     '{Wireless, Pocket, Solar, Studio, Foldable, Travel, Rugged, Slim}',
     '{speaker, headphones, keyboard, charger, projector, radio, reading light, microphone}'),
    ('식품', '{오름상회, 달빛방앗간, 새벽들, 귤빛농원}',
     '{제주, 유기농, 수제, 저당, 햇살, 산골, 프리미엄, 새벽}',
     '{감귤 주스, 말차 라떼, 약과 세트, 유자차, 현미 누룽지, 딸기잼, 김부각, 그래놀라}')
) catalogue (category, brands, styles, kinds),
     unnest(styles::text[]) style, unnest(kinds::text[]) kind;

SELECT ranking.create_list('best_sellers', 'all', '{"order.quantity": 1, "cancel.quantity": -1}',
                           periods => '{7d,day}');
SELECT ranking.create_list('trending', 'all', '{"view": 1, "like": 2, "order": 5}',
                           periods => '{3h}', rising => 2);
SELECT ranking.create_list('top_brands', 'all', periods => '{day,7d}', group_by => 'brand');
