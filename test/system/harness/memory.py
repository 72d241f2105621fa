"""A worker's own memory, without PostgreSQL's caches, which grow in steps at times of their own."""

import re

from .waiting import wait_until

OWN_CONTEXT = re.compile(r"level: \d+; (?:TopMemoryContext|ranking [^:]*): .*; (\d+) used")


def own_memory(stack, board):
    logged = stack.postgres.watch_log()
    board.db.execute("SELECT pg_log_backend_memory_contexts(%s)", board.worker_pid())
    wait_until(lambda: "Grand total" in logged(), "the worker to log its memory")
    used = OWN_CONTEXT.findall(logged())
    assert len(used) > 1
    return sum(map(int, used))


def assert_own_memory_falls_below(stack, board, limit):
    wait_until(lambda: own_memory(stack, board) < limit, f"memory to fall below {limit}", 20)
