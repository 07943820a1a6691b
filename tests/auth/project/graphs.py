import asyncio
import operator
from typing import Annotated, Any, TypedDict

from langchain_core.language_models import GenericFakeChatModel
from langgraph.graph import START, StateGraph
from langgraph.graph.message import add_messages
from langgraph.types import interrupt
from pydantic import BaseModel


class State(TypedDict, total=False):
    messages: Annotated[list, add_messages]
    log: Annotated[list, operator.add]
    seen: Any


def graph_of(*nodes, **options):
    builder = StateGraph(State, **options).add_sequence(nodes)
    return builder.add_edge(START, nodes[0].__name__).compile()


async def reply(state):
    model = GenericFakeChatModel(messages=iter(["A private answer"]))
    return {"messages": [await model.ainvoke("hello")]}


async def hang(state):
    await asyncio.Event().wait()


def ask(state):
    return {"log": [interrupt("A private question")]}


def look(state, config, runtime):
    """Secrets are reported in lower case, so that a search for `SECRET` finds only leaks."""
    configurable = config["configurable"]
    plain = {
        key: value for key, value in configurable.items() if key.partition("_")[0] not in ("", "langgraph")
    }
    seen = {"configurable": plain, "context": runtime.context, "vault": runtime.server_info.user.get("vault")}
    return {"seen": lowered(seen)}


def lowered(value):
    if isinstance(value, dict):
        return {key: lowered(item) for key, item in value.items()}
    return value.replace("SECRET", "secret") if isinstance(value, str) else value


class Context(BaseModel):
    model: str
    api_key: str = ""


chat = graph_of(reply)
slow = graph_of(hang)
approval = graph_of(reply, ask)
mirror = graph_of(look, reply)
typed = graph_of(reply, context_schema=Context)

_nested = StateGraph(State).add_node("inner", graph_of(look, reply, ask))
nested = _nested.add_edge(START, "inner").compile()


async def note(state, runtime):
    await runtime.store.aput(("notes",), "k", {"a": 1})


remember = graph_of(note)


def tell_the_note(state, runtime):
    return {"messages": [("ai", (runtime.context or {}).get("note", "no note"))]}


tell = graph_of(tell_the_note)
