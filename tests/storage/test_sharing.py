"""A turn stores only what it added."""

import uuid
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from graphdock.errors import Unreadable
from graphdock.storage.checkpoints import pruning, tables
from graphdock.storage.checkpoints.tables import Selection
from tests.storage.whole_saver import erase_run, save, saver_for

pytestmark = pytest.mark.anyio


class State(MessagesState):
    document: str


def reply(state):
    return {"messages": [AIMessage(uuid.uuid4().hex * 8)]}


def scribble(state):
    state["messages"][0].content = "edited in place"
    return {"messages": []}


INNER = StateGraph(State).add_node(reply).add_edge(START, "reply").compile()
NESTED = StateGraph(State).add_node("inner", INNER).add_edge(START, "inner")


async def turn(db, builder, thread_id, run_id=None, **values):
    saver = await saver_for(db, thread_id, run_id)
    config = {"configurable": {"thread_id": thread_id, "run_id": str(uuid.uuid4())}}
    result = await builder.compile(saver).ainvoke({"messages": [("user", "hi")], **values}, config)
    await save(saver)
    return result


async def stored(db, thread_id, table):
    query = f"SELECT data FROM gd.{table} WHERE thread_id = $1"
    return [db.blobs.open(blob) for blob in await db.read(lambda c: c.column(query, thread_id))]


async def occurrences(db, thread_id, text):
    return sum(
        [row.count(text.encode()) for table in tables.TABLES for row in await stored(db, thread_id, table)]
    )


async def test_a_message_and_a_large_value_are_stored_once_even_through_a_subgraph(db):
    thread_id, document = str(uuid.uuid4()), uuid.uuid4().hex * 100
    first = await turn(db, NESTED, thread_id, document=document)
    for _ in range(10):
        await turn(db, NESTED, thread_id)

    assert await occurrences(db, thread_id, first["messages"][1].content) == 1
    assert await occurrences(db, thread_id, document) == 1
    [head] = await (await saver_for(db, thread_id)).ledger.select(Selection(""), 1)
    assert head.channels["messages"][1][1::2] == [22]  # one range


async def test_an_edit_in_place_is_stored(db):
    thread_id = str(uuid.uuid4())
    await turn(db, NESTED, thread_id)
    await turn(db, StateGraph(State).add_node(scribble).add_edge(START, "scribble"), thread_id)

    assert (await turn(db, NESTED, thread_id))["messages"][0].content == "edited in place"


async def test_rolling_back_a_run_erases_its_items_and_keeps_the_rest(db):
    thread_id = str(uuid.uuid4())
    kept = (await turn(db, NESTED, thread_id))["messages"][-1].content
    erased = (await turn(db, NESTED, thread_id, "doomed"))["messages"][-1].content
    await db.write(lambda connection: erase_run(connection, thread_id, "doomed"))

    assert [await occurrences(db, thread_id, text) for text in (kept, erased)] == [1, 0]
    assert len((await turn(db, NESTED, thread_id))["messages"]) == 4


async def test_threads_are_pruned_together_and_a_damaged_one_is_left_as_it_is(db):
    damaged, *sound = ids = [str(uuid.uuid4()) for _ in range(4)]
    for thread_id in ids * 2:
        await turn(db, NESTED, thread_id)
    await db.write(lambda c: c.run("UPDATE gd.writes SET data = $2 WHERE thread_id = $1", damaged, b"junk"))

    async def checkpoints():
        query = "SELECT count(*) FROM gd.checkpoints WHERE thread_id = $1"
        return [await db.read(lambda c, id_=id_: c.value(query, id_)) for id_ in ids]

    before, serde = await checkpoints(), (await saver_for(db, damaged)).serde
    assert await db.write(lambda connection: pruning.keep_latest(connection, serde, ids)) == 3

    assert await checkpoints() == [before[0], 1, 1, 1]
    assert [len((await turn(db, NESTED, thread_id))["messages"]) for thread_id in sound] == [6, 6, 6]


async def test_a_missing_item_is_an_error_and_never_a_shorter_list(db):
    thread_id = str(uuid.uuid4())
    await turn(db, NESTED, thread_id)
    await db.write(lambda connection: connection.run("DELETE FROM gd.items WHERE thread_id = $1", thread_id))

    with pytest.raises(Unreadable, match="missing"):
        await turn(db, NESTED, thread_id)


async def test_a_run_that_rewrites_a_large_value_does_not_keep_every_version_in_memory(db):
    saver = await saver_for(db, str(uuid.uuid4()), on_write=lambda _: save(saver))
    builder = StateGraph(State).add_node("rewrite", lambda state: {"document": uuid.uuid4().hex * 32_000})
    builder.add_edge(START, "rewrite").add_conditional_edges(
        "rewrite", lambda state, config: "rewrite" if config["metadata"]["langgraph_step"] < 60 else []
    )
    config = {"configurable": {"thread_id": "any"}, "recursion_limit": 100}
    result = await builder.compile(saver).ainvoke({"document": ""}, config, durability="sync")

    assert sum(map(len, saver.ledger.items.data.values())) < 30_000_000
    assert (await saver.aget(config))["channel_values"]["document"] == result["document"]


def merge_in_place(tasks, changes):
    by_id = {task["id"]: task for task in tasks}
    for change in changes:
        by_id.setdefault(change["id"], {}).update(change)
    return list(by_id.values())


async def test_a_reducer_that_edits_in_place_changes_no_earlier_state_of_a_history(db):
    class Tasks(TypedDict):
        tasks: Annotated[list, merge_in_place]

    builder = StateGraph(Tasks).add_sequence([("plan", lambda _: {}), ("ask", lambda _: interrupt("?"))])
    builder.add_edge(START, "plan")
    config = {"configurable": {"thread_id": "tasks"}}

    async def history(checkpointer):
        graph = builder.compile(checkpointer)
        await graph.ainvoke({"tasks": [{"id": 1, "done": False}]}, config, durability="sync")
        answer = Command(resume={"tasks": []}, update={"tasks": [{"id": 1, "done": True}]})
        await graph.ainvoke(answer, config, durability="sync")
        return [state.values for state in [each async for each in graph.aget_state_history(config)]]

    expected = await history(InMemorySaver())
    assert {"tasks": [{"id": 1, "done": False}]} in expected
    assert await history(await saver_for(db, "tasks")) == expected
