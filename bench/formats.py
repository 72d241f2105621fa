"""Ingest of the same events as JSON, Avro and Protobuf, with their schemas in a registry."""

import tempfile
from contextlib import closing
from pathlib import Path

from kit import Results, arguments, measure, running, timed
from kit.bench import PATIENCE, Bench

# isort: split
from harness.schemas import MockRegistry, logical, record

RATES = "A backlog in each format"
JSON, AVRO, PROTOBUF = "JSON", "Avro", "Protobuf"
SIMULATED_AS = {JSON: "default", AVRO: "avro", PROTOBUF: "protobuf"}
ITEMS = 1_000_000

# bench/simulator/binary.c writes by these.
AVRO_SCHEMA = record(
    "Event",
    event_id="string",
    type="string",
    at=logical("long", "timestamp-millis"),
    user="string",
    item=["null", "string"],
    items={"type": "array", "items": record("Line", item="string", price="long", quantity="int")},
)
PROTOBUF_SCHEMA = """syntax = "proto3"; import "google/protobuf/timestamp.proto";
    message Event { string event_id = 1; string type = 2; google.protobuf.Timestamp at = 3;
                    string user = 4; string item = 5; repeated Line items = 6; }
    message Line { string item = 1; int64 price = 2; int32 quantity = 3; }"""


def ingest(bench: Bench, events: int, name: str) -> tuple[float, float, list[object]]:
    """Events a second, the worker's nanoseconds an event, and the ranking."""
    topic = bench.topic(events, items=ITEMS, format=SIMULATED_AS[name])
    bench.cache(topic)
    bench.enter_hour()
    with bench.board() as board:

        def drain() -> None:
            board.call("add_source", topic)
            board.sync(PATIENCE)

        seconds = timed(drain)
        spent = measure.cpu_seconds(board.worker_pid())
        status = board.status()
        assert status.counted + status.duplicates == events, status
        return events / seconds, 1e9 * spent / events, board.top(n=1000)


def compare(bench: Bench, results: Results, events: int, runs: int) -> None:
    taken = [{name: ingest(bench, events, name) for name in SIMULATED_AS} for _ in range(runs)]
    for name in SIMULATED_AS:
        assert all(run[name][2] == run[JSON][2] for run in taken), f"{name} ranks differently"
        rates, costs = ([run[name][0] for run in taken], [run[name][1] for run in taken])
        results.add(RATES, name, {"events/s": rates, "worker ns an event": costs})


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--events", type=int, help="in each topic")
    options = parser.parse_args()
    events, runs = (50_000, 1) if options.quick else (10_000_000, 3)
    results = Results("formats")
    with (
        running() as bench,
        closing(MockRegistry()) as registry,
        tempfile.NamedTemporaryFile("w") as properties,
    ):
        registry.add(1, AVRO_SCHEMA)
        registry.add(2, PROTOBUF_SCHEMA, "PROTOBUF")
        print(f"schema.registry.url={registry.url}", file=properties, flush=True)
        Path(properties.name).chmod(0o644)
        bench.settings.set("ranking.kafka_config_file", properties.name)
        compare(bench, results, options.events or events, runs)
    results.print()


if __name__ == "__main__":
    main()
