"""Where a graph's nodes and edges go. A subgraph is laid out by itself, and then placed as one node.

Node ids are LangGraph's with `xray`: `research:search` is the node `search` of the subgraph `research`.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from graphdock.console.layers import Spot, arrange

Point = tuple[float, float]
Link = tuple[str, str, bool, str | None]
"""Source, target, whether it is conditional, and its label."""

_LETTER, _HEIGHT, _MARGIN, _TITLE = 7.3, 34, 16, 32
_LONGEST_LABEL = 38
_PORT_GAP, _LOOP = 22, 26


@dataclass(slots=True)
class Box:
    id: str
    label: str
    kind: Literal["node", "terminal", "open", "closed"]
    width: float
    height: float
    x: float = 0
    y: float = 0


@dataclass(slots=True)
class Line:
    source: str
    target: str
    conditional: bool
    label: str | None
    points: list[Point]


@dataclass(slots=True)
class Drawing:
    width: float = 0
    height: float = 0
    nodes: list[Box] = field(default_factory=list)
    edges: list[Line] = field(default_factory=list)

    def include(self, inner: "Drawing", dx: float, dy: float) -> None:
        for box in inner.nodes:
            box.x, box.y = box.x + dx, box.y + dy
        for line in inner.edges:
            line.points = [(x + dx, y + dy) for x, y in line.points]
        self.nodes += inner.nodes
        self.edges += inner.edges


def lay_out(ids: Sequence[str], links: Sequence[Link], opened: Collection[str], prefix: str = "") -> Drawing:
    """The drawing of the nodes whose ids start with `prefix`."""
    member = {
        one: prefix + one.removeprefix(prefix).partition(":")[0] for one in ids if one.startswith(prefix)
    }
    subgraphs = {name for one, name in member.items() if one != name}
    inner = {name: lay_out(ids, links, opened, f"{name}:") for name in subgraphs if name in opened}
    boxes = {name: _box(name, prefix, name in subgraphs, inner.get(name)) for name in member.values()}
    lines = {
        (member[source], member[target]): Line(member[source], member[target], conditional, label, [])
        for source, target, conditional, label in links
        if source in member and target in member and not (member[source] == member[target] in subgraphs)
    }
    if not boxes:
        return Drawing()
    looping = {source for source, target in lines if source == target}
    _place(list(boxes.values()), [line for line in lines.values() if line.source != line.target], looping)
    _attach(boxes, lines.values())
    _clear_ranks(boxes.values(), lines.values())
    drawing = _cropped(Drawing(0, 0, list(boxes.values()), list(lines.values())))
    for name, content in inner.items():
        box = boxes[name]
        drawing.include(content, box.x + (box.width - content.width) / 2, box.y + _TITLE)
    return drawing


def _box(name: str, prefix: str, is_subgraph: bool, content: Drawing | None) -> Box:
    label = name.removeprefix(prefix)
    if label in ("__start__", "__end__"):
        return Box(name, label.strip("_"), "terminal", 66, 28)
    if len(label) > _LONGEST_LABEL:
        label = f"{label[: _LONGEST_LABEL // 2 - 1]}…{label[-_LONGEST_LABEL // 2 :]}"
    cells = sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in label) + 2 * is_subgraph
    width = max(84, cells * _LETTER + 2 * _MARGIN)
    if content:
        return Box(
            name, label, "open", max(width, content.width + 2 * _MARGIN), content.height + _TITLE + _MARGIN
        )
    return Box(name, label, "closed" if is_subgraph else "node", width, _HEIGHT)


def _place(boxes: Sequence[Box], lines: Sequence[Line], looping: Collection[str]) -> None:
    """Set each box's position, and the points at which each line passes the ranks between its ends."""
    upward = _closing_cycles(boxes, lines)
    ends = [
        (line.target, line.source) if (line.source, line.target) in upward else (line.source, line.target)
        for line in lines
    ]
    centres = {box.id: Spot(box.width + 2 * _LOOP * (box.id in looping), box.height) for box in boxes}
    ways = arrange(centres, ends)
    for box in boxes:
        box.x, box.y = centres[box.id].x - box.width / 2, centres[box.id].y - box.height / 2
    for line, way in zip(lines, ways, strict=True):
        line.points = [(spot.x, spot.y) for spot in way][:: -1 if (line.source, line.target) in upward else 1]


def _closing_cycles(boxes: Sequence[Box], lines: Sequence[Line]) -> set[tuple[str, str]]:
    """The edges that lead back to a node on the way from the start. They are drawn upwards."""
    targets = defaultdict(list)
    for line in lines:
        targets[line.source].append(line.target)
    seen: set[str] = set()
    closing = set()
    for root in sorted(boxes, key=lambda box: box.label != "start"):
        way = {} if root.id in seen else {root.id: iter(targets[root.id])}
        while way:
            seen.add(node := next(reversed(way)))
            if (target := next(way[node], None)) is None:
                del way[node]
            elif target in way:
                closing.add((node, target))
            elif target not in seen:
                way[target] = iter(targets[target])
    return closing


def _attach(boxes: dict[str, Box], lines: Collection[Line]) -> None:
    """Give each line its two ends, spread along the boxes' sides in the order that avoids crossings."""
    sides: dict[tuple[str, bool], list[tuple[float, bool, bool, Line]]] = defaultdict(list)
    for line in lines:
        source, target = boxes[line.source], boxes[line.target]
        if source is target:
            line.points = [(source.x + source.width, source.y + source.height / 2)]
            continue
        upward = target.y < source.y
        way = [source.x + source.width / 2, *(x for x, _ in line.points), target.x + target.width / 2]
        sides[source.id, not upward].append((way[1], upward, True, line))
        sides[target.id, upward].append((way[-2], upward, False, line))
    for (name, at_bottom), ports in sides.items():
        box = boxes[name]
        gap = min(_PORT_GAP, (box.width - 2 * _MARGIN) / len(ports))
        for index, (_, _, leaves, line) in enumerate(sorted(ports, key=lambda port: port[:2])):
            point = (
                box.x + box.width / 2 + (index - (len(ports) - 1) / 2) * gap,
                box.y + box.height * at_bottom,
            )
            line.points.insert(0 if leaves else len(line.points), point)


def _clear_ranks(boxes: Collection[Box], lines: Collection[Line]) -> None:
    """Keep each line vertical beside boxes, so that it bends only in the gaps between ranks."""

    @cache
    def rank_at(y: float) -> Point:
        beside = [box for box in boxes if box.y - 1 <= y <= box.y + box.height + 1]
        return min((box.y for box in beside), default=y), max(
            (box.y + box.height for box in beside), default=y
        )

    for line in lines:
        if len(line.points) > 1:
            first, *_, last = line.points
            order = 1 if first[1] < last[1] else -1
            passed = [(x, edge) for x, y in line.points for edge in rank_at(y)[::order]]
            line.points = list(dict.fromkeys([first, *passed[1:-1], last]))


def _cropped(content: Drawing) -> Drawing:
    corners = [(box.x + box.width * far, box.y + box.height * far) for box in content.nodes for far in (0, 1)]
    xs, ys = zip(*corners, *(point for line in content.edges for point in line.points), strict=True)
    drawing = Drawing(max(xs) - min(xs), max(ys) - min(ys))
    drawing.include(content, -min(xs), -min(ys))
    return drawing
