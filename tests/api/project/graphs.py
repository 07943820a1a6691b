"""Graphs for the corners of the API."""

import asyncio
import dataclasses
import operator
import sys
import time
import uuid
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from decimal import Decimal
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, TypedDict

from langchain_core.messages import AIMessage
from langgraph.channels import UntrackedValue
from langgraph.channels.transcript import TranscriptChannel
from langgraph.config import get_stream_writer
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

GATE = Path(__file__).with_name("gate")


class Log(TypedDict, total=False):
    log: Annotated[list, operator.add]
    value: Any


def chain(*nodes, state=Log, **options):
    builder = StateGraph(state, **options)
    names = [getattr(node, "__name__", "child") for node in nodes]
    for name, node in zip(names, nodes, strict=True):
        builder.add_node(name, node)
    for source, target in pairwise([START, *names]):
        builder.add_edge(source, target)
    return builder


async def first(state):
    return {"log": ["first"]}


async def last(state):
    return {"log": ["last"]}


async def at_gate(config):
    """Say so, and wait for the test to open the gate."""
    while not GATE.exists():
        await asyncio.sleep(0.3)  # longer than a checkpoint waits to be stored
        GATE.with_name(config["configurable"]["thread_id"]).touch()


async def wait(state, config):
    await at_gate(config)
    return {"log": ["waited"]}


async def ask_then_wait(state, config):
    answer = interrupt("one?")
    await at_gate(config)
    return {"log": [answer]}


async def ask(state):
    return {"log": [interrupt("one?")]}


async def ask_again(state):
    return {"log": [interrupt("two?")]}


steps = chain(first, last)
waits = chain(first, wait, last)
asks_twice = chain(ask, wait, ask_again)
asks_and_waits = chain(ask_then_wait, ask_again)
asks_in_a_subgraph = chain(asks_twice.compile())


def lingering(graph):
    """A factory that keeps a run from being settled after its graph has stopped."""

    @asynccontextmanager
    async def factory(config):
        yield graph
        if "run_id" in config["configurable"] and not config["configurable"].get("hurry"):
            await at_gate(config)

    return factory


lingers = lingering(steps)
lingers_in_a_subgraph = lingering(chain(steps.compile(interrupt_after=["first"])))
lingers_at_two_breakpoints = lingering(
    chain(chain(first, last, ask).compile(interrupt_before=["first", "last"]))
)


async def ask_both(state):
    return {"log": [interrupt("one?"), interrupt("two?")]}


asks_both, asks_both_in_a_subgraph = lingering(chain(ask_both)), lingering(chain(chain(ask_both).compile()))


@dataclasses.dataclass
class Point:
    x: int


async def odd(state):
    get_stream_writer()({"class": Point, "object": object(), "huge": 10**30, "break": "a\u2028b\x85"})
    values = {
        "nan": float("nan"),
        "bytes": b"\xff",
        "set": {1},
        "decimal": Decimal("1.5"),
        "when": datetime(2020, 1, 2, tzinfo=UTC),
        "uuid": uuid.UUID(int=0),
        "point": Point(1),
        "keys": {1: 2},
    }
    return {"value": "a\0b\ud800", "log": [values]}


async def unstorable(state):
    return {"value": object()}


async def exits(state):
    sys.exit(3)


async def stubborn(state):
    for _ in range(300):
        with suppress(asyncio.CancelledError):
            await asyncio.sleep(0.1)


async def blocks(state):
    while not GATE.with_name("unblock").exists():
        time.sleep(0.2)


odd_values, cannot_be_stored, calls_exit = chain(odd), chain(first, unstorable), chain(exits)
ignores_cancel, blocks_the_loop = chain(first, stubborn), chain(blocks)
sync_parent = chain(lambda state: {"log": chain(first_sync, ask_sync).compile().invoke({"log": []})["log"]})


def first_sync(state):
    return {"log": ["first"]}


def ask_sync(state):
    return {"log": [interrupt("sync?")]}


class Public(TypedDict):
    log: Annotated[list, operator.add]


class Private(Log):
    client: Annotated[Any, UntrackedValue]


async def hide(state: Private):
    return {"log": ["shown"], "value": "hidden", "client": object()}


filtered = chain(hide, state=Private, output_schema=Public)


class Transcript(TypedDict):
    messages: Annotated[list, TranscriptChannel]


async def count(state: Transcript):
    return {"messages": [AIMessage(str(len(state["messages"])))]}


transcript = chain(count, state=Transcript)


@task
async def double(number):
    return 2 * number


@entrypoint()
async def functional(number):
    return await double(number) + interrupt("add?")
