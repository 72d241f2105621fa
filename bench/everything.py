"""Runs every benchmark driver on one stack, those that measure a target first."""

import os
import subprocess
import sys
import time
from pathlib import Path

from ingest import QUICK_WORKLOADS, WORKLOADS
from kit import Table, arguments, forget_results, markdown, running, say
from targets import print_targets


def steps(quick: bool) -> list[str]:
    """Each is a process of its own, which saves its results as they come and can fail alone."""

    def ingest(part: str) -> list[str]:
        names = QUICK_WORKLOADS if quick else WORKLOADS
        return [
            f"ingest --workloads {name} --only {part}"
            for name in names
            if getattr(WORKLOADS[name], part)
        ]

    with_targets = [*ingest("major"), "latency", "costs", "tables", "readers", "memory", "idle"]
    with_targets += ["orders", "lists", "people", "audiences", "transforms", "formats"]
    others = ["storefront", *ingest("minor"), "segments", "decoding", "recovery", "live"]
    others += ["history", "web"]
    return [step + " --quick" * quick for step in with_targets + others] + ["chart"]


def succeeds(step: str, stack: Path) -> bool:
    driver, *options = step.split()
    command = [sys.executable, str(Path(__file__).with_name(f"{driver}.py")), *options]
    process = subprocess.Popen(command, env=os.environ | {"RANKING_STACK": str(stack)})
    try:
        return process.wait() == 0
    finally:
        process.wait()  # after Ctrl-C, the driver needs time to stop the servers that it started


def main() -> None:
    quick = arguments(__doc__).parse_args().quick
    forget_results()
    report: Table = {}
    try:
        with running() as bench:
            for step in steps(quick):
                say(f"==> {step}")
                start = time.monotonic()
                outcome = "done" if succeeds(step, bench.stack.dir) else "FAILED"
                report[step] = {"outcome": outcome, "seconds": time.monotonic() - start}
    finally:
        print(markdown("Step", report))
        print_targets()
    if any(row["outcome"] != "done" for row in report.values()):
        sys.exit(1)


if __name__ == "__main__":
    main()
