"""The rate of ranking-web's JSON top 20 under wrk, beside that of the same query in pgbench."""

import re
import statistics
import subprocess
import sys

from kit import Bench, Results, arguments, running

# isort: split
from harness.web import build, reader_role, serving

LEAST_SHARE = 1 / 3


def wrk(url: str, seconds: int, clients: int) -> float:
    """Requests a second, all of which must have succeeded."""
    command = ["wrk", "--threads=1", f"--connections={clients}", f"--duration={seconds}", url]
    report = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    rate = re.search(r"Requests/sec:\s+([\d.]+)", report)
    if not rate or "Non-2xx" in report or "Socket errors" in report:
        sys.exit(report)
    return float(rate[1])


def compare(
    bench: Bench, url: str, board: str, clients: int, quick: bool
) -> dict[str, list[float]]:
    """The two take turns, so that a change in the machine's load falls on both."""
    seconds, runs = (1, 1) if quick else (2, 2)
    query = f"SELECT * FROM ranking.top('{board}')"
    sql, json = [], []
    for _ in range(runs):
        sql.append(bench.pgbench(query, seconds, clients).per_second)
        json.append(wrk(f"{url}/api/boards/{board}/top", seconds, clients))
    shares = [over_http / direct for over_http, direct in zip(json, sql, strict=True)]
    return {"pgbench, queries/s": sql, "wrk, requests/s": json, "share": shares}


def main() -> None:
    quick = arguments(__doc__).parse_args().quick
    results = Results("web")
    shares = []
    build()
    with (
        running() as bench,
        bench.filled_board(10_000 if quick else 1_000_000, carry=0) as board,
        reader_role(bench.db) as role,
        serving(**bench.stack.env | {"PGUSER": role}) as web,
    ):
        for clients in (4, 32):
            rates = compare(bench, web.url, board.name, clients, quick)
            results.add("JSON top 20", f"{clients} clients", {**rates})
            shares.append(statistics.median(rates["share"]))
        page = wrk(f"{web.url}/boards/{board.name}", 1 if quick else 2, 4)
        results.add("Live page", "4 clients", {"wrk, requests/s": page})
    results.print()
    if not quick and min(shares) < LEAST_SHARE:
        sys.exit("The JSON top 20 fell below a third of pgbench's rate.")


if __name__ == "__main__":
    main()
