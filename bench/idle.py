"""Measures a server with many boards, each with a Kafka source on which nothing arrives."""

import time

from kit import (
    PARTITIONS,
    PATIENCE,
    Bench,
    Board,
    Cell,
    Meter,
    Results,
    arguments,
    memory_bytes,
    running,
    thread_count,
)

SETTLING_SECONDS = 3


def start_boards(bench: Bench, count: int) -> list[int]:
    """Returns their workers, once each has reached the end of one empty topic."""
    topic = "bench-idle"
    if not bench.kafka.partition_count(topic):
        bench.kafka.create_topic(topic, PARTITIONS)
    boards = []
    for _ in range(count):
        with bench.db.connection.transaction():  # so that the worker starts only once
            boards.append(Board(bench.db, bench.kafka, bench.redis))
            boards[-1].call("add_source", topic)
    for board in boards:
        board.sync(PATIENCE)
    return [board.worker_pid() for board in boards]


def idle_cost(bench: Bench, workers: list[int], seconds: int) -> dict[str, Cell]:
    time.sleep(SETTLING_SECONDS)
    ours = Meter(**{str(pid): pid for pid in [*workers, bench.db.launcher_pid()]})
    servers = Meter(broker=bench.stack.kafka.pid, Redis=bench.stack.redis.pid)
    time.sleep(seconds)
    cpu = {"workers": sum(ours.cpu().values())} | servers.cpu()
    return {
        **{f"{name} CPU %": 100 * used / ours.seconds() for name, used in cpu.items()},
        "threads a board": sum(map(thread_count, workers)) / len(workers),
        "MiB a board": sum(memory_bytes(pid, "RssAnon") for pid in workers) / len(workers) / 2**20,
    }


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--boards", type=int, help="200, or 10 with --quick")
    options = parser.parse_args()
    count = options.boards or (10 if options.quick else 200)
    results = Results("idle")
    with running() as bench, bench.another_postgres(f"max_worker_processes = {count + 8}") as other:
        cost = idle_cost(other, start_boards(other, count), 3 if options.quick else 10)
        results.add("Idle, each with a source", f"{count} boards", cost)
    results.print()


if __name__ == "__main__":
    main()
