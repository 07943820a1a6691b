"""Graphs for the failures that users of LangGraph servers report."""

import asyncio
import operator
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, TypedDict

import pydantic
import shapes
from langchain_core.messages import AIMessage
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_store, get_stream_writer
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.store.memory import InMemoryStore
from langgraph.types import interrupt

FOLDER = Path(__file__).parent


class Log(TypedDict, total=False):
    log: Annotated[list, operator.add]
    value: Any


def chain(*nodes, state=Log):
    builder = StateGraph(state)
    names = [getattr(node, "__name__", "child") for node in nodes]
    for name, node in zip(names, nodes, strict=True):
        builder.add_node(name, node, input_schema=state)
    for source, target in pairwise([START, *names]):
        builder.add_edge(source, target)
    return builder


async def speak(state):
    for number in range(50):
        get_stream_writer()(number)
    return {"log": ["spoke"]}


async def hold(state, config):
    """Waits for as long as a file has the thread's name."""
    while (FOLDER / config["configurable"]["thread_id"]).exists():
        await asyncio.sleep(0.05)
    return {"log": ["held"]}


async def ask(state):
    if (answer := interrupt("well?")) == "wrong":
        raise ValueError(answer)
    return {"log": [answer]}


async def ask_twice(state):
    return {"log": (await ask(state))["log"] + (await ask(state))["log"]}


async def tell(state, config):
    return {"log": [config["configurable"].get("tone"), config.get("tags")]}


async def remember(state, config):
    await get_store().aput(("seen",), config["configurable"]["thread_id"], {})
    return {"log": ["stored"]}


async def draw(state):
    return {"value": shapes.Point(1)}


async def reply(state):
    return {"messages": [AIMessage(str([message.content for message in state["messages"]]))]}


class Deltas(TypedDict):
    log: Annotated[list, DeltaChannel(lambda old, new: old + sum(new, []), snapshot_frequency=5)]  # noqa: RUF017


class Opaque(pydantic.BaseModel, arbitrary_types_allowed=True):
    messages: Annotated[list, add_messages] = []
    lock: asyncio.Lock | None = None


async def greet(state):
    return {"messages": [AIMessage("hello")]}


steps, nested = chain(speak, hold), chain(chain(speak).compile())
asks, tells, asks_then_tells = chain(ask), chain(tell), chain(ask, tell)
asks_twice, asks_twice_in_a_subgraph = chain(ask_twice), chain(chain(ask_twice).compile())
deltas, draws = chain(speak, hold, state=Deltas), chain(draw)
chat, opaque = chain(reply, state=MessagesState), chain(greet, state=Opaque)
self_contained = chain(remember).compile(InMemorySaver(), store=InMemoryStore())
