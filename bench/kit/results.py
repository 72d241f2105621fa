"""Results: rows of figures, saved as JSON as they come and printed as Markdown tables."""

import json
import os
import statistics
import sys
import time
from pathlib import Path

from harness import ROOT

DIRECTORY = Path(os.environ.get("RANKING_RESULTS", ROOT / "build/bench"))

Samples = list[float]
Cell = str | float | Samples
Table = dict[str, dict[str, Cell]]


def say(message: str) -> None:
    print(time.strftime("%H:%M:%S"), message, file=sys.stderr, flush=True)


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def show(cell: Cell) -> str:
    """Samples appear as their median, and half their range as a share of it."""
    if isinstance(cell, str):
        return cell
    if not isinstance(cell, list):
        return number(cell)
    median = statistics.median(cell)
    if len(cell) == 1 or median == 0:
        return number(median)
    return f"{number(median)} ±{(max(cell) - min(cell)) / 2 / abs(median):.0%}"


def markdown(title: str, table: Table) -> str:
    columns = list(dict.fromkeys(column for row in table.values() for column in row))
    lines = [[title, *columns]]
    lines += [[name, *(show(row.get(c, "")) for c in columns)] for name, row in table.items()]
    widths = [max(3, *map(len, cells)) for cells in zip(*lines, strict=True)]
    lines.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    text = ""
    for name, *cells in lines:
        padded = [name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]
        text += f"| {' | '.join(padded)} |\n"
    return text


def forget_results() -> None:
    for path in DIRECTORY.glob("*.json"):
        path.unlink()


class Results:
    """One driver's tables. Rows saved by earlier runs stay until they are measured again."""

    def __init__(self, driver: str) -> None:
        self.path = DIRECTORY / f"{driver}.json"
        self.tables: dict[str, Table] = {}
        if self.path.exists():
            self.tables = json.loads(self.path.read_text())

    def add(self, table: str, row: str, cells: dict[str, Cell]) -> None:
        self.tables.setdefault(table, {})[row] = cells
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_text(json.dumps(self.tables, indent=1) + "\n")
        say(f"{table}, {row}: " + "; ".join(f"{c} {show(cell)}" for c, cell in cells.items()))

    def median(self, table: str, row: str, column: str) -> float:
        """Raises KeyError for a figure that has not been measured."""
        cell = self.tables[table][row][column]
        return statistics.median(cell) if isinstance(cell, list) else float(cell)

    def print(self, *titles: str) -> None:
        """Prints the tables with these titles, or else all."""
        for title, table in self.tables.items():
            if title in titles or not titles:
                print(markdown(title, table), flush=True)
