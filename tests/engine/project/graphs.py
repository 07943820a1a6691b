"""Graphs that fail in unusual ways, or lean on the less travelled parts of LangGraph."""

import asyncio
import operator
import secrets
from contextlib import asynccontextmanager
from itertools import pairwise
from pathlib import Path
from typing import Annotated, TypedDict

from langchain_core.tools import tool
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

FOLDER = Path(__file__).parent


class Log(TypedDict, total=False):
    log: Annotated[list, operator.add]


def chain(**nodes):
    builder = StateGraph(Log)
    for name, node in nodes.items():
        builder.add_node(name, node)
    for source, target in pairwise([START, *nodes]):
        builder.add_edge(source, target)
    return builder


def says(word):
    async def node(state):
        return {"log": [word]}

    return node


class Abort(BaseException):
    pass


async def raises(state):
    raise {
        "Abort": Abort(),
        "KeyboardInterrupt": KeyboardInterrupt(),
        "BaseExceptionGroup": BaseExceptionGroup("two", [asyncio.CancelledError(), ValueError()]),
    }[state["log"][0]]


async def uses_tool(state, config):
    @tool
    async def lookup() -> str:
        """Fails, and quotes the run's key."""
        raise PermissionError(f"The key {config['configurable']['api_key']} is wrong.")

    await lookup.ainvoke({"name": "lookup", "args": {}, "id": "1", "type": "tool_call"})


async def asks(state):
    return {"log": [interrupt("well?")]}


async def hangs(state):
    await asyncio.Event().wait()


steps = chain(one=says("one"), two=says("two"))
raising, hanging = chain(raises=raises), chain(hangs=hangs)
quoting = chain(child=chain(uses_tool=uses_tool).compile())
nested = chain(before=says("before"), child=chain(a=says("a"), asks=asks, b=says("b")).compile())
remembering = chain(child=chain(a=says("a"), asks=asks).compile(checkpointer=True))
LONG_NAMES = chain(**{secrets.token_hex(2000): steps.compile()})


@asynccontextmanager
async def long_names(config):
    """Its factory is still cleaning up when the run's checkpoints are first stored."""
    yield LONG_NAMES
    await asyncio.sleep(0.5)


@asynccontextmanager
async def fragile(config):
    if "run_id" in config["configurable"]:
        if config["configurable"].get("broken"):
            raise ConnectionError("The tools are away.")
        if config["configurable"].get("stuck"):
            (FOLDER / "stuck").touch()
            await asyncio.Event().wait()
    yield steps
