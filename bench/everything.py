"""Runs every benchmark driver on one stack, then draws the chart."""

import os
import subprocess
import sys
from pathlib import Path

from kit import arguments, running, say

DRIVERS = [
    "ingest",
    "latency",
    "memory",
    "segments",
    "readers",
    "live",
    "history",
    "recovery",
    "decoding",
    "web",
]


def main() -> None:
    quick = ["--quick"] * arguments(__doc__).parse_args().quick
    failed = []
    with running() as bench:
        environment = os.environ | {"RANKING_STACK": str(bench.stack.dir)}
        for name, options in [*((driver, quick) for driver in DRIVERS), ("chart", [])]:
            say(f"==> bench/{name}.py")
            command = [sys.executable, str(Path(__file__).with_name(f"{name}.py")), *options]
            if subprocess.run(command, env=environment).returncode:
                failed.append(name)
    if failed:
        raise SystemExit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
