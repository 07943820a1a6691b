"""A thread that is pruned at random moments goes on exactly as one that `InMemorySaver` keeps whole."""

import asyncio
import copy
import uuid
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from graphdock.storage.checkpoints import pruning
from tests.storage.test_histories import CHANNELS, build, change_for
from tests.storage.whole_saver import save, saver_for

pytestmark = pytest.mark.anyio

ACTIONS = [
    "append",
    "edit",
    "remove",
    "pause",
    "go on",
    "command",
    "branch",
    "update",
    "other key",
    "copy",
    "end",
]
STEPS = st.lists(
    st.tuples(
        st.sampled_from(ACTIONS), st.integers(0, 200), st.sampled_from(["async", "exit"]), st.booleans()
    ),
    min_size=3,
    max_size=9,
)


async def act(graph, config, action, pick, serial, durability):
    state = await graph.aget_state(config)
    change = change_for(action, pick, serial, state.values.get("messages", []))
    updates = {
        "update": ({"messages": change}, "note"),
        "other key": ({"value": serial}, "note"),
        "copy": (None, "__copy__"),
        "end": (None, "__end__"),
    }
    if state.values and action in updates:
        await graph.aupdate_state(config, *updates[action])
    elif state.values and action in ("go on", "command"):
        given = Command(update={"messages": change}) if action == "command" else None
        await graph.ainvoke(given, config, durability=durability)
    else:
        start, pause = state.config if action == "branch" else config, ["note"] if action == "pause" else None
        await graph.ainvoke({"change": change}, start, durability=durability, interrupt_before=pause)


async def play(db, shared, steps):
    thread_id, oracle = str(uuid.uuid4()), InMemorySaver()
    config = {"configurable": {"thread_id": thread_id}}

    def on(saver):
        graph = copy.copy(shared)
        graph.checkpointer = saver
        return graph

    for serial, (action, pick, durability, prune) in enumerate(steps):
        ours = await saver_for(db, thread_id)
        for saver in (ours, oracle):
            await act(on(saver), config, action, pick, serial, durability)
        await save(ours)
        if prune:
            await db.write(partial(pruning.keep_latest, serde=ours.serde, thread_ids=[thread_id]))
        pruned, whole = [
            await on(saver).aget_state(config) for saver in (await saver_for(db, thread_id), oracle)
        ]
        assert (pruned.values, pruned.next) == (whole.values, whole.next)


@pytest.mark.parametrize("channel", CHANNELS)
async def test_pruning_never_changes_the_state(db, channel):
    graph = build(CHANNELS[channel])

    @settings(max_examples=12, derandomize=True, deadline=None, database=None)
    @given(STEPS)
    def check(steps):
        db.from_thread(play(db, graph, steps))

    await asyncio.to_thread(check)
