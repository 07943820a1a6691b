import operator
import threading
from dataclasses import dataclass, field
from typing import Annotated, NotRequired, TypedDict

import pytest
from langgraph.func import entrypoint
from langgraph.graph import START, MessagesState, StateGraph
from pydantic import BaseModel, ConfigDict, Field

from graphdock.project.introspection import drawing, fit_context, schemas, subgraphs


def graph_of(state=MessagesState, node=lambda state: {}, **options):
    return StateGraph(state, **options).add_node("n", node).add_edge(START, "n").compile()


@dataclass
class Plain:
    a: int = 1
    b: int = field(default=2, init=False)


class Aliased(BaseModel):
    x: int = Field(1, alias="b")


class Open(BaseModel):
    model_config = ConfigDict(extra="allow")


class Typed(TypedDict):
    a: int


@pytest.mark.parametrize(
    ("schema", "kept"),
    [(None, "abc"), (Plain, "a"), (Aliased, "b"), (Typed, "a"), (Open, "abc"), (dict, "abc")],
)
def test_a_context_is_cut_to_what_its_schema_takes(schema, kept):
    assert fit_context(graph_of(context_schema=schema), dict.fromkeys("abc", 1)) == dict.fromkeys(kept, 1)


class Tree(TypedDict):
    children: list["Tree"]


class Awkward(TypedDict):
    event: threading.Event
    log: Annotated[list[str], operator.add]
    nested: NotRequired[list[Typed] | None]
    tree: NotRequired[Tree]


@dataclass
class AwkwardContext:
    event: threading.Event | None = None
    model: Annotated[str, Field(description="Which one")] = "small"


def test_a_field_with_no_schema_spoils_no_other():
    described = schemas(graph_of(Awkward, context_schema=AwkwardContext))
    state, model = described["state_schema"], described["context_schema"]["properties"]["model"]
    assert state["required"] == ["event", "log"]
    assert state["properties"]["log"]["items"] == {"type": "string"}
    assert state["$defs"]["Typed"]["properties"]["a"]["type"] == "integer"
    assert (model["default"], model["description"]) == ("small", "Which one")


def test_an_entrypoint_is_described_by_its_annotations():
    @entrypoint()
    def flow(number: int) -> str:
        return str(number)

    described = schemas(flow)
    assert (described["input_schema"]["type"], described["output_schema"]["type"]) == ("integer", "string")
    assert described["context_schema"] is None


def test_a_schema_that_cannot_be_derived_is_none():
    @entrypoint()
    def flow(event: threading.Event) -> str:
        return ""

    assert schemas(flow)["input_schema"] is None


@pytest.mark.anyio
async def test_subgraphs_are_listed_and_drawn_to_the_depth_asked_for():
    graph = graph_of(node=graph_of(node=graph_of()))
    assert list(await subgraphs(graph)) == ["n"]
    listed = await subgraphs(graph, recurse=True)
    assert list(listed) == ["n", "n|n"]
    assert "messages" in listed["n|n"]["state_schema"]["properties"]
    for xray, inner in [(False, "n"), (1, "n:n"), (True, "n:n:n")]:
        assert {node["id"] for node in (await drawing(graph, xray))["nodes"]} == {
            "__start__",
            inner,
            "__end__",
        }
