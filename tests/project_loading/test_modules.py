import json
import sys

import pytest

from graphdock.errors import ConfigError, NotFound
from graphdock.project.modules import load_object

pytestmark = pytest.mark.anyio

NAMED = "#build\ngraph = builder(__name__)"
RELATIVE = "from .words import WORD\n#build\ngraph = builder([__name__, WORD])"
PACKAGE = {"src/shop/__init__.py": "", "src/shop/words.py": "WORD = 1", "src/shop/graph.py": RELATIVE}


@pytest.mark.parametrize(
    ("path", "dependencies", "extra"),
    [
        ("./src/shop/graph.py:graph", ["./src"], {}),
        ("src/shop/graph.py:graph", ["."], {}),
        (".\\src\\shop\\graph.py:graph", [], {}),
        ("src/shop/graph:graph", ["./src/shop"], {}),
        ("shop.graph:graph", ["src"], {}),
        ("./src/shop/graph.py:graph", [".", "./src"], {"src/__init__.py": ""}),
    ],
)
async def test_a_file_loads_under_the_name_of_its_package(project, seen, path, dependencies, extra):
    graphs = project(PACKAGE | extra, {"g": path}, dependencies=dependencies)
    assert await seen(graphs) == ["shop.graph", 1]


async def test_files_of_one_name_are_separate_modules(project, seen):
    files = {"a/graph.py": NAMED, "b/graph.py": NAMED}
    graphs = project(files, {"a": "a/graph.py:graph", "b": "b/graph.py:graph"}, dependencies=["a", "b"])
    assert [await seen(graphs, "a"), await seen(graphs, "b")] == ["graph", "b.graph"]


@pytest.mark.parametrize(
    "file", ["json.py", "json/graph.py", "my.agents/graph.v2.py", "my-agent/the graph.py"]
)
async def test_a_file_with_a_taken_or_odd_name_loads_and_hides_nothing(project, seen, tmp_path, file):
    words = str((tmp_path / file).with_name("words.py"))
    name, word = await seen(project({file: RELATIVE, words: "WORD = 1"}, {"g": f"./{file}:graph"}))
    assert (word, sys.modules[name].__file__) == (1, str(tmp_path / file))
    assert tmp_path.name not in name
    assert sys.modules["json"] is json


def test_a_file_runs_once_whoever_asks_for_it(project, tmp_path):
    files = {
        "counter.py": "imports = []",
        "shared.py": "import counter\ncounter.imports.append(1)\n" + NAMED,
        "other.py": "from shared import graph",
    }
    project(files, {"a": "./other.py:graph", "b": "./shared.py:graph", "c": "shared:graph"})
    load_object("./shared.py:State", tmp_path, key="auth.path")
    assert sys.modules["counter"].imports == [1]


def test_dependencies_come_first_except_for_langgraph_json(project, tmp_path):
    project({"late/x.py": ""}, {}, name="langgraph.json", dependencies=["late"])
    project({"a/x.py": "", "b/x.py": ""}, {}, dependencies=["a", "b"])
    assert sys.path[:2] == [str(tmp_path / "a"), str(tmp_path / "b")]
    assert sys.path[-2:] == [str(tmp_path / "late"), str(tmp_path)]


async def test_a_module_may_define_dataclasses_with_postponed_annotations_and_use_entrypoint(
    project, seen, use
):
    text = """
        from __future__ import annotations
        from dataclasses import dataclass
        from langgraph.func import entrypoint

        @dataclass
        class Point:
            x: int = 1

        @entrypoint()
        def graph(_: dict):
            return {"seen": Point().x}
    """
    graphs = project({"g.py": text}, {"g": {"path": "g.py:graph", "description": "D"}})
    assert (await seen(graphs), graphs.description("g"), graphs.ids, "h" in graphs) == (1, "D", ("g",), False)
    with pytest.raises(NotFound):
        use(graphs, "h")


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("./agent.py", NAMED, ["must be of the form ./file.py:name"]),
        ("./agnet.py:graph", NAMED, ["there is no file", "Did you mean `agent.py`?"]),
        ("nowhere.agent:graph", NAMED, ["there is no module `nowhere`", "`dependencies`"]),
        ("./agent.py:app", NAMED, ["agent.py defines no `app`", "Graphs found there: graph."]),
        ("./agent.py:number", NAMED + "\nnumber = 1", ["is a int", "Graphs found there: graph."]),
        ("./agent.py:graph", "x = 1\ngraph = {}['KEY']", ['agent.py", line 2', "KeyError: 'KEY'"]),
        ("./agent.py:graph", "def broken(:", ['agent.py", line 1', "SyntaxError"]),
        ("./agent.py:graph", "import not_installed", ["No module named 'not_installed'", "Install it"]),
        ("./agent.py:graph", "raise SystemExit(0)", ["SystemExit"]),
        ("./agent.py:graph", "#build\ngraph = builder().add_edge('n', 'gone')", ["does not compile", "gone"]),
        ("./agent.py:make", "def make(model, tools): ...", ["parameter `tools`", "A factory takes"]),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_a_graph_that_cannot_load_names_the_key_the_fault_and_the_fix(project, path, text, expected):
    with pytest.raises(ConfigError) as caught:
        project({"agent.py": text}, {"g": path})
    message = str(caught.value)
    assert message.startswith("graphs.g: ")
    assert [part for part in expected if part not in message] == []
    assert "importlib" not in message
