"""Times the readers of lists and audiences, and each page, on a small board and a large one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from kit import PATIENCE, Bench, Board, Results, arguments, running, say, timed
from readers import time_calls

# isort: split
from harness.web import Web, build, reader_role, serving

LISTS: dict[str, dict[str, Any]] = {
    "sold": {"weights": {"order.quantity": 1}, "periods": ["7d"]},
    "rising": {"periods": ["3h"], "rising": 7},
    "brands": {"periods": ["day"], "group_by": "brand"},
}
CARDS = "ARRAY(SELECT generate_series(:item, :item + 59)::text)"
READERS = {
    "top of a list": "top('{}_sold')",
    "top of a list of brands": "top('{}_brands')",
    "rank_of in a list": "rank_of('{}_rising', :item::bigint)",
    "explain_score in a list": "explain_score('{}_rising', :item::text)",
    "segment_ranks of 60": f"segment_ranks('{{}}', {CARDS})",
    "top of a live audience": "top('{}:country=KR')",
    "top of an audience that is not live": "top('{}:country=KR,age=20-24')",
    "top_by, units in 7d": "top_by('{}', '7d', weights => jsonb_build_object('order.quantity', 1))",
    "top_by, a half-life": "top_by('{}', '72h', half_life => '12 hours')",
    "top_by, brands": "top_by('{}', 'day', group_by => 'brand')",
    "rank_history of an item": "rank_history('{}', ARRAY[:item::text])",
    "baseline_top of a list": "baseline_top('{}_rising')",
}
PAGES = {
    "the boards": "/",
    "a ranking": "/boards/{}",
    "a list": "/boards/{}_rising",
    "an item": "/boards/{}/items/:item",
    "its past ranks": "/boards/{}/ranks?item=:item&period=hour",
    "a search": "/boards/{}/search?q=em+:item",
    "a formula": "/boards/{}/try?span=72h&half_life=12+hours",
    "history": "/boards/{}/history",
    "health": "/boards/{}/health",
}


@contextmanager
def shop(bench: Bench, items: int) -> Iterator[Board]:
    with bench.filled_board(items, ("country", "age"), preset="people") as board:
        board.alter(audiences=["country"])
        bench.db.execute(
            """INSERT INTO ranking.items (board, item, name, segments, groups)
               SELECT %s, i, 'Item ' || i, ARRAY['shelf ' || i %% 50],
                      jsonb_build_object('brand', 'Brand ' || i %% 5000)
               FROM generate_series(1, %s) i""",
            *(board.name, items),
        )
        board.sync(PATIENCE)
        yield board


def create_list(bench: Bench, board: Board, name: str) -> None:
    bench.db.call("create_list", f"{board.name}_{name}", board.name, **LISTS[name])
    board.sync(PATIENCE)


def fetch(web: Web, path: str) -> None:
    if (response := web.get(path)).status != 200:
        raise SystemExit(f"{path} gave status {response.status}")


def measure(bench: Bench, results: Results, web: Web, items: int) -> None:
    say(f"Timing {items:,} items")
    with shop(bench, items) as board:
        for name in LISTS:
            seconds = timed(partial(create_list, bench, board, name))
            results.add(f"create_list, {items:,} items", name, {"ms": 1000 * seconds})
        board.wait_for_compaction(600)

        def record(table: str, name: str, run: Callable[[str], object], text: str) -> None:
            first, later = time_calls(run, text.format(board.name), items)
            cells = {"first ms": [1000 * first], "ms": [1000 * each for each in later]}
            results.add(f"{table}, {items:,} items", name, {**cells})

        for name, call in READERS.items():
            record("readers", name, bench.db.execute, f"SELECT * FROM ranking.{call}")
        for name, path in PAGES.items():
            record("pages", name, partial(fetch, web), path)


def main() -> None:
    quick = arguments(__doc__).parse_args().quick
    results = Results("storefront")
    build()
    with (
        running() as bench,
        reader_role(bench.db) as role,
        serving(**bench.stack.env | {"PGUSER": role}) as web,
    ):
        for items in [1000] if quick else [1000, 1_000_000]:
            measure(bench, results, web, items)
    results.print()


if __name__ == "__main__":
    main()
