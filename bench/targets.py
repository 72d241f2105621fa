"""Prints the project's targets beside the saved results."""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import audiences
import costs
import formats
import lists
import orders
import people
import probes
import tables
import transforms
from contenders import CONTENDERS
from ingest import WORKLOADS
from kit import Cell, Results, markdown

OTHER_WORKLOADS = ("shop", "few", "uniform", "large", "growth")


@dataclass(frozen=True)
class Figure:
    """Where a driver saves one figure."""

    driver: str
    table: str
    row: str
    column: str

    def read(self) -> float:
        return Results(self.driver).median(self.table, self.row, self.column)


@dataclass(frozen=True)
class Target:
    """A bound on a figure, or on its ratio to the figure beside it."""

    title: str
    figure: Figure
    beside: Figure | None = None
    least: float | None = None
    most: float | None = None

    def cells(self) -> dict[str, Cell]:
        row: dict[str, Cell] = dict.fromkeys(("measured", "beside", "ratio", "target", "holds"), "")
        try:
            row["measured"] = value = self.figure.read()
            if self.beside:
                row["beside"] = other = self.beside.read()
                row["ratio"] = value = value / other
        except KeyError:
            return row | {"holds": "not measured"}
        if self.least is not None:
            row |= {"target": f"≥ {self.least}", "holds": "yes" if value >= self.least else "NO"}
        if self.most is not None:
            row |= {"target": f"≤ {self.most}", "holds": "yes" if value <= self.most else "NO"}
        return row


def ingest(workload: str, contender: str, column: str = "events/s") -> Figure:
    return Figure("ingest", WORKLOADS[workload].title, CONTENDERS[contender].title, column)


def lead(workload: str, peer: str, least: float) -> Target:
    title = f"{workload}: events/s, beside {CONTENDERS[peer].title}"
    return Target(title, ingest(workload, "ranking"), ingest(workload, peer), least=least)


def of_audiences() -> Iterator[Target]:
    drained = partial(Figure, "audiences", audiences.INGEST)
    for column in ("events/s", "counted events/s"):
        live, plain = drained(audiences.LIVE, column), drained(audiences.PLAIN, column)
        yield Target(f"50 live countries: {column}, beside no attributes", live, plain, least=0.5)
    for title in audiences.READS:
        read = partial(Figure, "audiences", audiences.READING, column=f"{title}, queries/s")
        live, whole = read(audiences.LIVE_AUDIENCE), read(audiences.BOARD)
        yield Target(f"a live audience's {title}, beside the board's", live, whole, least=0.9)


def bounded() -> Iterator[Target]:
    yield from of_audiences()
    yield lead("zipf", "flink", 2.5)
    yield lead("zipf", "flink-no-ids", 1.1)
    for workload in OTHER_WORKLOADS:
        yield lead(workload, "flink", 2)
    yield Target(
        "zipf: the main thread's % of CPU", ingest("zipf", "ranking", "main thread %"), most=20
    )
    for kind in (probes.TOP, probes.ANY):
        delay = Figure("latency", "Sent to readable", kind, "p99 ms")
        yield Target(f"sent to readable, {kind}: p99 ms", delay, most=60)
    steady = partial(Figure, "costs", costs.WAL)
    yield Target(
        "WAL bytes an event at 500/s", steady("500 events/s", "WAL bytes an event"), most=75
    )
    yield Target("bytes stored an id at 5/s", steady("5 events/s", "bytes stored an id"), most=20)
    held, free = (
        Figure("costs", costs.COMMITS, row, "worker ms each") for row in (costs.HELD, costs.FREE)
    )
    yield Target("CPU ms a commit with a snapshot held, beside none", held, free, most=1.5)
    tied, plain = (
        Figure("orders", orders.RATES, row, "events/s") for row in (orders.TIED, orders.PLAIN)
    )
    yield Target("events/s with order ids, beside none", tied, plain, least=0.7)
    many, few = (
        Figure("orders", orders.MEMORY, row, "MiB after") for row in (orders.MANY, orders.FEW)
    )
    yield Target("the worker's MiB at ten times the orders", many, few, most=1.1)


