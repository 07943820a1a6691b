"""Random histories read back from our saver exactly as from `InMemorySaver`, for each kind of channel."""

import asyncio
import copy
import operator
import uuid
from datetime import UTC, datetime
from typing import Annotated, Any, TypedDict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langgraph.channels.delta import DeltaChannel
from langgraph.channels.transcript import TranscriptChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph, add_messages
from langgraph.types import Send

from tests.storage.whole_saver import erase_run, save, saver_for

pytestmark = pytest.mark.anyio


def fold(state, writes):
    for write in writes:
        state = add_messages(state, write)
    return state


CHANNELS = {
    "add_messages": add_messages,
    "delta": DeltaChannel(fold, snapshot_frequency=3),
    "transcript": TranscriptChannel(list),
}


def build(channel):
    class State(TypedDict, total=False):
        messages: Annotated[list, channel]
        notes: Annotated[list, operator.add]
        value: Any
        change: list

    def change(state):
        return {"messages": state["change"]}

    def fan_out(state):
        return [Send("note", {"messages": state["messages"], "n": n}) for n in range(2)]

    def note(state):
        return {"notes": [{"n": state["n"], "seen": len(state["messages"])}]}

    builder = StateGraph(State).add_node(change).add_node(note).add_edge(START, "change")
    return builder.add_conditional_edges("change", fan_out).compile()


VALUES = st.recursive(
    st.sampled_from(
        [None, True, 1, 1.0, "", "a\0b", "é" * 400, b"\xff", {1, 2}, datetime(2020, 1, 1, tzinfo=UTC)]
    ),
    lambda inner: (
        st.lists(inner, max_size=20) | st.dictionaries(st.sampled_from(["a", "messages", 7]), inner)
    ),
    max_leaves=12,
)
STEPS = st.lists(
    st.tuples(
        st.sampled_from(["append", "append", "edit", "remove", "fork", "update", "roll back"]),
        st.integers(0, 1000),
        VALUES,
        st.sampled_from(["async", "sync", "exit"]),
    ),
    min_size=2,
    max_size=7,
)


def change_for(action, pick, serial, messages):
    if action in ("edit", "remove") and messages:
        chosen = messages[pick % len(messages)].id
        return [RemoveMessage(chosen) if action == "remove" else AIMessage(f"edit {serial}", id=chosen)]
    calls = [{"name": "f", "args": {"n": pick}, "id": "c"}]
    return [HumanMessage("hi " * pick, id=f"h{serial}"), AIMessage("", id=f"a{serial}", tool_calls=calls)]


async def read(graph, config):
    states = [state async for state in graph.aget_state_history(config)]
    ids = [state.config["configurable"]["checkpoint_id"] for state in states]
    shown = [
        (
            repr(s.values),  # `==` would take 1 for True
            s.next,
            s.metadata["step"],
            repr([task.result for task in s.tasks]),
            s.parent_config and ids.index(s.parent_config["configurable"]["checkpoint_id"]),
        )
        for s in states
    ]
    return states, shown


async def play(db, shared, steps):
    thread_id, oracle = str(uuid.uuid4()), InMemorySaver()
    config = {"configurable": {"thread_id": thread_id}}

    def on(saver):
        graph = copy.copy(shared)
        graph.checkpointer = saver
        return graph

    for serial, (action, pick, value, durability) in enumerate(steps):
        run_id = str(uuid.uuid4())
        ours = await saver_for(db, thread_id, run_id)
        for saver in (ours,) if action == "roll back" else (ours, oracle):
            graph = on(saver)
            states, _ = await read(graph, config)
            ended = [state for state in states if not state.next]
            base = ended[pick % len(ended)] if action == "fork" and ended else None
            messages = states[0].values.get("messages", []) if states else []
            change = change_for(action, pick, serial, messages)
            if action == "update" and states:
                await graph.aupdate_state(config, {"messages": change, "value": value}, as_node="note")
            else:
                start = base.config if base else config
                await graph.ainvoke({"change": change, "value": value}, start, durability=durability)
        await save(ours)
        if action == "roll back":
            await db.write(lambda connection, run_id=run_id: erase_run(connection, thread_id, run_id))
        assert (await read(on(await saver_for(db, thread_id)), config))[1] == (
            await read(on(oracle), config)
        )[1]


@pytest.mark.parametrize("channel", CHANNELS)
async def test_random_histories_read_back_as_from_the_in_memory_saver(db, channel):
    graph = build(CHANNELS[channel])

    @settings(max_examples=20, derandomize=True, deadline=None, database=None)
    @given(STEPS)
    def check(steps):
        db.from_thread(play(db, graph, steps))

    await asyncio.to_thread(check)
