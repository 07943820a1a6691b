"""GET /threads/{id}/stream: one stream across the runs of a thread."""

import threading

from tests.conformance.support import EMPTY, column, data_of, take_until


def run_done(part) -> bool:
    return part.event == "metadata" and part.data.get("status") == "run_done"


def test_join_stream_follows_successive_runs_on_the_thread(client, thread):
    def two_runs():
        for _ in range(2):
            client.runs.join(thread, client.runs.create(thread, "steps", input=EMPTY)["run_id"])

    runner = threading.Timer(1, two_runs)
    runner.start()
    final = {"log": list("abcabc")}
    try:
        parts = take_until(client.threads.join_stream(thread), lambda part: part.data == final)
    finally:
        runner.join()
    second, first = column(client.runs.list(thread), "run_id")
    marks = [(data["run_id"], data.get("status")) for data in data_of(parts, "metadata")]
    assert marks == [(first, None), (first, "run_done"), (second, None)]


def test_join_stream_resumes_after_last_event_id(client, thread):
    client.runs.create(thread, "steps", input=EMPTY, stream_resumable=True, after_seconds=1)
    live = take_until(client.threads.join_stream(thread), run_done)
    replay = take_until(client.threads.join_stream(thread, last_event_id=live[2].id), run_done)
    assert [part.data for part in replay] == [part.data for part in live[3:]]


def test_join_stream_lifecycle_mode_sends_only_run_boundaries(client, thread):
    client.runs.create(thread, "steps", input=EMPTY, after_seconds=1)
    # The SDK sends `stream_mode`; LangChain's server reads only `stream_modes`.
    modes = {"stream_mode": "lifecycle", "params": {"stream_modes": "lifecycle"}}
    parts = take_until(client.threads.join_stream(thread, **modes), run_done)
    assert [part.event for part in parts] == ["metadata", "metadata"]


def test_join_stream_state_update_mode_reports_edits(client):
    thread_id = client.threads.create(graph_id="steps")["thread_id"]
    edit = {"values": {"log": ["edit"]}, "as_node": "c"}
    editor = threading.Timer(1, client.threads.update_state, [thread_id], edit)
    editor.start()
    modes = {"stream_mode": "state_update", "params": {"stream_modes": "state_update"}}
    try:
        [part] = take_until(client.threads.join_stream(thread_id, **modes), lambda part: True)
    finally:
        editor.join()
    assert (part.event, part.data["state"]["values"]) == ("state_update", edit["values"])