def binary_formats() -> Iterator[Target]:
    rate = partial(Figure, "formats", formats.RATES, column="events/s")
    for name in (formats.AVRO, formats.PROTOBUF):
        yield Target(f"{name}: events/s, beside JSON", rate(name), rate(formats.JSON), least=0.6)


def table_sources() -> Iterator[Target]:
    for row in (tables.DURABLE, tables.NOT_DURABLE):
        insert = partial(Figure, "tables", tables.INSERTS, row)
        title = f"µs an insert into a source, beside a plain table, {row}"
        yield Target(title, insert("source µs"), insert("plain µs"), most=1.25)
    backfill, record = (
        partial(Figure, "tables", tables.LOADS, row) for row in (tables.BACKFILL, tables.RECORD)
    )
    yield Target("backfill: rows/s, beside record", backfill("rows/s"), record("rows/s"), least=3)
    yield Target("backfill: MB left in the inbox and log", backfill("inbox and log MB"), most=1)
    for name in transforms.FUNCTIONS:
        rate = partial(Figure, "transforms", transforms.TABLE, name)
        title = f"transform, {name}: events/s, beside a SELECT"
        yield Target(title, rate(transforms.INGEST), rate(transforms.SELECT), least=0.5)


def of_lists() -> Iterator[Target]:
    figure = partial(Figure, "lists")
    one, five = (
        figure(lists.BACKLOG, row, "events/s") for row in (lists.ONE_BOARD, lists.FIVE_BOARDS)
    )
    yield Target("five lists: events/s, beside five boards", one, five, least=3)
    for kind in lists.LISTS:
        own, board = (figure(lists.TOP, row, "queries/s") for row in (kind, "a board"))
        yield Target(
            f"top of a list with {kind}: queries/s, beside a board", own, board, least=0.95
        )
    for kind in (probes.TOP, probes.ANY):
        delay = figure(lists.STEP, kind, "p99 ms")
        yield Target(f"a step of 72h with a half-life, {kind}: p99 ms", delay, most=1000)
    metrics, top_by = (figure(lists.RANGE, row, "ms") for row in (lists.METRICS, lists.TOP_BY))
    yield Target("30 days of daily_metrics: ms, beside top_by", metrics, top_by, least=3)
    year = figure(lists.YEAR, lists.HISTORY, "year ms")
    for row in (lists.BY_ITEM, lists.BY_DAY):
        old = figure(lists.YEAR, row, "year ms")
        yield Target(f"a year of {row}: ms, beside rank_history", old, year, least=10)
    quarter = figure(lists.YEAR, lists.HISTORY, "quarter ms")
    yield Target("a year of rank_history: ms, beside a quarter", year, quarter, most=5)


def counting_people() -> Iterator[Target]:
    ours, counts, flink = (
        Figure("people", people.RATES, each.title, "events/s")
        for each in (people.PEOPLE, people.COUNTS, people.FLINK)
    )
    yield Target("people: events/s, beside counts", ours, counts, least=0.6)
    yield Target("people: events/s, beside Flink", ours, flink, least=2.5)
    each_user = Figure("people", people.MEMORY, people.EACH_USER, "bytes")
    yield Target(f"people: bytes {people.EACH_USER}", each_user, most=24)


def watched() -> Iterator[Target]:
    """These have no bound, but should be no worse than docs/benchmarks.md gives them."""
    for title, reader in (("top 20", "ranking.top"), ("rank of an item", "ranking.rank_of")):
        rate = partial(Figure, "readers", f"{title}, 1,000,000 items", column="queries/s")
        yield Target(f"{reader}: queries/s, beside a table", rate(reader), rate("indexed table"))
    for row in ("MiB with 1,000 items", "bytes an item and live window", "bytes a remembered id"):
        yield Target(f"worker: {row}", Figure("memory", "Worker", row, "measured"))
    yield Target("zipf: the worker's peak MiB", ingest("zipf", "ranking", "peak MiB"))


def print_targets() -> None:
    targets = [
        *bounded(),
        *of_lists(),
        *counting_people(),
        *table_sources(),
        *binary_formats(),
        *watched(),
    ]
    print(markdown("Target", {target.title: target.cells() for target in targets}), flush=True)


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    print_targets()
