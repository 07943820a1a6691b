GRAPH = """\
import os
from typing import TypedDict
from langgraph.graph import START, StateGraph
from shop.words import WORD

class State(TypedDict, total=False):
    said: str
    pid: int

def say(state):
    return {"said": WORD + os.environ.get("SUFFIX", ""), "pid": os.getpid()}

graph = StateGraph(State).add_node(say).add_edge(START, "say")
"""
CONFIG = {"graphs": {"agent": "./graph.py:graph"}}
FILES = {"aegra.json": CONFIG, "graph.py": GRAPH, "shop/words.py": "WORD = 'one'\n"}


def said(server, graph_id="agent"):
    return server.client.runs.wait(None, graph_id, input={})["said"]
