"""Thread records: creation, updates, search and copy."""

import pytest

from tests.conformance.support import (
    EMPTY,
    column,
    default_assistant,
    fails_with,
    held_by,
    is_gone,
    log_of,
    new_id,
    pick,
    start_slow,
)


def test_create_returns_an_idle_thread_with_the_given_id_and_metadata(client, label):
    created = client.threads.create(thread_id=(chosen := new_id()), metadata=label)
    assert pick(created, "thread_id", "status") == (chosen, "idle")
    assert label.items() <= created["metadata"].items()
    assert client.threads.get(chosen)["created_at"] == created["created_at"]


def test_duplicate_id_conflicts_unless_if_exists_is_do_nothing(client, thread, label):
    with fails_with(409):
        client.threads.create(thread_id=thread)
    same = client.threads.create(thread_id=thread, metadata=label, if_exists="do_nothing")
    assert same["thread_id"] == thread
    assert "label" not in same["metadata"]


def test_update_merges_metadata_one_level_deep(client):
    thread_id = client.threads.create(metadata={"a": 1, "deep": {"x": 1}})["thread_id"]
    updated = client.threads.update(thread_id, metadata={"deep": {"y": 2}})
    assert pick(updated["metadata"], "a", "deep") == (1, {"y": 2})
    assert updated["updated_at"] > updated["created_at"]


def test_update_with_return_minimal_has_no_body(client, thread):
    assert client.threads.update(thread, metadata={"a": 1}, return_minimal=True) is None
    assert client.threads.get(thread)["metadata"]["a"] == 1


def test_delete_removes_the_thread_its_runs_and_its_checkpoints(client, thread):
    client.runs.wait(thread, "steps", input=EMPTY)
    client.threads.delete(thread)
    assert is_gone(lambda: client.threads.get(thread))
    client.threads.create(thread_id=thread, graph_id="steps")
    assert client.runs.list(thread) == []
    assert client.threads.get_history(thread) == []


def test_thread_record_carries_the_graph_the_assistant_and_the_latest_values(client, thread):
    client.runs.wait(thread, "steps", input=EMPTY)
    metadata = client.threads.get(thread)["metadata"]
    assert pick(metadata, "graph_id", "assistant_id") == ("steps", default_assistant("steps"))
    assert client.threads.get(thread)["values"] == {"log": ["a", "b", "c"]}
    client.threads.update_state(thread, {"log": ["edit"]})
    assert client.threads.get(thread)["values"] == {"log": ["a", "b", "c", "edit"]}


def test_thread_is_busy_during_a_run_and_idle_after_it(client, thread, gate):
    run = start_slow(client, thread, held_by(gate))
    assert client.threads.get(thread)["status"] == "busy"
    gate.touch()
    client.runs.join(thread, run["run_id"])
    assert client.threads.get(thread)["status"] == "idle"


def test_supersteps_prefill_the_state_and_a_run_continues_from_there(client):
    steps = [
        {"updates": [{"values": {"log": ["in"]}, "as_node": "__input__"}]},
        {"updates": [{"values": {"log": ["A"]}, "as_node": "a"}]},
    ]
    thread_id = client.threads.create(graph_id="steps", supersteps=steps)["thread_id"]
    assert client.threads.get_state(thread_id)["next"] == ["b"]
    assert client.runs.wait(thread_id, "steps")["log"][-3:] == ["A", "b", "c"]


@pytest.fixture(scope="module")
def trio(module_client):
    """Three threads with one label, oldest first: finished, interrupted, finished."""
    label = {"label": new_id()}
    ids = [module_client.threads.create(metadata=label | {"n": n})["thread_id"] for n in range(3)]
    module_client.runs.wait(ids[0], "nested", input={"path": "x"})
    module_client.runs.wait(ids[1], "approval", input=EMPTY)
    module_client.runs.wait(ids[2], "nested", input={"path": "y"})
    return label, ids


def found(client, **filters) -> list[str]:
    return column(client.threads.search(**filters), "thread_id")


def test_search_matches_all_metadata_keys_status_and_ids(client, trio):
    label, ids = trio
    assert found(client, metadata=label | {"n": 2}) == [ids[2]]
    assert found(client, metadata=label, status="interrupted") == [ids[1]]
    assert set(found(client, ids=ids[1:])) == set(ids[1:])


def test_search_sorts_and_paginates(client, trio):
    label, ids = trio
    assert found(client, metadata=label, sort_by="created_at", sort_order="desc") == ids[::-1]
    options = {"sort_by": "created_at", "sort_order": "asc", "limit": 1, "offset": 1}
    assert found(client, metadata=label, **options) == [ids[1]]


def test_search_filters_by_state_values(client, trio):
    label, ids = trio
    assert found(client, metadata=label, values={"path": "x/first/inner/deep"}) == [ids[0]]


def test_search_returns_only_selected_fields(client, trio):
    label, ids = trio
    rows = client.threads.search(metadata=label | {"n": 1}, select=["thread_id", "values"])
    assert rows == [{"thread_id": ids[1], "values": {"log": ["draft"]}}]


def test_search_extracts_paths(client, trio):
    paths = {"last": "values.log[-1]", "n": "metadata.n", "absent": "values.nope"}
    [row] = client.threads.search(metadata=trio[0] | {"n": 1}, extract=paths)
    assert row["extracted"] == {"last": "draft", "n": 1, "absent": None}


def test_count_applies_the_same_filters(client, trio):
    label, _ = trio
    assert client.threads.count(metadata=label) == 3
    assert client.threads.count(metadata=label, status="idle") == 2
    assert client.threads.count(metadata=label, values={"path": "x/first/inner/deep"}) == 1


def test_copy_has_the_same_history_and_then_diverges(client, thread, label):
    client.threads.update(thread, metadata=label)
    client.runs.wait(thread, "steps", input=EMPTY)
    copy = client.threads.copy(thread)
    assert copy["metadata"]["label"] == label["label"]
    original, copied = (client.threads.get_history(t) for t in (thread, copy["thread_id"]))
    assert column(copied, "values") == column(original, "values")
    assert client.runs.wait(copy["thread_id"], "steps", input=EMPTY)["log"] == list("abcabc")
    assert log_of(client, thread) == list("abc")
