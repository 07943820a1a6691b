"""Stopping runs: cancel, disconnects and multitask strategies."""

from concurrent.futures import ThreadPoolExecutor

from tests.conformance.support import (
    EMPTY,
    FOREVER,
    collect,
    column,
    fails_with,
    held_by,
    is_gone,
    log_of,
    new_id,
    once_listening,
    reaches,
    start_slow,
    status_of,
    take_until,
)
from tests.support import eventually

SECOND = {"tag": "second", "ticks": 0}


def is_tick(part) -> bool:
    return part.event == "custom"


def test_cancel_interrupts_the_run_and_keeps_finished_steps(client, thread):
    run = start_slow(client, thread)
    client.runs.cancel(thread, run["run_id"])
    reaches(client, run, "interrupted")
    eventually(lambda: client.threads.get(thread)["status"] != "busy")
    assert log_of(client, thread) == ["first:start"]
    assert client.threads.get_state(thread)["next"] == ["work"]


def test_cancel_with_wait_returns_once_the_thread_is_free(client, thread):
    run = start_slow(client, thread)
    client.runs.cancel(thread, run["run_id"], wait=True)
    assert status_of(client, run) == "interrupted"
    result = client.runs.wait(thread, "slow", input=SECOND, multitask_strategy="reject")
    assert result["log"] == ["first:start", "second:start", "second:end"]


def test_cancel_with_rollback_erases_the_run_and_its_checkpoints(client, thread):
    client.runs.wait(thread, "slow", input=SECOND)
    run = start_slow(client, thread)
    client.runs.cancel(thread, run["run_id"], action="rollback")
    eventually(lambda: is_gone(lambda: status_of(client, run)))
    eventually(lambda: log_of(client, thread) == ["second:start", "second:end"])


def test_cancelling_a_scheduled_run_keeps_it_from_starting(client, thread):
    run = client.runs.create(thread, "steps", input=EMPTY, after_seconds=30)
    client.runs.cancel(thread, run["run_id"])
    reaches(client, run, "interrupted")
    assert log_of(client, thread) == []


def test_cancelling_an_unknown_run_or_nothing_is_refused(client, thread):
    with fails_with(404):
        client.runs.cancel(thread, new_id())
    with fails_with(422):
        client.runs.cancel_many()


def test_cancel_closes_the_stream_of_the_run(client, thread):
    stream = client.runs.stream(thread, "slow", input=FOREVER, stream_mode="custom")
    run_id = next(stream).data["run_id"]
    assert is_tick(next(stream))
    client.runs.cancel(thread, run_id)
    assert len(collect(stream)) < FOREVER["ticks"] / 2


def test_cancel_many_stops_the_named_running_and_queued_runs(client, thread):
    runs = [start_slow(client, thread), client.runs.create(thread, "slow", input=FOREVER)]
    client.runs.cancel_many(thread_id=thread, run_ids=column(runs, "run_id"))
    for run in runs:
        reaches(client, run, "interrupted")


def disconnect(client, thread_id: str, input: dict, **options) -> dict:
    stream = client.runs.stream(thread_id, "slow", input=input, stream_mode="custom", **options)
    return {"thread_id": thread_id, "run_id": take_until(stream, is_tick)[0].data["run_id"]}


def test_a_run_outlives_its_stream_by_default(client, thread, gate):
    run = disconnect(client, thread, held_by(gate))
    with once_listening(client, gate.touch):
        collect(client.runs.join_stream(thread, run["run_id"]))
    reaches(client, run, "success")


def test_on_disconnect_cancel_stops_the_run(client, thread):
    reaches(client, disconnect(client, thread, FOREVER, on_disconnect="cancel"), "interrupted")


def test_leaving_a_joined_stream_cancels_only_when_asked(client, thread):
    run = start_slow(client, thread, stream_mode="custom")
    take_until(client.runs.join_stream(thread, run["run_id"]), is_tick)
    stream = client.runs.join_stream(thread, run["run_id"], cancel_on_disconnect=True)
    assert status_of(client, run) == "running"
    take_until(stream, is_tick)
    reaches(client, run, "interrupted")


def test_reject_answers_409_and_leaves_the_first_run_alone(client, thread):
    run = start_slow(client, thread)
    with fails_with(409):
        client.runs.create(thread, "slow", input=SECOND, multitask_strategy="reject")
    assert [(r["run_id"], r["status"]) for r in client.runs.list(thread)] == [(run["run_id"], "running")]


def test_reject_admits_one_of_many_simultaneous_requests(http, thread):
    body = {"assistant_id": "slow", "input": FOREVER, "multitask_strategy": "reject"}
    with ThreadPoolExecutor(5) as pool:
        posts = [pool.submit(http.post, f"/threads/{thread}/runs", json=body) for _ in range(5)]
    assert sorted(post.result().status_code for post in posts) == [200, 409, 409, 409, 409]


def test_enqueue_is_the_default_and_runs_in_order(client, thread, gate):
    start_slow(client, thread, held_by(gate))
    second = client.runs.create(thread, "slow", input=SECOND, multitask_strategy="enqueue")
    assert status_of(client, second) == "pending"
    gate.touch()
    result = client.runs.wait(thread, "slow", input=SECOND | {"tag": "third"})
    tags = ("first", "second", "third")
    assert result["log"] == [f"{tag}:{edge}" for tag in tags for edge in ("start", "end")]


def test_interrupt_strategy_stops_the_first_run_and_builds_on_its_steps(client, thread):
    first = start_slow(client, thread)
    result = client.runs.wait(thread, "slow", input=SECOND, multitask_strategy="interrupt")
    assert result["log"] == ["first:start", "second:start", "second:end"]
    assert status_of(client, first) == "interrupted"


def test_rollback_strategy_erases_the_first_run(client, thread):
    first = start_slow(client, thread)
    result = client.runs.wait(thread, "slow", input=SECOND, multitask_strategy="rollback")
    assert result["log"] == ["second:start", "second:end"]
    assert is_gone(lambda: status_of(client, first))
