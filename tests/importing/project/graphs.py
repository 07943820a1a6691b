"""Graphs that fill a source database, and that go on from it after the import."""

from dataclasses import dataclass
from typing import Annotated, TypedDict

from langchain_core.messages import AIMessage
from langgraph.channels import DeltaChannel
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Send, interrupt


@dataclass
class Order:
    item: str
    count: int


class State(MessagesState):
    order: Order
    verdict: str


def reply(state):
    turn = sum(message.type == "human" for message in state["messages"])
    return {"messages": [AIMessage(f"reply {turn} to {state['messages'][-1].text}")]}


def draft(state):
    return {"order": Order(state["messages"][-1].text, 2)}


def ask(state):
    return {"verdict": interrupt({"approve": state["order"].item})}


def report(state):
    return {"messages": [AIMessage(f"{state['order'].count} {state['order'].item}: {state['verdict']}")]}


def fail(state):
    raise ValueError("out of stock")


chat = StateGraph(MessagesState).add_node(reply).add_edge(START, "reply")
review = StateGraph(State).add_sequence([draft, ask]).add_edge(START, "draft").compile()
approval = StateGraph(State).add_sequence([("review", review), report]).add_edge(START, "review")
broken = StateGraph(MessagesState).add_node(fail).add_edge(START, "fail")


def extend(entries, updates):
    return [*entries, *(entry for update in updates for entry in update)]


class Ledger(TypedDict):
    entries: Annotated[list, DeltaChannel(extend, snapshot_frequency=3)]


ledger = StateGraph(Ledger).add_node("note", lambda sent: {"entries": [f"noted {sent['n']}"]})
ledger.add_conditional_edges(START, lambda state: [Send("note", {"n": n}) for n in (1, 2)])
