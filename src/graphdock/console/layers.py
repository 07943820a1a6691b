"""A layered layout of a graph without cycles, after Sugiyama: ranks, then an order in each, then positions.

Every edge points down, and takes room in each rank that it passes. So nothing overlaps, and no edge crosses a node.
"""

from bisect import bisect, insort
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from itertools import accumulate, pairwise
from statistics import fmean, median

_RANK_GAP, _GAP = 36, 26
_ROUNDS = 8
_EFFORT = 40_000
"""Spots times rounds. A huge graph gets fewer rounds, and more crossings."""
_STRAIGHT = 1000
"""How much harder than a node a long edge holds on to its place, so that it runs straight."""


@dataclass(slots=True, eq=False)
class Spot:
    """The room that a node, or an edge passing by, takes in a rank. `x` and `y` are its centre."""

    width: float = 0
    height: float = 0
    x: float = 0
    y: float = 0
    above: list["Spot"] = field(default_factory=list)
    below: list["Spot"] = field(default_factory=list)


Rank = list[Spot]


def arrange(nodes: Mapping[str, Spot], edges: Sequence[tuple[str, str]]) -> list[list[Spot]]:
    """Place the nodes, and return for each edge the spots that it passes on its way down."""
    level = _levels(list(nodes), edges)
    ranks: list[Rank] = [[] for _ in range(max(level.values()) + 1)]
    for name, spot in nodes.items():
        ranks[level[name]].append(spot)
    ways = []
    for top, bottom in edges:
        ways.append(way := [Spot() for _ in range(level[top] + 1, level[bottom])])
        for number, spot in enumerate(way, level[top] + 1):
            ranks[number].append(spot)
        for upper, lower in pairwise([nodes[top], *way, nodes[bottom]]):
            if lower not in upper.below:
                upper.below.append(lower)
                lower.above.append(upper)
    rounds = max(1, min(_ROUNDS, _EFFORT // sum(map(len, ranks))))
    _untangle(ranks, rounds)
    _align(ranks, rounds)
    y = 0.0
    for rank in ranks:
        height = max((spot.height for spot in rank), default=0)
        for spot in rank:
            spot.y = y + height / 2
        y += height + _RANK_GAP
    return ways


def _levels(names: Sequence[str], edges: Sequence[tuple[str, str]]) -> dict[str, int]:
    """Each node is just under its lowest parent, or, if it has none, just over its highest child."""
    parents: dict[str, list[str]] = {name: [] for name in names}
    children: dict[str, list[str]] = {name: [] for name in names}
    for top, bottom in edges:
        parents[bottom].append(top)
        children[top].append(bottom)
    level: dict[str, int] = {}
    for name in TopologicalSorter(parents).static_order():
        level[name] = max((level[parent] + 1 for parent in parents[name]), default=0)
    for name in names:
        if not parents[name]:
            level[name] = min((level[child] - 1 for child in children[name]), default=0)
    return level


def _sweeps(ranks: Sequence[Rank], rounds: int) -> Iterator[tuple[Sequence[Rank], bool]]:
    """The ranks from the top and then from the bottom, so many times, and whether the sweep goes down."""
    for _ in range(rounds):
        yield ranks, True
        yield ranks[::-1], False


def _untangle(ranks: list[Rank], rounds: int) -> None:
    """Sort each rank by where its neighbours are, and keep the order that had the fewest crossings."""
    place = {spot: index for rank in ranks for index, spot in enumerate(rank)}
    orders = []
    for sweep, downwards in _sweeps(ranks, rounds):
        for rank in sweep:
            pull = {
                spot: fmean([place[other] for other in others])
                for spot in rank
                if (others := spot.above if downwards else spot.below)
            }
            pulled = iter(sorted(pull, key=pull.__getitem__))
            rank[:] = [next(pulled) if spot in pull else spot for spot in rank]
            place.update((spot, index) for index, spot in enumerate(rank))
        orders.append((sum(_crossings(rank, place) for rank in ranks), [*map(list, ranks)]))
    ranks[:] = min(orders, key=lambda order: order[0])[1]


def _crossings(rank: Rank, place: Mapping[Spot, int]) -> int:
    """Among the edges that leave this rank."""
    count, ends = 0, list[int]()
    for spot in rank:
        for end in sorted(place[lower] for lower in spot.below):
            count += len(ends) - bisect(ends, end)
            insort(ends, end)
    return count


def _align(ranks: Sequence[Rank], rounds: int) -> None:
    """Move each spot in line with its neighbours in the rank before, as far as its own rank has room."""
    before: dict[Spot, float] = {}
    for sweep, downwards in _sweeps(ranks, rounds):
        before = {spot: spot.x for rank in ranks for spot in rank}
        for rank in sweep:
            wishes = []
            for spot in rank:
                behind, ahead = (spot.above, spot.below) if downwards else (spot.below, spot.above)
                others = behind or ahead or [spot]
                # A node lines up with nodes, and leaves it to the long edges to bend.
                others = [other for other in others if other.width] or others
                weight = 1 if spot.width or others[0].width else _STRAIGHT
                wishes.append((median(other.x for other in others), weight))
            _pack(rank, wishes)
    # One sweep centres a node under its parents, and the next over its children.
    for spot, x in before.items():
        spot.x = (spot.x + x) / 2


def _pack(rank: Rank, wishes: Sequence[tuple[float, int]]) -> None:
    """Put each spot as near as it can be to its wished-for x, by least squares: those that collide move as one."""
    steps = ((left.width + right.width) / 2 + _GAP for left, right in pairwise(rank))
    offsets = list(accumulate(steps, initial=0))
    groups: list[tuple[float, int, int]] = []
    for (x, weight), offset in zip(wishes, offsets, strict=False):
        shift, size = x - offset, 1
        while groups and groups[-1][0] > shift:
            other_shift, other_weight, other_size = groups.pop()
            shift = (shift * weight + other_shift * other_weight) / (weight + other_weight)
            weight, size = weight + other_weight, size + other_size
        groups.append((shift, weight, size))
    shifts = [shift for shift, _, size in groups for _ in range(size)]
    for spot, shift, offset in zip(rank, shifts, offsets, strict=False):
        spot.x = shift + offset
