"""Runs: waiting, background runs, stateless runs and failures."""

import time

import pytest

from tests.conformance.support import (
    EMPTY,
    column,
    contents,
    default_assistant,
    fails_with,
    is_gone,
    log_of,
    new_id,
    pick,
    says,
    status_of,
)
from tests.support import eventually

ABC = {"log": ["a", "b", "c"]}


def test_wait_returns_final_values_and_the_thread_remembers_them(client, thread):
    client.runs.wait(thread, "chat", input=says("one"))
    result = client.runs.wait(thread, "chat", input=says("two"))
    assert contents(result) == ["one", "echo: one", "two", "echo: two"]
    assert column(result["messages"], "type") == ["human", "ai", "human", "ai"]


def test_tool_loop_serializes_calls_and_results(client, thread):
    _, call, result, answer = client.runs.wait(thread, "agent", input=says("add 2 3"))["messages"]
    assert pick(call["tool_calls"][0], "id", "name", "args") == ("call_1", "add", {"a": 2, "b": 3})
    assert pick(result, "type", "tool_call_id", "content") == ("tool", "call_1", "5")
    assert answer["content"] == "result: 5"


def test_wait_names_the_run_in_location_headers(client, http, thread):
    body = {"assistant_id": "steps", "input": EMPTY}
    response = http.post(f"/threads/{thread}/runs/wait", json=body)
    path = f"/threads/{thread}/runs/{client.runs.list(thread)[0]['run_id']}"
    assert pick(response.headers, "content-location", "location") == (path, f"{path}/join")
    assert http.get(response.headers["location"]).json() == response.json() == ABC


def test_background_run_is_created_pending_and_join_returns_its_values(client, thread):
    run = client.runs.create(thread, "steps", input=EMPTY)
    assert pick(run, "thread_id", "assistant_id") == (thread, default_assistant("steps"))
    assert run["status"] == "pending"
    assert client.runs.join(thread, run["run_id"]) == ABC
    assert status_of(client, run) == "success"


def test_create_reports_the_run_to_on_run_created(client, thread):
    seen = []
    run = client.runs.create(thread, "steps", input=EMPTY, on_run_created=seen.append)
    assert seen == [{"run_id": run["run_id"], "thread_id": thread}]


def test_run_record_keeps_metadata_arguments_and_strategy(client, thread, label):
    run_id = client.runs.create(thread, "steps", input=EMPTY, metadata=label)["run_id"]
    run = client.runs.get(thread, run_id)
    assert label.items() <= run["metadata"].items()
    assert run["kwargs"]["input"] == EMPTY
    assert run["multitask_strategy"] == "enqueue"


@pytest.fixture(scope="module")
def two_runs(module_client):
    """A thread with a successful run, then a failed one. Tests must not change it."""
    thread_id, created = module_client.threads.create()["thread_id"], []
    for graph in ("steps", "failing"):
        created.append(module_client.runs.create(thread_id, graph, input=EMPTY)["run_id"])
        module_client.runs.join(thread_id, created[-1])
    return thread_id, *created


def test_list_is_newest_first_paginated_and_filtered_by_status(client, two_runs):
    thread_id, good, bad = two_runs
    assert column(client.runs.list(thread_id), "run_id") == [bad, good]
    assert column(client.runs.list(thread_id, limit=1, offset=1), "run_id") == [good]
    assert column(client.runs.list(thread_id, status="error"), "run_id") == [bad]


def test_list_returns_only_selected_fields(client, two_runs):
    rows = client.runs.list(two_runs[0], select=["status"])
    assert rows == [{"status": "error"}, {"status": "success"}]


def test_a_run_is_not_found_through_another_thread(client, thread, two_runs):
    assert is_gone(lambda: client.runs.get(thread, two_runs[1]))


def test_failure_marks_the_thread_and_the_task_and_keeps_earlier_steps(client, two_runs):
    assert client.threads.get(two_runs[0])["status"] == "error"
    state = client.threads.get_state(two_runs[0])
    assert (state["values"]["log"][-1], state["next"]) == ("before", ["boom"])
    assert "boom" in state["tasks"][0]["error"]


def test_join_reports_the_exception_type_and_message(client, two_runs):
    thread_id, _, bad = two_runs
    error = client.runs.join(thread_id, bad)["__error__"]
    assert pick(error, "error", "message") == ("ValueError", "boom")


def test_wait_reports_a_failure_in_a_200_body(http, thread):
    body = {"assistant_id": "failing", "input": EMPTY}
    response = http.post(f"/threads/{thread}/runs/wait", json=body)
    assert response.status_code == 200
    assert response.json()["__error__"]["message"] == "boom"


def test_a_failed_thread_recovers_on_the_next_run(client, thread):
    failed = client.runs.create(thread, "failing", input=EMPTY)
    client.runs.join(thread, failed["run_id"])
    assert client.runs.wait(thread, "failing", input={"log": ["fixed"]})["log"][-1] == "survived"
    assert client.threads.get(thread)["status"] == "idle"


def test_delete_removes_the_run_and_leaves_the_thread(client, thread):
    client.runs.wait(thread, "steps", input=EMPTY)
    [run] = client.runs.list(thread)
    client.runs.delete(thread, run["run_id"])
    assert is_gone(lambda: client.runs.get(thread, run["run_id"]))
    assert client.runs.list(thread) == []


def test_unknown_assistant_is_refused(client, thread):
    with fails_with(404):
        client.runs.create(thread, new_id(), input=EMPTY)
    with fails_with(404, 422):
        client.runs.create(thread, "no_such_graph", input=EMPTY)


def test_run_on_a_missing_thread_answers_404(client):
    with fails_with(404):
        client.runs.create(new_id(), "steps", input=EMPTY)


def test_if_not_exists_create_makes_the_thread(client):
    thread_id = new_id()
    assert client.runs.wait(thread_id, "steps", input=EMPTY, if_not_exists="create") == ABC
    assert log_of(client, thread_id) == ABC["log"]


def test_after_seconds_delays_the_start(client, thread):
    started = time.monotonic()
    run = client.runs.create(thread, "steps", input=EMPTY, after_seconds=2)
    assert client.runs.join(thread, run["run_id"]) == ABC
    assert time.monotonic() - started >= 1.9


def test_stateless_run_deletes_its_thread_when_done(client):
    run = client.runs.create(None, "steps", input=EMPTY)
    eventually(lambda: is_gone(lambda: client.runs.get(run["thread_id"], run["run_id"])))
    eventually(lambda: is_gone(lambda: client.threads.get(run["thread_id"])))


def test_on_completion_keep_preserves_the_stateless_thread(client):
    run = client.runs.create(None, "steps", input=EMPTY, on_completion="keep")
    assert client.runs.join(run["thread_id"], run["run_id"]) == ABC
    assert log_of(client, run["thread_id"]) == ABC["log"]


def test_batch_starts_one_run_per_payload_in_order(client):
    common = {"assistant_id": "steps", "on_completion": "keep"}
    runs = client.runs.create_batch([common | {"input": {"log": [n]}} for n in range(3)])
    results = [client.runs.join(run["thread_id"], run["run_id"]) for run in runs]
    assert [result["log"][0] for result in results] == [0, 1, 2]


@pytest.mark.anyio
async def test_async_client_runs_and_streams(async_client, thread):
    assert await async_client.runs.wait(thread, "steps", input=EMPTY) == ABC
    parts = [part async for part in async_client.runs.stream(thread, "steps", input=EMPTY)]
    assert {"log": list("abcabc")} in [part.data for part in parts]
