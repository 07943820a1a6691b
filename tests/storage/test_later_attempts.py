"""What a later attempt does if the instance died after the run's last checkpoint, and before the run's end."""

import operator
import uuid
from typing import Annotated, TypedDict

import pytest
from langgraph.graph import START, StateGraph

from graphdock.engine.resuming import plan_start
from graphdock.records import Run, RunSpec
from tests.storage.whole_saver import save, saver_for

pytestmark = pytest.mark.anyio


class Log(TypedDict):
    log: Annotated[list, operator.add]


def chain(**nodes):
    return StateGraph(Log).add_sequence(list(nodes.items())).add_edge(START, next(iter(nodes)))


@pytest.mark.parametrize("stop", [{"interrupt_before": ["pay"]}, {"interrupt_after": ["plan"]}], ids=repr)
async def test_a_breakpoint_holds_before_a_subgraph_that_remembers_an_earlier_call(db, stop):
    pay = chain(pay=lambda state: {"log": ["paid"]}).compile(checkpointer=True)
    graph, thread_id = chain(plan=lambda state: None, pay=pay).compile(), str(uuid.uuid4())

    async def begin(run_id):
        graph.checkpointer = await saver_for(db, thread_id, run_id)
        return {"configurable": {"thread_id": thread_id}, "metadata": {"run_id": run_id}}

    for run_id, options in (("earlier", {}), ("stopped", stop)):
        await graph.ainvoke({"log": []}, await begin(run_id), **options)
        await save(graph.checkpointer)
    spec = RunSpec(input={"log": []}, **stop)
    run = Run("stopped", thread_id, "assistant", "graph", "someone", "enqueue", 0, 0, attempt=2, spec=spec)

    assert await plan_start(run, graph, await begin("stopped"), graph.checkpointer.ledger) is None
