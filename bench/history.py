"""History and metrics: the time to back up a window, two BI queries, and the bytes stored."""

from datetime import timedelta

from kit import Bench, Board, Results, arguments, running, say, timed

DAYS_OF_METRICS = 30
DAYS_OF_HISTORY = 365
RUNS = 3


def board_id(board: Board) -> int:
    return board.db.value("SELECT ranking._board_id(%s)", board.name)


def measure_storage(board: Board, items: int, results: Results) -> None:
    size, entries = board.db.row(
        """SELECT (SELECT sum(octet_length(entries)) FROM ranking._chunk WHERE window_id = w.id),
                  (SELECT count(*) FROM ranking._totals WHERE window_id = w.id)
           FROM ranking._window w WHERE board_id = %s AND period = 'day'""",
        board_id(board),
    )
    results.add(
        "Storage",
        "totals",
        {"bytes an item and window": size / items, "signals an item": entries / items},
    )


def back_up_again(board: Board) -> float:
    """Seconds to write the closed hour, as if history lacked it."""
    for forget in (
        "DELETE FROM ranking._backup WHERE board_id = %s",
        "UPDATE ranking._backup_state SET complete_for = NULL WHERE board_id = %s",
    ):
        board.db.execute(forget, board_id(board))
    written: list[int] = []
    seconds = timed(lambda: written.extend(board.call("backup")[0]))
    assert written == [1], written
    return seconds


def copy_into_the_past(board: Board) -> None:
    """Gives earlier days today's totals and top 100, which is quicker than counting them."""
    board.db.execute(
        """WITH today AS (SELECT * FROM ranking._window WHERE board_id = %s AND period = 'day'),
           copies AS (
               INSERT INTO ranking._window (board_id, period, start, day, revision, recorded)
               SELECT board_id, period, start - back * interval '24 hours', day - back, 0, false
               FROM today, generate_series(1, %s) back RETURNING id)
           INSERT INTO ranking._chunk (window_id, node, entries)
           SELECT copies.id, node, entries
           FROM copies, today JOIN ranking._chunk ON window_id = today.id""",
        board_id(board),
        DAYS_OF_METRICS - 1,
    )
    board.db.execute(
        """INSERT INTO ranking.daily_top
           SELECT board, window_start::date - back, place, rank, item, score
           FROM generate_series(%s, 1, -1) back, ranking.hourly_top WHERE board = %s""",
        DAYS_OF_HISTORY,
        board.name,
    )
    board.db.execute("ANALYZE ranking._window, ranking._chunk, ranking.daily_top")


def measure_queries(bench: Bench, board: Board, items: int, results: Results) -> None:
    today = bench.db.now().date()
    metrics = f"""SELECT day, signal, lines, total FROM ranking.daily_metrics
                  WHERE board = '{board.name}' AND day > date '{today}' - {DAYS_OF_METRICS}
                    AND item = (:n)::integer::text"""
    history = f"""SELECT * FROM ranking.daily_top
                  WHERE board = '{board.name}' AND day = date '{today}' - (:n)::integer
                  ORDER BY place"""
    for name, query, choices, least_rows in (
        ("one item's 30 days of daily_metrics", metrics, items, DAYS_OF_METRICS),
        ("one day of daily_top, out of a year", history, DAYS_OF_HISTORY, 100),
    ):
        assert len(bench.db.rows(query.replace(":n", "7"))) >= least_rows
        script = f"\\set n random(1, {choices})\n{query}"
        runs = [bench.pgbench(script, 1, clients=1).mean_ms for _ in range(RUNS)]
        results.add("History", name, {"ms": runs})


def measure_history_rows(board: Board, results: Results) -> None:
    board.db.execute("VACUUM FULL ranking.daily_top")
    size = "SELECT pg_total_relation_size('ranking.daily_top') / count(*) FROM ranking.daily_top"
    results.add("Storage", "history, indexed", {"bytes an item and window": board.db.value(size)})


def main() -> None:
    quick = arguments(__doc__).parse_args().quick
    items = 20_000 if quick else 1_000_000
    results = Results("history")
    with running() as bench, bench.filled_board(items) as board:
        bench.clock.advance(timedelta(hours=1))
        say("Waiting for compaction")
        board.wait_for_compaction(600)
        board.call("pause")
        measure_storage(board, items, results)

        runs = [1000 * back_up_again(board) for _ in range(RUNS)]
        results.add("History", f"back up a window of {items:,} items", {"ms": runs})
        say("Making 30 days of totals and a year of history")
        copy_into_the_past(board)
        measure_queries(bench, board, items, results)
        measure_history_rows(board, results)
    results.print()


if __name__ == "__main__":
    main()
