"""The graphs whose state the released databases hold. Change none of them."""

from dataclasses import dataclass
from typing import Annotated, TypedDict

from langchain_core.messages import AIMessage
from langgraph.channels.delta import DeltaChannel
from langgraph.channels.transcript import TranscriptChannel
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.types import interrupt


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
