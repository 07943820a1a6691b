"""Checkpointed state: reading, editing, history, time travel and durability."""

import pytest

from tests.conformance.support import EMPTY, column, contents, fails_with, log_of, pick, says, start_slow


@pytest.fixture(scope="module")
def finished(module_client):
    """A thread that ran `steps` once, and its history. Tests must not change it."""
    thread_id = module_client.threads.create()["thread_id"]
    module_client.runs.wait(thread_id, "steps", input=EMPTY)
    return thread_id, module_client.threads.get_history(thread_id)


def steps_of(history) -> list[int]:
    return [state["metadata"]["step"] for state in history]


def before_node(client, thread_id: str, node: str) -> dict:
    return next(s for s in client.threads.get_history(thread_id) if s["next"] == [node])


def test_new_thread_has_empty_state_and_no_history(client, thread):
    assert pick(client.threads.get_state(thread), "values", "next", "tasks") == ({}, [], [])
    assert client.threads.get_history(thread) == []


def test_state_is_the_newest_checkpoint_and_names_its_run(client, finished):
    thread_id, history = finished
    state = client.threads.get_state(thread_id)
    assert pick(state, "values", "next") == ({"log": ["a", "b", "c"]}, [])
    assert state["checkpoint"]["checkpoint_id"] == history[0]["checkpoint"]["checkpoint_id"]
    assert pick(state["checkpoint"], "thread_id", "checkpoint_ns") == (thread_id, "")
    assert state["metadata"]["run_id"] == client.runs.list(thread_id)[0]["run_id"]


def test_history_is_newest_first_and_linked_by_parent(finished):
    _, history = finished
    assert steps_of(history) == [3, 2, 1, 0, -1]
    assert column(history, "next") == [[], ["c"], ["b"], ["a"], ["__start__"]]
    parents = [state["parent_checkpoint"]["checkpoint_id"] for state in history[:-1]]
    assert parents == [state["checkpoint"]["checkpoint_id"] for state in history[1:]]
    assert history[-1]["parent_checkpoint"] is None
    assert pick(history[1]["tasks"][0], "name", "result") == ("c", {"log": ["c"]})


def test_history_pages_with_limit_and_before(client, http, finished):
    thread_id, history = finished
    checkpoint = history[1]["checkpoint"]
    query = {"limit": 2, "before": checkpoint["checkpoint_id"]}
    assert steps_of(http.get(f"/threads/{thread_id}/history", params=query).json()) == [1, 0]
    page = client.threads.get_history(thread_id, limit=2, before={"configurable": checkpoint})
    assert steps_of(page) == [1, 0]


def test_history_filters_by_checkpoint_metadata(client, finished):
    assert steps_of(client.threads.get_history(finished[0], metadata={"source": "input"})) == [-1]


def test_past_state_is_read_by_checkpoint_or_by_checkpoint_id(client, finished):
    thread_id, history = finished
    checkpoint = history[2]["checkpoint"]
    by_object = client.threads.get_state(thread_id, checkpoint=checkpoint)
    by_id = client.threads.get_state(thread_id, checkpoint_id=checkpoint["checkpoint_id"])
    assert by_object["values"] == by_id["values"] == {"log": ["a"]}


def test_select_keeps_the_selected_state_key(client, finished):
    state = client.threads.get_state(finished[0], select=["values.log"])
    [newest] = client.threads.get_history(finished[0], limit=1, select=["values.log"])
    assert state["values"] == newest["values"] == {"log": ["a", "b", "c"]}


def test_update_goes_through_the_reducer_and_as_node_sets_what_runs_next(client, thread):
    client.runs.wait(thread, "steps", input=EMPTY)
    written = client.threads.update_state(thread, {"log": ["edit"]}, as_node="a")
    state = client.threads.get_state(thread)
    assert pick(state, "values", "next") == ({"log": ["a", "b", "c", "edit"]}, ["b"])
    assert state["checkpoint"]["checkpoint_id"] == written["checkpoint"]["checkpoint_id"]
    assert state["metadata"]["source"] == "update"


def test_update_replaces_a_message_with_the_same_id(client, thread):
    reply = client.runs.wait(thread, "chat", input=says("hi"))["messages"][1]
    client.threads.update_state(thread, {"messages": [reply | {"content": "edited"}]})
    assert contents(client.threads.get_state(thread)["values"]) == ["hi", "edited"]


def test_update_works_before_any_run_when_the_thread_names_a_graph(client):
    thread_id = client.threads.create(graph_id="steps")["thread_id"]
    client.threads.update_state(thread_id, {"log": ["seeded"]}, as_node="c")
    assert log_of(client, thread_id) == ["seeded"]


def test_update_on_a_thread_without_a_graph_answers_400(client, thread):
    with fails_with(400):
        client.threads.update_state(thread, {"log": ["x"]})


def test_update_during_a_run_answers_409(client, thread):
    start_slow(client, thread)
    with fails_with(409):
        client.threads.update_state(thread, {"log": ["x"]})


def test_run_from_a_past_checkpoint_replays_only_later_nodes(client, thread):
    client.runs.wait(thread, "steps", input=EMPTY)
    past = before_node(client, thread, "c")["checkpoint"]["checkpoint_id"]
    parts = client.runs.stream(thread, "steps", stream_mode="updates", checkpoint_id=past)
    assert [part.data for part in parts if part.event == "updates"] == [{"c": {"log": ["c"]}}]


def test_editing_a_past_checkpoint_forks_and_keeps_the_old_branch(client, thread):
    client.runs.wait(thread, "steps", input=EMPTY)
    past = before_node(client, thread, "b")["checkpoint"]
    fork = client.threads.update_state(thread, {"log": ["fork"]}, checkpoint=past)["checkpoint"]
    assert client.runs.wait(thread, "steps", checkpoint=fork)["log"] == ["a", "fork", "b", "c"]
    history = client.threads.get_history(thread, limit=20)
    assert {"log": ["a", "b", "c"]} in column(history, "values")


@pytest.mark.parametrize(("durability", "kept"), [("sync", 5), ("exit", 1)])
def test_durability_decides_how_many_checkpoints_are_kept(client, thread, durability, kept):
    client.runs.wait(thread, "steps", input=EMPTY, durability=durability)
    assert len(client.threads.get_history(thread)) == kept
    assert log_of(client, thread) == ["a", "b", "c"]


def test_delta_channel_is_rebuilt_across_runs_snapshots_and_history(client, thread):
    for name in "xyz":
        result = client.runs.wait(thread, "delta", input={"log": [name]})
    assert result["log"] == log_of(client, thread) == ["x", 1, "y", 3, "z", 5]
    ends = [s["values"]["log"] for s in client.threads.get_history(thread) if not s["next"]]
    assert ends == [["x", 1, "y", 3, "z", 5], ["x", 1, "y", 3], ["x", 1]]
