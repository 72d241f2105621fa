"""What the benchmark drivers share. The servers and their clients come from the tests' harness."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "test/system"))

from .bench import Bench, arguments, running, simulate  # noqa: E402
from .measure import Meter, Queries, cpu_seconds, memory_bytes, percentile, timed  # noqa: E402
from .results import Results, Samples, say  # noqa: E402

__all__ = [
    "Bench",
    "Meter",
    "Queries",
    "Results",
    "Samples",
    "arguments",
    "cpu_seconds",
    "memory_bytes",
    "percentile",
    "running",
    "say",
    "simulate",
    "timed",
]
