"""The graphs whose state the released databases hold. Change none of them."""

import asyncio
import operator
import os
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, TypedDict

from langchain_core.messages import AIMessage, AIMessageChunk, ChatMessage, SystemMessage, ToolMessage
from langgraph.channels import UntrackedValue
from langgraph.channels.delta import DeltaChannel
from langgraph.channels.transcript import TranscriptChannel
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.types import Send, interrupt
from pydantic import BaseModel


@dataclass
class Tally:
    turns: int


class Chat(MessagesState):
    tally: Tally
    document: str


def reply(state):
    return {"messages": [AIMessage(f"reply to {len(state['messages'])}")]}


def count(state):
    return {"tally": Tally(state["tally"].turns + 1 if "tally" in state else 1), **reply(state)}


def ask(state):
    return {"messages": [AIMessage(interrupt("Go on?"))]}


def fold(state, writes):
    for write in writes:
        state = add_messages(state, write)
    return state


class Delta(TypedDict):
    messages: Annotated[list, DeltaChannel(fold, snapshot_frequency=3)]


class Transcript(TypedDict):
    messages: Annotated[list, TranscriptChannel(list)]


def only(state, node):
    return StateGraph(state).add_node("only", node).add_edge(START, "only").compile()


chat, delta, transcript = only(Chat, count), only(Delta, reply), only(Transcript, reply)
nested = only(MessagesState, only(MessagesState, ask))


class Note(BaseModel):
    text: str


class Unstorable:
    def __str__(self):
        return "only shown"


class Kinds(MessagesState):
    nothing: None
    raw: bytes
    buffer: bytearray
    typed: dict
    words: list
    live: Annotated[object, UntrackedValue]


def one_of_each(state):
    return {
        "messages": [
            SystemMessage("rules"),
            AIMessage([{"type": "text", "text": "hm"}], tool_calls=[{"name": "f", "args": {}, "id": "c"}]),
            ToolMessage("done", tool_call_id="c", artifact=Note(text="attached")),
            ToolMessage("plain", tool_call_id="d"),
            AIMessageChunk("piece"),
            ChatMessage("aside", role="critic"),
        ],
        "nothing": None,
        "raw": b"\0\xff",
        "buffer": bytearray(b"\1"),
        "typed": {"at": datetime(2020, 1, 2, tzinfo=UTC), "set": {1}, "notes": [Note(text="n")]},
        "words": [f"word {n}" for n in range(100)],
        "live": Unstorable(),
    }


class Answers(TypedDict):
    answers: Annotated[list, operator.add]


def ask_twice(sent):
    return {
        "answers": [sent["name"] if sent["name"] == "done" else [interrupt("First?"), interrupt("Second?")]]
    }


def fail(state):
    raise ValueError("no good")


async def use_secrets(state, config):
    """While a release is recorded it does not end, so its run is handed over."""
    if "RECORDING" in os.environ:
        await asyncio.Event().wait()
    given = config["configurable"]
    return {"messages": [AIMessage(f"{given['langgraph_auth_user']['plan']} {given['api_key'][::-1]}")]}


kinds, failing = only(Kinds, one_of_each), only(MessagesState, fail)
keyed = StateGraph(MessagesState).add_sequence([reply, use_secrets]).add_edge(START, "reply").compile()
sends = (
    StateGraph(Answers)
    .add_node(ask_twice)
    .add_conditional_edges(START, lambda _: [Send("ask_twice", {"name": name}) for name in ("done", "open")])
    .compile()
)
