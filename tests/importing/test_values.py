"""The decoder of other savers' bytes loses nothing, whether or not the classes exist."""

import sys
from dataclasses import dataclass, make_dataclass
from types import ModuleType

from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Interrupt, Send

from graphdock.importing.values import Decoder
from graphdock.storage.checkpoints import codec

SERDE = JsonPlusSerializer(allowed_msgpack_modules=True)


@dataclass
class Box:
    content: object


LEAVES = st.one_of(
    st.none(),
    st.integers(-(2**63), 2**63),
    st.floats(allow_nan=False),
    st.text(),
    st.binary(),
    st.uuids(),
    st.datetimes(),
    st.frozensets(st.integers(0, 9)),
    st.builds(AIMessage, st.text(), id=st.just("m")),
)
VALUES = st.recursive(
    LEAVES,
    lambda inner: st.one_of(
        st.lists(inner, max_size=3),
        st.dictionaries(st.text(max_size=3) | st.integers(0, 9), inner, max_size=3),
        st.builds(Box, inner),
        st.builds(Send, st.just("node"), inner),
        st.builds(Interrupt, inner, id=st.just("i")),
        st.builds(ToolMessage, st.just(""), tool_call_id=st.just("c"), artifact=inner),
    ),
    max_leaves=8,
)


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(VALUES)
def test_a_value_reads_from_our_encoding_as_langgraph_reads_it_from_its_own(value):
    stored = SERDE.dumps_typed(value)

    ours = codec.encode(Decoder(SERDE, {}).decode(stored), SERDE)

    assert codec.decode(ours, SERDE) == SERDE.loads_typed(stored)


def test_an_object_whose_class_is_missing_loads_once_the_class_is_back(monkeypatch):
    module = ModuleType("shop_orders")
    module.Order = make_dataclass("Order", ["item"])
    module.Order.__module__ = "shop_orders"
    decoder = Decoder(SERDE, {})

    ours = codec.encode(decoder.decode(SERDE.dumps_typed([Box(module.Order("tea"))])), SERDE)

    assert decoder.missing_classes() == ["shop_orders.Order"]
    monkeypatch.setitem(sys.modules, "shop_orders", module)
    assert codec.decode(ours, SERDE) == [Box(module.Order("tea"))]


def test_a_class_is_renamed_only_to_a_module_that_has_it():
    old = make_dataclass("Box", ["content"])
    other = make_dataclass("Crate", ["content"])
    old.__module__ = other.__module__ = "aegra_graphs.shop"
    decoder = Decoder(SERDE, {"aegra_graphs.shop": [sys.modules[__name__]]})

    ours = codec.encode(decoder.decode(SERDE.dumps_typed(old({"inner": old(1), "other": other(2)}))), SERDE)

    assert codec.decode(ours, SERDE).content["inner"] == Box(1)
    assert decoder.missing_classes() == ["aegra_graphs.shop.Crate"]
