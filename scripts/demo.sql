-- The demo's shop: a board, a role for the live page, and a catalogue of made-up products.

SELECT ranking.create_board('all', 'UTC', periods => '{hour,day,week,24h}', history_top => 400);
SELECT ranking.add_source('all', 'product-events');

CREATE ROLE web LOGIN;
SELECT ranking.grant_access('web', 'read');

-- Each kind of product comes in each style. The simulator's items are numbered from 1.
INSERT INTO ranking.items (board, item, name, segments)
SELECT 'all', row_number() OVER (ORDER BY md5(style || kind)), style || ' ' || kind, ARRAY[category]
FROM (VALUES
    ('shoes',
     '{Suede, Canvas, Waterproof, Knitted, Featherweight, Retro, Cork-soled, Oxblood}',
     '{trail runners, loafers, ankle boots, sandals, court shoes, slippers, clogs, high-tops}'),
    ('clothing',
     '{Linen, Merino, Corduroy, Indigo, Quilted, Striped, Oversized, Moss-green}',
     '{overshirt, cardigan, field jacket, scarf, trousers, hoodie, waistcoat, bucket hat}'),
    ('kitchen',
     '{Copper, Enamel, Stoneware, Cast-iron, Speckled, Matte black, Two-tone, Camping}',
     '{teapot, mug, casserole, mixing bowl, coffee dripper, butter dish, jug, pie dish}'),
    ('home',
     '{Walnut, Rattan, Brass, Bamboo, Terrazzo, Smoked oak, Marble, Birch}',
     '{desk lamp, side table, wall clock, bookends, planter, mirror, stool, tray}'),
    ('electronics',
     '{Wireless, Pocket, Solar, Studio, Foldable, Travel, Rugged, Slim}',
     '{speaker, headphones, keyboard, charger, projector, radio, reading light, microphone}'),
    ('식품',
     '{제주, 유기농, 수제, 저당, 햇살, 산골, 프리미엄, 새벽}',
     '{감귤 주스, 말차 라떼, 약과 세트, 유자차, 현미 누룽지, 딸기잼, 김부각, 그래놀라}')
) catalogue (category, styles, kinds), unnest(styles::text[]) style, unnest(kinds::text[]) kind;
