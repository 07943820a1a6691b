"""The order and the pace in which a graph's stream is taken."""

import asyncio
import json
import threading

import pytest
from langchain_core.callbacks import adispatch_custom_event, dispatch_custom_event
from langgraph.config import get_stream_writer
from langgraph.graph import END, START, StateGraph

from graphdock.engine.pacing import paced_events
from graphdock.engine.parts import Dispatches, Parts
from graphdock.records import RunSpec

pytestmark = pytest.mark.anyio


def only(node):
    return StateGraph(dict).add_node("only", node).add_edge(START, "only").compile()


async def signal(state):
    for number in (0, 2, 4):
        get_stream_writer()(number)
        await adispatch_custom_event("step", number + 1)
    await asyncio.sleep(0.01)


def signal_on_a_thread(state):
    for number in (0, 2, 4):
        get_stream_writer()(number)
        dispatch_custom_event("step", number + 1)


async def signals_of(graph):
    seen = []

    def emit(mode, namespace, data):
        seen.append(json.loads(data)["data"] if mode == "dispatch" else json.loads(data))

    parts = Parts(RunSpec(stream_mode=["custom", "dispatch"], subgraphs=True), emit, str)
    config = {"callbacks": [Dispatches(asyncio.get_running_loop(), emit)]}
    async for part in graph.astream({}, config, stream_mode=parts.modes, subgraphs=True):
        parts.take(part)
    return seen


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("node", [signal, signal_on_a_thread])
async def test_dispatched_and_written_events_keep_the_order_in_which_a_node_sent_them(node, nested):
    assert await signals_of(only(only(node)) if nested else only(node)) == list(range(6))


async def test_a_node_that_reads_a_subgraphs_stream_meets_no_dispatched_event():
    read = []

    async def reader(state):
        read.extend([part async for part in only(signal).astream({}, stream_mode="custom")])

    assert {1, 3, 5} <= set(await signals_of(only(reader)))
    assert read == [0, 2, 4]


async def test_an_event_dispatched_from_a_nodes_own_thread_arrives():
    def node(state, config):
        thread = threading.Thread(target=lambda: dispatch_custom_event("step", 1, config=config))
        thread.start()
        thread.join()

    assert await signals_of(only(node)) == [1]


async def test_in_events_mode_a_graph_takes_no_step_while_its_reader_waits():
    started = []

    async def lap(state):
        started.append(len(started))
        return {"lap": len(started)}

    builder = StateGraph(dict).add_node(lap).add_edge(START, "lap")
    graph = builder.add_conditional_edges("lap", lambda state: END if len(started) == 5 else "lap").compile()
    parts, at_each_update = Parts(RunSpec(stream_mode=["events"]), lambda *_: None, str), []

    async for event in paced_events(graph, {}, {}, stream_mode=parts.modes):
        if parts.take_event(event) == "updates":
            await asyncio.sleep(0.02)
            at_each_update.append(len(started))

    assert at_each_update == [1, 2, 3, 4, 5]
