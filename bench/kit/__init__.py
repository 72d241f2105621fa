"""What the benchmark drivers share. The servers and their clients come from the tests' harness."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "test/system"))

from harness import ROOT, Board, List, simulate, unique_name, wait_until  # noqa: E402

from .bench import HOUR, PARTITIONS, PATIENCE, Bench, arguments, running  # noqa: E402
from .measure import (  # noqa: E402
    Meter,
    Queries,
    cpu_seconds,
    main_thread_seconds,
    memory_bytes,
    percentile,
    thread_count,
    timed,
)
from .results import Cell, Results, Samples, Table, forget_results, markdown, say  # noqa: E402

__all__ = [
    "HOUR",
    "PARTITIONS",
    "PATIENCE",
    "ROOT",
    "Bench",
    "Board",
    "Cell",
    "List",
    "Meter",
    "Queries",
    "Results",
    "Samples",
    "Table",
    "arguments",
    "cpu_seconds",
    "forget_results",
    "main_thread_seconds",
    "markdown",
    "memory_bytes",
    "percentile",
    "running",
    "say",
    "simulate",
    "thread_count",
    "timed",
    "unique_name",
    "wait_until",
]
