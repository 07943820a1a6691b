"""The Markdown trees and graph layouts that the server makes for the page."""

from itertools import combinations, pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphdock.console.layers import Spot, arrange
from graphdock.console.layout import lay_out
from graphdock.console.markdown import parse
from graphdock.operations.activity import latency_percentiles
from graphdock.storage.activity import Bucket

quick = settings(max_examples=150, derandomize=True, deadline=None)
PIECES = [*"*_`[]()<>!#|-\n \t\\&\0é", "```py\n", "~~", "1. ", "http://a", "<b>", "\n|a|b|\n|:-|-:|\n", "x"]
TAGS = {
    *[
        "p",
        "ul",
        "ol",
        "li",
        "blockquote",
        "em",
        "strong",
        "s",
        "code",
        "span",
        "br",
        "hr",
        "a",
        "img",
        "pre",
    ],
    *(f"h{n}" for n in range(1, 7)),
}
TAGS |= {"table", "thead", "tbody", "tr", "th", "td"}


def elements(nodes):
    for node in nodes:
        if not isinstance(node, str):
            yield node
            yield from elements(node[2:])


def text_of(nodes):
    return "".join(node if isinstance(node, str) else text_of(node[2:]) for node in nodes)


@quick
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_any_text_gives_only_known_elements_and_attributes(text):
    for tag, attributes, *_ in elements(parse(text)):
        assert tag in TAGS
        assert attributes.keys() <= {"href", "src", "alt", "class", "start", "language"}


@quick
@given(
    st.sampled_from(["python", "json", "console", "diff", "html", "none"]),
    st.text("ab1 \n\"'#<{$+", max_size=40),
)
def test_highlighting_never_changes_code(language, code):
    assert text_of(parse(f"```{language}\n{code}\n```")) == code


@pytest.mark.parametrize(
    "text", ["*" * 5000 + "deep" + "*" * 5000, "**a " * 900 + "deep" + " b**" * 900, "> " * 100 + "deep"]
)
def test_text_nested_without_end_is_still_shown(text):
    assert "deep" in text_of(parse(text))


NAMES = [
    "__start__",
    "__end__",
    "a",
    "a_node_with_a_long_name" * 3,
    "節點",
    "s:a",
    "s:b",
    "s:t:a",
    "s:t:b",
    "u:a",
]


@quick
@given(st.data())
def test_any_graph_is_drawn_without_overlap_and_with_every_edge_on_its_boxes(data):
    ids = data.draw(st.lists(st.sampled_from(NAMES), min_size=1, unique=True))
    pairs = data.draw(st.lists(st.tuples(st.sampled_from(ids), st.sampled_from(ids)), max_size=16))
    opened = data.draw(st.sets(st.sampled_from(["s", "s:t", "u"])))
    drawing = lay_out(ids, [(*pair, False, None) for pair in pairs], opened)
    boxes = {box.id: box for box in drawing.nodes}

    def holds(box, x, y, margin=0.01):
        return (
            box.x - margin <= x <= box.x + box.width + margin
            and box.y - margin <= y <= box.y + box.height + margin
        )

    for a, b in combinations(drawing.nodes, 2):
        outer, inner = sorted((a, b), key=lambda box: len(box.id))
        if inner.id.startswith(f"{outer.id}:"):
            assert holds(outer, inner.x, inner.y) and holds(
                outer, inner.x + inner.width, inner.y + inner.height
            )
        else:
            assert (
                a.x + a.width <= b.x or b.x + b.width <= a.x or a.y + a.height <= b.y or b.y + b.height <= a.y
            )
    for line in drawing.edges:
        assert holds(boxes[line.source], *line.points[0]) and holds(boxes[line.target], *line.points[-1])
    assert {(line.source, line.target) for line in drawing.edges} >= {
        p for p in pairs if ":" not in "".join(p)
    }


def arranged(sizes, edges):
    """Every spot, and each step of each edge from one rank to the next."""
    nodes = {str(number): Spot(*size) for number, size in enumerate(sizes)}
    edges = [(str(top), str(bottom)) for top, bottom in edges]
    ways = arrange(nodes, edges)
    paths = [[nodes[top], *way, nodes[bottom]] for (top, bottom), way in zip(edges, ways, strict=True)]
    steps = [step for path in paths for step in pairwise(path)]
    return [*nodes.values(), *(spot for way in ways for spot in way)], steps


SIZES = st.lists(st.tuples(st.integers(20, 400), st.integers(20, 400)), min_size=2, max_size=14)


@quick
@given(SIZES, st.data())
def test_every_edge_goes_down_rank_by_rank_and_has_room_of_its_own(sizes, data):
    pairs = st.sampled_from(list(combinations(data.draw(st.permutations(range(len(sizes)))), 2)))
    spots, steps = arranged(sizes, data.draw(st.lists(pairs, max_size=25)))

    ranks = sorted({spot.y for spot in spots})
    assert all(ranks.index(lower.y) == ranks.index(upper.y) + 1 for upper, lower in steps)
    for a, b in combinations(spots, 2):
        assert abs(a.x - b.x) > (a.width + b.width) / 2 or abs(a.y - b.y) > (a.height + b.height) / 2


@quick
@given(SIZES, st.data())
def test_a_tree_has_no_crossing(sizes, data):
    order = data.draw(st.permutations(range(len(sizes))))
    _, steps = arranged(
        sizes, [(data.draw(st.sampled_from(order[:n])), order[n]) for n in range(1, len(order))]
    )

    for (a, under_a), (b, under_b) in combinations(steps, 2):
        assert a.y != b.y or (a.x - b.x) * (under_a.x - under_b.x) >= 0


def test_a_chain_is_straight_and_its_fork_is_centred():
    (*chain, left, right), _ = arranged(
        [(66, 28), (300, 34), *[(84, 34)] * 3], [(0, 1), (1, 2), (2, 3), (2, 4)]
    )
    assert [spot.x for spot in chain] == pytest.approx([(left.x + right.x) / 2] * 3)


def test_a_sampled_bucket_weighs_as_much_as_its_runs():
    busy, quiet = Bucket(0, runs=9000, errors=0, latencies=[10, 20]), Bucket(1, 1000, 0, [500] * 100)
    assert latency_percentiles([busy, quiet], 0.4, 0.5, 0.95) == [10, 20, 500]
    assert latency_percentiles([Bucket(0, 0, 0)], 0.5) == [None]
