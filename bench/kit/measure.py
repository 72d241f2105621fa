"""Measuring processes and queries."""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.dumps import pg_config


def _cpu_seconds_in(stat: str) -> float:
    fields = Path(stat).read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def cpu_seconds(pid: int) -> float:
    """User and system time of all the threads of a process, including those that have ended."""
    return _cpu_seconds_in(f"/proc/{pid}/stat")


def main_thread_seconds(pid: int) -> float:
    return _cpu_seconds_in(f"/proc/{pid}/task/{pid}/stat")


def thread_count(pid: int) -> int:
    return len(os.listdir(f"/proc/{pid}/task"))


def memory_bytes(pid: int, field: str = "VmHWM") -> int:
    """Peak resident memory, or another field of /proc/PID/status, such as RssAnon."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(rf"^{field}:\s+(\d+) kB", status, re.MULTILINE)[0]) * 1024


def percentile(values: Sequence[float], percent: float) -> float:
    return sorted(values)[min(len(values) - 1, int(len(values) * percent / 100))]


def timed(action: Callable[[], object]) -> float:
    """The seconds that a call takes."""
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


class Meter:
    """Counts seconds from its making, and the CPU seconds of named processes."""

    def __init__(self, **pids: int) -> None:
        self.before = {name: (pid, cpu_seconds(pid)) for name, pid in pids.items()}
        self.start = time.perf_counter()

    def seconds(self) -> float:
        return time.perf_counter() - self.start

    def cpu(self) -> dict[str, float]:
        return {name: cpu_seconds(pid) - before for name, (pid, before) in self.before.items()}


@dataclass
class Queries:
    """The outcome of a run of pgbench."""

    per_second: float
    mean_ms: float


def pgbench(
    environment: Mapping[str, str], script: str, seconds: int, clients: int, protocol: str
) -> Queries:
    programs = pg_config("--bindir")
    with tempfile.NamedTemporaryFile("w", suffix=".sql") as file:
        print(script, file=file, flush=True)
        options = f"-n -M {protocol} -c {clients} -j {min(clients, 2)} -T {seconds}".split()
        report = subprocess.check_output(
            [f"{programs}/pgbench", *options, "-f", file.name],
            env={**os.environ, **environment},
            text=True,
        )
    return Queries(
        per_second=float(re.findall(r"tps = ([\d.]+)", report)[0]),
        mean_ms=float(re.findall(r"latency average = ([\d.]+)", report)[0]),
    )
