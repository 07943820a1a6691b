"""Graphs that fill a source database, and that go on from it after the import."""

from dataclasses import dataclass

from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt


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
