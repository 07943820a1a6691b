import dataclasses
import enum
import gc
import json
import weakref
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, AIMessageChunk, ToolMessage

from graphdock import wire
from graphdock.errors import Invalid
from graphdock.web import sse

seeded = settings(derandomize=True, database=None)


def trees(leaves, keys):
    return st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=10)


SCALARS = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
)
ANY_TEXT = st.text(st.characters(exclude_categories=()))
ODD = (
    SCALARS
    | st.floats()
    | ANY_TEXT
    | st.binary()
    | st.decimals()
    | st.sets(st.integers())
    | st.just(object())
)


@seeded
@given(trees(SCALARS, st.text()))
def test_json_values_come_back_equal(value):
    assert json.loads(wire.dumps(value)) == value


@seeded
@given(trees(ODD, ANY_TEXT | st.integers() | st.tuples(st.integers())))
def test_any_value_becomes_strict_json_on_one_line(value):
    [line, blank] = sse.frame(wire.dumps(value)).decode().splitlines()
    json.loads(line.removeprefix("data: "), parse_constant=pytest.fail)
    assert not blank


@dataclasses.dataclass
class Point:
    x: int


@seeded
@given(trees(ODD | st.builds(Point, ODD) | st.builds(AIMessage, ANY_TEXT), ANY_TEXT))
def test_repeated_objects_are_encoded_as_single_ones_are(value):
    assert json.loads(wire.dumps_repetitive([value, value])) == [json.loads(wire.dumps(value))] * 2


class Colour(enum.Enum):
    RED = "red"


def test_values_have_their_documented_forms():
    cycle = []
    cycle.append(cycle)
    values = [
        b"\xff",
        (1,),
        {2},
        Decimal("1.5"),
        Point(1),
        Colour.RED,
        {1: float("nan")},
        "\ud800",
        10**30,
        cycle,
    ]
    expected = ["/w==", [1], [2], 1.5, {"x": 1}, "red", {"1": None}, "\ufffd", 10**30, ["..."]]
    assert [json.loads(wire.dumps(value)) for value in values] == expected
    assert json.loads(wire.dumps(values)) == expected
    assert wire.plain(datetime(2020, 1, 2, tzinfo=UTC)) == "2020-01-02T00:00:00+00:00"


@pytest.mark.parametrize(
    "message",
    [
        AIMessage("a", tool_calls=[{"name": "f", "args": {}, "id": "1"}], extra="kept"),
        AIMessageChunk([{"type": "text", "text": "a"}]),
        ToolMessage("a", tool_call_id="1", artifact=Point(1)),
    ],
)
def test_a_message_is_its_model_dump(message):
    assert wire.plain(message) == message.model_dump()


def test_nesting_is_allowed_up_to_the_limit_and_no_further():
    assert wire.parse(b"[[[1]]]", 3) == [[[1]]]
    with pytest.raises(Invalid, match="MAX_JSON_DEPTH"):
        wire.parse(b'[[{"a":[]}]]', 3)


def test_classes_that_a_factory_makes_for_each_run_are_not_kept_for_ever():
    kinds = weakref.WeakSet()
    for _ in range(3000):
        kinds.add(kind := type("Made", (), {}))
        wire.dumps(kind())
    gc.collect()

    assert len(kinds) < 2000
