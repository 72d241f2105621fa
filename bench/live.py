"""Times a filtered top 20 through ranking.live, beside the same join on an indexed table."""

from statistics import median
from typing import Any

from kit import Bench, Results, arguments, running, say
from plain import plain_table

PERCENTAGES = (50, 5, 0.5, 0.05, 0.005)
BUCKETS = 20_000
LIVE = (
    "SELECT l.rank, p.name FROM ranking.live l JOIN product p ON p.id = l.item_id"
    " WHERE l.board = '{board}' AND l.period = 'day' AND {filter} ORDER BY l.place LIMIT 20"
)
PLAIN = (
    "SELECT s.score, p.name FROM plain s JOIN product p ON p.id = s.item"
    " WHERE {filter} ORDER BY s.score DESC LIMIT 20"
)


def make_products(bench: Bench, items: int) -> None:
    """A product's bucket has nothing to do with its score, or with its place in the table."""
    bench.db.execute(
        f"""DROP TABLE IF EXISTS product;
            CREATE TABLE product AS SELECT i::bigint AS id, 'Product ' || i AS name,
                   (hashint4(i) & 2147483647) % {BUCKETS} AS bucket
            FROM generate_series(1, {items}) i;
            ALTER TABLE product ADD PRIMARY KEY (id)"""
    )
    bench.db.execute("VACUUM ANALYZE product")


def check_same_answer(bench: Bench, board: str, condition: str) -> None:
    live = LIVE.replace("l.rank", "l.score").format(board=board, filter=condition)
    ours, theirs = (
        [row.score for row in bench.db.rows(query)]
        for query in (live, PLAIN.format(filter=condition))
    )
    if ours != theirs:
        raise SystemExit(f"The joins disagree for {condition}: {ours} and {theirs}")


def compare(bench: Bench, results: Results, board: Any, title: str, runs: int) -> None:
    say(f"Timing {title}")
    for percentage in PERCENTAGES:
        # Each query has another filter, so that no answer can be remembered.
        width = round(BUCKETS * percentage / 100)
        draw = f"\\set low random(0, {BUCKETS - width})\n\\set high :low + {width - 1}\n"
        condition = "p.bucket BETWEEN :low AND :high"
        check_same_answer(bench, board.name, f"p.bucket BETWEEN 0 AND {width - 1}")
        scripts = [draw + q.format(board=board.name, filter=condition) for q in (LIVE, PLAIN)]
        rounds = [
            [bench.pgbench(script, 1, 1, "extended").mean_ms for script in scripts]
            for _ in range(runs)
        ]
        live, plain = map(list, zip(*rounds, strict=True))
        columns = {"live ms": live, "table ms": plain, "live / table": median(live) / median(plain)}
        results.add(title, f"{percentage}% match", columns)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--repeats", type=int, default=1)
    options = parser.parse_args()
    quick, runs = options.quick, options.repeats
    items = 100_000 if quick else 1_000_000
    results = Results("live")
    with (
        running() as bench,
        bench.filled_board(items, periods=["day"]) as board,
        plain_table(bench, board),
    ):
        make_products(bench, items)
        title = f"a filtered top 20 of {items:,} items"
        if not quick:
            compare(bench, results, board, f"{title}, no index on the filter", runs)
        bench.db.execute("CREATE INDEX ON product (bucket)")
        compare(bench, results, board, f"{title}, an index on the filter", runs)
        bench.db.execute("DROP TABLE product")
    results.print()


if __name__ == "__main__":
    main()
