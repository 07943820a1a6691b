"""Graphs whose messages are not all the client's: one summarises them, and one keeps them to itself."""

from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.types import interrupt
from typing_extensions import TypedDict


def summarise(state):
    *earlier, last = state["messages"]
    if not last.text.startswith("sum"):
        return {}
    summary = AIMessage(f"summary of {len(earlier)}")
    return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), summary, last]}


def answer(state):
    text = state["messages"][-1].text
    if text == "sum and fail":
        raise ValueError("no answer")
    if text == "twice":
        return {"messages": [AIMessage(f"{interrupt('Pay 5?')}, {interrupt('Pay 500?')}")]}
    return {"messages": [AIMessage(f"read {len(state['messages'])}")]}


brief = StateGraph(MessagesState).add_sequence([summarise, answer]).add_edge(START, "summarise")


class Counted(MessagesState):
    count: int


def tally(state: Counted, config):
    if state["messages"][-1].type == "human":
        return {"messages": [AIMessage(str(config["metadata"].get("a2a_reference_task_ids")))]}
    return {"count": state["count"] + 1}


counter = StateGraph(Counted).add_node(tally).add_edge(START, "tally")


class Query(TypedDict):
    topic: str


class Verdict(TypedDict):
    score: int


class Notes(MessagesState, Query, Verdict):
    pass


def judge(state: Notes):
    return {"messages": [HumanMessage("house rules"), AIMessage("private notes")], "score": 3}


desk = StateGraph(Notes, input_schema=Query, output_schema=Verdict).add_node(judge).add_edge(START, "judge")
