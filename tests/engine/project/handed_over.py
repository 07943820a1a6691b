"""Graphs whose runs can be handed over at every node: between steps, or in the middle of one."""

import asyncio
from pathlib import Path
from typing import Annotated, TypedDict

from graphs import Log
from langgraph.channels import DeltaChannel
from langgraph.config import get_config
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.runtime import get_runtime
from langgraph.types import Send, interrupt

from graphdock.errors import DatabaseUnavailable

MET = set()


def disturb(name):
    """Once for each run and name."""
    settings = get_config()["configurable"]
    if (key := (settings["run_id"], name)) not in MET:
        MET.add(key)
        if settings.get("by") == "drain":
            get_runtime().control.request_drain()
        elif settings.get("by") == "outage":
            raise DatabaseUnavailable("The store is away.")


def says(word):
    async def node(state):
        disturb(word)
        return {"log": [word]}

    return node


async def asks(state):
    first = interrupt("one?")
    disturb("between")
    second = interrupt("two?")
    disturb("after")
    return {"log": [first, second]}


class Deltas(TypedDict):
    log: Annotated[list, DeltaChannel(lambda old, new: sum(new, old), snapshot_frequency=4)]


def around(middle, state=Log, prefix=""):
    nodes = [("a", says(prefix + "a")), ("middle", middle), ("z", says(prefix + "z"))]
    builder = StateGraph(state)
    for name, node in nodes:
        builder.add_node(name, node, input_schema=state)
    return builder.add_edge(START, "a").add_edge("a", "middle").add_edge("middle", "z")


async def part(number):
    disturb(f"part {number}")
    return {"log": [number]}


flat, delta = around(asks), around(asks, Deltas)
nested = around(around(asks, prefix="inner ").compile())
remembering = around(around(asks, prefix="inner ").compile(checkpointer=True))
deep = around(remembering.compile(), prefix="outer ")
stopping = around(around(says("m"), prefix="inner ").compile(interrupt_before=["middle", "z"]))
fanned = around(asks).add_node(part).add_conditional_edges("a", lambda _: [Send("part", n) for n in range(3)])


async def flood(state):
    """So many events that the run stores its progress before it takes the next step."""
    get_runtime().stream_writer("x" * (5 << 20))


async def hold(state):
    if get_config()["metadata"]["run_attempt"] == 1:
        await asyncio.to_thread(Path("held").touch)
        await asyncio.Event().wait()


memory = StateGraph(Log).add_node("inner", says("inner")).add_edge(START, "inner").compile(checkpointer=True)
flooding = StateGraph(Log).add_sequence([("memory", memory), flood, hold]).add_edge(START, "memory")


@task
async def step(word):
    disturb(word)
    return [word]


@entrypoint()
async def functional(given, previous=None):
    log = (previous or {"log": []})["log"] + given["log"] + await step("a")
    return {"log": log + (await asks(None))["log"] + await step("z")}
