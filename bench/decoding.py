"""Ingest of a nested envelope beside the default format, and record() beside a plain INSERT."""

from contenders import Topic
from kit import Results, arguments, running, timed
from kit.bench import PATIENCE, Bench

MESSAGE_BYTES = 256
ITEMS = 100_000


def ingest_rate(bench: Bench, events: int, shape: str) -> float:
    """Messages a second, from adding the source until all of it is durable and in Redis."""
    topic = bench.topic(events, items=ITEMS, size=MESSAGE_BYTES, format=shape)
    mapping = Topic(topic, events, shape).mapping()
    bench.enter_hour()
    with bench.board() as board:

        def drain() -> None:
            board.call("add_source", topic, mapping)
            board.sync(PATIENCE)

        seconds = timed(drain)
        status = board.status()
        assert status.counted + status.duplicates == events, status
    return events / seconds


def loading_rates(bench: Bench, events: int) -> tuple[float, float, float]:
    """Events a second: a plain INSERT, record(), and record() until they are all in Redis."""
    db = bench.db
    db.execute("CREATE TABLE bench_copy (event jsonb)")
    try:
        plain = timed(lambda: db.execute("INSERT INTO bench_copy SELECT event FROM bench_event"))
    finally:
        db.execute("DROP TABLE bench_copy")
    with bench.board() as board:
        load = "SELECT count(ranking.record(%s, event)) FROM bench_event"
        recording = timed(lambda: db.execute(load, board.name))
        counting = timed(lambda: board.sync(PATIENCE))
        assert board.status().counted == events, board.status()
    return events / plain, events / recording, events / (recording + counting)


def compare_formats(bench: Bench, results: Results, events: int, runs: int) -> None:
    rates: dict[str, list[float]] = {"default": [], "envelope": []}
    for _ in range(runs):
        for shape, measured in rates.items():
            measured.append(ingest_rate(bench, events, shape))
    for shape, measured in rates.items():
        shares = [100 * a / b for a, b in zip(measured, rates["default"], strict=True)]
        title = f"Ingest of {events:,} messages padded to {MESSAGE_BYTES} bytes"
        results.add(title, shape, {"events/s": measured, "% of default": shares})


def compare_loading(bench: Bench, results: Results, events: int, runs: int) -> None:
    bench.db.execute(
        f"""CREATE TEMP TABLE bench_event AS
            SELECT jsonb_build_object('event_id', md5(n::text), 'type', 'view', 'user', 'u' || n,
                                      'at', ranking._now(), 'item', n % {ITEMS}) AS event
            FROM generate_series(1, {events}) AS n"""
    )
    rates = zip(*(loading_rates(bench, events) for _ in range(runs)), strict=True)
    names = ("INSERT … SELECT", "record()", "record(), until in Redis")
    for name, measured in zip(names, rates, strict=True):
        results.add(f"Loading {events:,} events by SQL", name, {"events/s": list(measured)})


def main() -> None:
    quick = arguments(__doc__).parse_args().quick
    results = Results("decoding")
    with running() as bench:
        compare_formats(bench, results, *((50_000, 1) if quick else (3_000_000, 2)))
        compare_loading(bench, results, *((20_000, 1) if quick else (500_000, 1)))
    results.print()


if __name__ == "__main__":
    main()
