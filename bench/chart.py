"""Draws the saved ingest results as an SVG bar chart, a panel for each workload."""

import argparse
import statistics
from html import escape
from pathlib import Path
from typing import cast

from kit import Results, Samples

WIDTH, LABELS, BARS, ROW = 760, 240, 420, 22
STYLE = """
text { font: 13px sans-serif; fill: #1f2328 }
.title { font-weight: bold }
.label { text-anchor: end }
.ours { fill: #0969da } .peer { fill: #8c959f } .ceiling { fill: #d0d7de }
line { stroke: #1f2328 }"""


def kind_of(contender: str) -> str:
    if contender.startswith("ranking"):
        return "ours"
    return "ceiling" if contender.startswith("bare") else "peer"


def bar(contender: str, rates: Samples, scale: float, y: int) -> str:
    """The median, with a line over the range of the runs."""
    median = statistics.median(rates)
    low, high = (LABELS + rate * scale for rate in (min(rates), max(rates)))
    return (
        f'<text class="label" x="{LABELS - 8}" y="{y}">{escape(contender)}</text>'
        f'<rect class="{kind_of(contender)}" x="{LABELS}" y="{y - 13}" height="16"'
        f' width="{median * scale:.1f}"/>'
        f'<line x1="{low:.1f}" x2="{high:.1f}" y1="{y - 5}" y2="{y - 5}"/>'
        f'<text x="{high + 6:.1f}" y="{y}">{median / 1000:,.0f} k/s</text>'
    )


def draw(panels: dict[str, dict[str, Samples]]) -> str:
    scale = BARS / max(max(rates) for panel in panels.values() for rates in panel.values())
    shapes = []
    y = 0
    for title, panel in panels.items():
        y += ROW * 3 // 2
        shapes.append(f'<text class="title" x="12" y="{y}">{escape(title)}</text>')
        for contender in sorted(panel, key=lambda name: -statistics.median(panel[name])):
            y += ROW
            shapes.append(bar(contender, panel[contender], scale, y))
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + ROW}">',
            "<title>Events a second, from a backlog in Kafka to complete rankings</title>",
            f"<style>{STYLE}</style>",
            '<rect width="100%" height="100%" fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def main() -> None:
    results = Results("ingest")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", nargs="?", type=Path, default=results.path.with_suffix(".svg"))
    output = parser.parse_args().output
    if not results.tables:
        raise SystemExit(f"there is no {results.path}; run bench/ingest.py first")
    panels = {
        title: {name: cast(Samples, row["events/s"]) for name, row in table.items()}
        for title, table in results.tables.items()
    }
    output.write_text(draw(panels))
    print(output)


if __name__ == "__main__":
    main()
