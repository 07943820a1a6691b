import json
import sys
from pathlib import Path
from textwrap import dedent

import pytest

from graphdock.config.load import load_settings
from graphdock.project.graphs import load_graphs

BUILD = """
from typing import TypedDict
from langgraph.graph import START, StateGraph

class State(TypedDict, total=False):
    seen: object

def builder(seen=None, **options):
    return StateGraph(State, **options).add_node("n", lambda state: {"seen": seen}).add_edge(START, "n")
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Write the files and load the graphs. `#build` in a file defines `builder(seen)`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def project(files, graphs, name="aegra.json", **keys):
        for file, text in files.items():
            (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / file).write_text(dedent(text).replace("#build", BUILD))
        (tmp_path / name).write_text(json.dumps({"graphs": graphs, **keys}))
        return load_graphs(load_settings(Path(name), environ={}))

    before = set(sys.modules)
    yield project
    for name in set(sys.modules) - before:
        origin = getattr(sys.modules[name].__spec__, "origin", "")
        if origin is None or origin.startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def use():
    def use(graphs, graph_id="g", access="threads.create_run", config=None, context=None, user=None):
        options = {"config": config or {}, "context": context or {}, "user": user, "store": "the store"}
        return graphs.open(graph_id, access=access, **options)

    return use


@pytest.fixture
def seen(use):
    """What a run of the graph reports."""

    async def seen(graphs, graph_id="g", **options):
        async with use(graphs, graph_id, **options) as graph:
            return (await graph.ainvoke({}))["seen"]

    return seen
