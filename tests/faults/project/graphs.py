"""Graphs that the tests watch and steer from outside the server, through the folder in LEDGER.

Every execution of a node is a line in a file there, and a held node goes on when a file appears.
"""

import asyncio
import json
import operator
import os
import signal
import time
from itertools import pairwise
from pathlib import Path
from typing import Annotated, TypedDict

from langgraph.config import get_stream_writer
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import interrupt

from graphdock.errors import DatabaseAway, DatabaseUnavailable

LEDGER = Path(os.environ["LEDGER"])


class State(TypedDict, total=False):
    tag: str
    log: Annotated[list, operator.add]
    pids: Annotated[list, operator.add]
    hold: str | None  # this step waits until it is released
    block: str | None  # this step blocks the event loop until `<tag>-loop` is released
    crash: str | None  # this step kills its process
    chatty: bool  # a held step keeps streaming
    ticks: int
    padding: int


def note(tag: str, step: str, what: str) -> None:
    with (LEDGER / "executions").open("a") as file:
        file.write(json.dumps([tag, step, what, os.getpid(), time.time()]) + "\n")


def released(tag: str) -> bool:
    return any((LEDGER / f"release-{name}").exists() for name in (tag, os.getpid(), "all"))


def step(name: str):
    async def node(state: State):
        tag, write = state["tag"], get_stream_writer()
        note(tag, name, "started")
        write({"step": name, "pid": os.getpid()})
        if state.get("crash") == name:
            os.kill(os.getpid(), signal.SIGKILL)
        while state.get("block") == name and not released(f"{tag}-loop"):
            time.sleep(0.05)
        try:
            while state.get("hold") == name and not released(tag):
                await asyncio.sleep(0.05)
                if state.get("chatty"):
                    write({"step": name, "pid": os.getpid()})
        except asyncio.CancelledError:
            note(tag, name, "cancelled")
            raise
        note(tag, name, "finished")
        return {"log": [f"{tag}:{name}"], "pids": [os.getpid()]}

    return node


async def tick(state: State):
    """Streams numbered events: `ticks` of them or, with none given, until it is released."""
    tag, write, count = state["tag"], get_stream_writer(), 0
    note(tag, "tick", "started")
    while count < state["ticks"] if "ticks" in state else not released(tag):
        write({"tick": count, "padding": os.urandom(state.get("padding", 0) // 2).hex()})
        count += 1
        await asyncio.sleep(0.01)
    note(tag, "tick", "finished")
    return {"ticks": count}


def ask(question: str):
    async def node(state: State):
        answer = interrupt(question)
        await step(question)(state)
        return {"log": [{question: answer}]}

    return node


async def lap(state: State):
    name = f"lap{len(state['log'])}"
    note(state["tag"], name, "started")
    await asyncio.sleep(0.1)
    return {"log": [name]}


def wait_on_a_thread(state: State):
    note(state["tag"], "wait", "started")
    while not released(state["tag"]):
        time.sleep(0.05)
    return {"log": [f"{state['tag']}:wait"]}


async def refuse(state: State):
    """As a write to the store does that is too large for the room left on the disk."""
    await step("refuse")(state)
    raise DatabaseUnavailable("The database cannot be written: its disk is full or failing.")


async def miss(state: State):
    """As a call to the store does in each of two outages."""
    update = await step("miss")(state)
    if (LEDGER / "executions").read_text().count(f'"{state["tag"]}", "miss", "started"') < 3:
        raise DatabaseAway("PostgreSQL cannot be reached. Try again shortly.")
    return update


class Chat(MessagesState):
    tag: str


def say(name: str):
    async def node(state: Chat):
        get_stream_writer()({"step": name})
        await asyncio.sleep(0.15)
        return {"messages": [("ai", f"{state['tag']}:{name}")]}

    return node


def chain(nodes: dict, state=State):
    builder = StateGraph(state)
    for name, node in nodes.items():
        builder.add_node(name, node)
    for source, target in pairwise([START, *nodes]):
        builder.add_edge(source, target)
    return builder.compile()


steps = chain({name: step(name) for name in ("one", "two", "three", "four")})
ticker = chain({"tick": tick})
questions = chain({"first": ask("first"), "second": ask("second")})
refused = chain({"refuse": refuse})
cut_off = chain({"miss": miss})
synchronous = chain({"wait": wait_on_a_thread})
chat = chain(
    {
        "one": say("one"),
        "inner": chain({"two": say("two"), "three": say("three")}, Chat),
        "four": say("four"),
    },
    Chat,
)
laps = (
    StateGraph(State)
    .add_node(lap)
    .add_edge(START, "lap")
    .add_conditional_edges("lap", lambda state: END if released(state["tag"]) else "lap")
    .compile()
)
