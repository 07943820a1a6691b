"""GET /threads/{id}/stream: one stream across the runs of a thread."""

from tests.conformance.support import EMPTY, column, data_of, once_listening, take_until


def run_done(part) -> bool:
    return part.event == "metadata" and part.data.get("status") == "run_done"


def test_join_stream_follows_successive_runs_on_the_thread(client, thread):
    def two_runs():
        for _ in range(2):
            client.runs.join(thread, client.runs.create(thread, "steps", input=EMPTY)["run_id"])

    final = {"log": list("abcabc")}
    with once_listening(client, two_runs):
        parts = take_until(client.threads.join_stream(thread), lambda part: part.data == final)
    second, first = column(client.runs.list(thread), "run_id")
    marks = [(data["run_id"], data.get("status")) for data in data_of(parts, "metadata")]
    assert marks == [(first, None), (first, "run_done"), (second, None)]


def test_join_stream_resumes_after_last_event_id(client, thread):
    with once_listening(
        client, lambda: client.runs.create(thread, "steps", input=EMPTY, stream_resumable=True)
    ):
        live = take_until(client.threads.join_stream(thread), run_done)
    replay = take_until(client.threads.join_stream(thread, last_event_id=live[2].id), run_done)
    assert [part.data for part in replay] == [part.data for part in live[3:]]


def test_join_stream_lifecycle_mode_sends_only_run_boundaries(client, thread):
    # The SDK sends `stream_mode`; LangChain's server reads only `stream_modes`.
    modes = {"stream_mode": "lifecycle", "params": {"stream_modes": "lifecycle"}}
    with once_listening(client, lambda: client.runs.create(thread, "steps", input=EMPTY)):
        parts = take_until(client.threads.join_stream(thread, **modes), run_done)
    assert [part.event for part in parts] == ["metadata", "metadata"]


def test_join_stream_state_update_mode_reports_edits(client):
    thread_id = client.threads.create(graph_id="steps")["thread_id"]
    edit = {"values": {"log": ["edit"]}, "as_node": "c"}
    modes = {"stream_mode": "state_update", "params": {"stream_modes": "state_update"}}
    with once_listening(client, lambda: client.threads.update_state(thread_id, **edit)):
        [part] = take_until(client.threads.join_stream(thread_id, **modes), lambda part: True)
    assert (part.event, part.data["state"]["values"]) == ("state_update", edit["values"])
