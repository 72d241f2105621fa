"""Times events from producer to Redis under steady traffic, across the end of an hour."""

import time
from concurrent.futures import ThreadPoolExecutor

import probes
from kit import HOUR, Bench, Board, Cell, Meter, Results, arguments, memory_bytes, running

SAMPLES = 10
UNCOMPACTED = """
SELECT count(*), coalesce(sum(length(c.entries)), 0)
FROM ranking._chunk c JOIN ranking._window w ON w.id = c.window_id
WHERE w.board_id = ranking._board_id(%s) AND c.node = 0"""


def watch(bench: Bench, board: Board, seconds: int) -> dict[str, dict[str, Cell]]:
    """The worst lag and uncompacted totals in each tenth of the run, sampled twice a second."""
    worker = board.worker_pid()
    start = time.monotonic()
    rows: dict[str, dict[str, Cell]] = {}
    for part in range(1, SAMPLES + 1):
        meter = Meter(worker=worker)
        samples: list[tuple[int, int, int]] = []
        while not samples or time.monotonic() < start + seconds * part / SAMPLES:
            samples.append((board.status().lag or 0, *bench.db.row(UNCOMPACTED, board.name)))
            time.sleep(0.5)
        lag, chunks, size = map(max, zip(*samples, strict=True))
        rows[f"{100 * part // SAMPLES}%"] = {
            "seconds": time.monotonic() - start,
            "lag": lag,
            "uncompacted chunks": chunks,
            "uncompacted MiB": size / 2**20,
            "worker CPU %": 100 * meter.cpu()["worker"] / meter.seconds(),
            "worker MiB": memory_bytes(worker, "RssAnon") / 2**20,
        }
    return rows


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--seconds", type=int, help="180, or 10 with --quick")
    parser.add_argument("--rate", type=int, default=50_000, help="events a second")
    parser.add_argument("--items", type=int, default=1_000_000)
    options = parser.parse_args()
    seconds = options.seconds or (10 if options.quick else 180)
    results = Results("latency")
    with running() as bench:
        bench.set_clock(bench.hour + HOUR - seconds // 2 - 1)
        with bench.board() as board:
            probes.add_signal(board)
            with (
                bench.traffic(board, options.rate, items=options.items) as topic,
                ThreadPoolExecutor() as threads,
            ):
                course = threads.submit(watch, bench, board, seconds)
                prober = probes.Prober(bench, board, topic)
                delays = prober.run(seconds)
                counted = board.status().counted
    run: dict[str, Cell] = {"seconds": seconds, "events/s counted": counted / seconds}
    for kind, taken in delays.items():
        results.add("Sent to readable", kind, run | probes.summary(taken))
    for part, taken in prober.overheads.items():
        results.add("Of which the method's own", part, probes.summary(taken))
    for part, cells in course.result().items():
        results.add("Worst in each tenth of the run", part, cells)
    results.print()


if __name__ == "__main__":
    main()
