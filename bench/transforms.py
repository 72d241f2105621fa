"""Ingest through a transform, beside calling its function in a plain SELECT."""

from kit import (
    HOUR,
    PATIENCE,
    Bench,
    Meter,
    Results,
    arguments,
    cpu_seconds,
    running,
    simulate,
    timed,
)

ITEMS = 100_000
TABLE = "Through a transform"
INGEST, SELECT = "events/s", "SELECT rows/s"

FUNCTIONS = {
    "one field, in SQL": """
        RETURNS jsonb LANGUAGE sql IMMUTABLE
        RETURN message || jsonb_build_object('item', lower(message ->> 'item'))""",
    "one field, in PL/pgSQL": """
        RETURNS jsonb LANGUAGE plpgsql IMMUTABLE AS $$ BEGIN
            RETURN jsonb_set(message, '{item}', to_jsonb(lower(coalesce(message ->> 'item', ''))));
        END $$""",
    "a look-up in a table": """
        RETURNS jsonb LANGUAGE sql STABLE
        RETURN message || jsonb_build_object(
            'item', (SELECT product FROM bench.variant WHERE id = message ->> 'item'))""",
    "a set of results": """
        RETURNS SETOF jsonb LANGUAGE sql IMMUTABLE AS $$
            SELECT message || jsonb_build_object('item', item)
            FROM unnest(string_to_array(coalesce(message ->> 'item', ''), ',')) item $$""",
}


def load_tables(bench: Bench, events: int) -> None:
    """The table has the topic's messages, already as jsonb."""
    bench.db.execute("CREATE TABLE bench.message (message jsonb)")
    with bench.db.connection.cursor().copy("COPY bench.message FROM STDIN") as copy:
        for message in simulate(events=events, items=ITEMS, start=bench.hour, span=HOUR // 2):
            copy.write_row([message])
    bench.db.execute(
        f"""CREATE TABLE bench.variant (id text PRIMARY KEY, product integer);
            INSERT INTO bench.variant SELECT n, n / 4 FROM generate_series(1, {ITEMS}) n"""
    )
    bench.db.execute("VACUUM ANALYZE bench.message, bench.variant")


def select(bench: Bench, events: int) -> dict[str, float]:
    meter = Meter(session=bench.db.value("SELECT pg_backend_pid()"))
    bench.db.execute("SELECT count(m) FROM (SELECT bench.f(message) m FROM bench.message) results")
    return {SELECT: events / meter.seconds(), "SELECT µs": 1e6 * meter.cpu()["session"] / events}


def ingest(bench: Bench, topic: str, events: int) -> dict[str, float]:
    """From adding the source until all of it is durable and in Redis."""
    bench.enter_hour()
    with bench.board() as board:

        def drain() -> None:
            board.call("add_source", topic, transform="bench.f")
            board.sync(PATIENCE)

        seconds = timed(drain)
        status = board.status()
        assert status.counted + status.duplicates + status.ignored == events, status
        assert status.counted > 0.8 * events, status
        process = bench.db.value(
            """SELECT pid FROM pg_stat_activity
               WHERE backend_type = 'ranking transform' AND application_name = %s""",
            f"ranking {board.name}",
        )
        return {
            INGEST: events / seconds,
            "transform µs": 1e6 * cpu_seconds(process) / events,
            "worker µs": 1e6 * cpu_seconds(status.pid) / events,
        }


def compare(bench: Bench, results: Results, events: int, runs: int) -> None:
    topic = bench.topic(events, items=ITEMS)
    load_tables(bench, events)
    bench.db.execute("SET max_parallel_workers_per_gather = 0; SET jit = off")
    for name, definition in FUNCTIONS.items():
        bench.db.execute(f"CREATE FUNCTION bench.f(message jsonb) {definition}")
        measured = [select(bench, events) | ingest(bench, topic, events) for _ in range(runs)]
        bench.db.execute("DROP FUNCTION bench.f")
        results.add(TABLE, name, {key: [run[key] for run in measured] for key in measured[0]})


def main() -> None:
    quick = arguments(__doc__).parse_args().quick
    results = Results("transforms")
    with running() as bench:
        bench.db.execute("CREATE SCHEMA bench")
        try:
            compare(bench, results, *((100_000, 1) if quick else (1_500_000, 3)))
        finally:
            bench.db.execute("DROP SCHEMA bench CASCADE")
    results.print()


if __name__ == "__main__":
    main()
