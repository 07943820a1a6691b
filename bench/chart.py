"""Draws the benchmark's chart: `chart.py MEDIANS.json > chart.svg`, from the file that `bench.py --json` wrote."""

import json
import math
import sys
from pathlib import Path

from bench import TARGETS

BASELINE = "aegra:postgres"
SERVERS = {
    "graphdock:embedded": ("graphdock, SQLite", "#2563eb"),
    "graphdock:postgres": ("graphdock, PostgreSQL", "#0d9488"),
    "langhost:redis": ("langhost", "#d97706"),
    "langgraph:embedded": ("langgraph dev", "#9ca3af"),
}
TICKS = (0.1, 0.3, 1, 3, 10, 30, 100)
LEFT, WIDTH, TOP, ROW = 210, 560, 64, 24


def x_of(ratio):
    return LEFT + WIDTH * (math.log10(min(max(ratio, 0.05), 150)) + 1.3) / 3.5


def shapes(medians):
    bottom = TOP + ROW * len(TARGETS[BASELINE])
    yield '<text x="16" y="22" font-weight="bold">Times better than Aegra on PostgreSQL. A bar marks the target</text>'
    for n, (name, colour) in enumerate(SERVERS.values()):
        yield f'<circle cx="{22 + 180 * n}" cy="42" r="5" fill="{colour}"/>'
        yield f'<text x="{33 + 180 * n}" y="46">{name}</text>'
    for tick in TICKS:
        x, stroke = x_of(tick), "#6b7280" if tick == 1 else "#e5e7eb"
        yield f'<path d="M{x:.0f} {TOP}V{bottom}" stroke="{stroke}"/>'
        yield f'<text x="{x:.0f}" y="{bottom + 16}" text-anchor="middle">{tick}x</text>'
    for n, (figure, target) in enumerate(TARGETS[BASELINE].items()):
        y, row = TOP + ROW * n + ROW // 2, medians[figure]
        yield f'<text x="16" y="{y + 4}">{figure}</text>'
        yield f'<path d="M{x_of(target):.0f} {y - 9}v18" stroke="#111827" stroke-width="2"/>'
        for server, (_, colour) in reversed(SERVERS.items()):
            if row.get(server):
                yield f'<circle cx="{x_of(row[BASELINE] / row[server]):.0f}" cy="{y}"'
                yield f'r="5" fill="{colour}" opacity="0.85"/>'


if __name__ == "__main__":
    height = TOP + ROW * len(TARGETS[BASELINE]) + 28
    print(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="790" height="{height}" style="font: 13px sans-serif">'
    )
    print(
        '<rect width="100%" height="100%" fill="white"/>',
        *shapes(json.loads(Path(sys.argv[1]).read_text())),
        "</svg>",
        sep="\n",
    )
