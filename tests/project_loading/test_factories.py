import asyncio
import re
import sys

import pytest

from graphdock.errors import BadRequest
from graphdock.project.introspection import fit_context
from tests.support import ROOT

pytestmark = pytest.mark.anyio

HEAD = """\
from __future__ import annotations
import asyncio, functools
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from langgraph_sdk.runtime import ServerRuntime, ServerRuntime as Alias
#build
events = []

@dataclass
class Options:
    flavour: str = "plain"
"""
BOTH = "return builder([c['id'], r.user, r.store])"


@pytest.fixture
def factory(project):
    return lambda text: project({"f.py": HEAD + text}, {"g": "f.py:make"})


@pytest.mark.parametrize(
    "text",
    [
        f"def make(c: RunnableConfig, r: ServerRuntime): {BOTH}",
        f"def make(r: Alias, c): {BOTH}",
        f"async def make(r: ServerRuntime[Options] | None, /, *, c: dict, extra=1): {BOTH}.compile()",
        f"def make(runtime, config=None):\n    c, r = config, runtime\n    {BOTH}",
        f"def inner(x, c, r: ServerRuntime): {BOTH}\nmake = functools.partial(inner, 1)",
        f"class Maker:\n    def __call__(self, c, r: ServerRuntime): {BOTH}\nmake = Maker()",
    ],
)
async def test_a_factory_gets_config_and_runtime_however_it_asks(factory, seen, text):
    graphs = factory(text)
    assert await seen(graphs, config={"id": 1}, user="ann") == [1, "ann", "the store"]
    assert await seen(graphs, config={"id": 2}, user="bob") == [2, "bob", "the store"]


async def test_only_a_run_has_a_context_and_it_is_typed(factory, seen):
    graphs = factory(
        "def make(other: OnlyForTypeCheckers, runtime: ServerRuntime[Options]):\n"
        "    run = runtime.execution_runtime\n"
        "    return builder(repr(run.context) if run else runtime.access_context)"
    )
    assert await seen(graphs, context={"flavour": "mint", "stray": 1}) == "Options(flavour='mint')"
    assert await seen(graphs, access="threads.read") == "threads.read"


async def test_a_factory_with_no_parameter_is_called_once_even_by_a_crowd(factory, seen):
    graphs = factory(
        "async def make():\n    events.append(1)\n    await asyncio.sleep(0)\n    return builder(1)"
    )
    assert await asyncio.gather(*(seen(graphs) for _ in range(5))) == [1] * 5
    assert sys.modules["f"].events == [1]


@pytest.mark.parametrize(
    "start", ["@asynccontextmanager\nasync def", "@contextmanager\ndef", "async def", "def"]
)
async def test_a_resource_is_held_for_each_use_and_freed_on_error_and_cancel(factory, use, seen, start):
    graphs = factory(
        f"{start} make():\n    events.append('open')\n"
        "    try:\n        yield builder(events[-1])\n    finally:\n        events.append('close')"
    )
    assert await seen(graphs) == "open"
    for failure in (KeyError, asyncio.CancelledError):
        with pytest.raises(failure):
            async with use(graphs, access="threads.read"):
                raise failure
    assert sys.modules["f"].events == ["open", "close"] * 3


async def test_a_failing_factory_fails_the_run_and_explains_itself_to_a_reader(factory, seen):
    graphs = factory("def make(config): return config['graph']")
    with pytest.raises(KeyError):
        await seen(graphs)
    with pytest.raises(BadRequest, match="graphs.g raised KeyError"):
        await seen(graphs, access="assistants.read")
    with pytest.raises(BadRequest, match="gave a NoneType"):
        await seen(graphs, config={"graph": None})


async def test_the_documented_factory_runs(project, use):
    text = re.search(r"```python\n(.*?)```", (ROOT / "docs/configuration.md").read_text(), re.DOTALL)[1]
    context = {"greeting": "Hi"}
    async with use(project({"f.py": text}, {"g": "f.py:make_graph"}), context=context) as graph:
        result = await graph.ainvoke({"messages": []}, context=fit_context(graph, context))
    assert result["messages"][0].content == "Hi"
