"""Run streams: framing, stream modes, subgraphs, joining and resuming."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.conformance.support import (
    EMPTY,
    collect,
    column,
    data_of,
    frames,
    held_by,
    once_listening,
    pick,
    says,
    start_slow,
    take_until,
)
from tests.support import eventually


@pytest.fixture
def stream(client, thread):
    def stream(graph: str, input: dict, mode="values", **options) -> list:
        return collect(client.runs.stream(thread, graph, input=input, stream_mode=mode, **options))

    return stream


def names(parts) -> list[str]:
    return [part.event for part in parts]


def ticks(parts) -> list[int]:
    return column(data_of(parts, "custom"), "tick")


def test_response_is_uncached_sse_that_names_the_run(http, thread):
    body = {"assistant_id": "steps", "input": EMPTY}
    with http.stream("POST", f"/threads/{thread}/runs/stream", json=body) as response:
        first, second, *_ = frames(response)
    assert (first["event"], first["data"]["attempt"]) == ("metadata", 1)
    assert pick(second, "event", "data") == ("values", EMPTY)
    path = f"/threads/{thread}/runs/{first['data']['run_id']}"
    assert pick(response.headers, "content-location", "location") == (path, f"{path}/stream")
    assert response.headers["content-type"].startswith("text/event-stream")
    assert response.headers["cache-control"] in ("no-store", "no-cache")
    assert response.headers["x-accel-buffering"] == "no"


def test_a_quiet_stream_sends_comment_heartbeats(http, thread):
    body = {"assistant_id": "slow", "input": {"ticks": 1, "delay": 12}}
    with http.stream("POST", f"/threads/{thread}/runs/stream", json=body) as response:
        assert any(line.startswith(":") for line in response.iter_lines())


def test_values_mode_sends_the_state_after_every_step(stream):
    parts = stream("steps", EMPTY)
    assert names(parts) == ["metadata", *["values"] * 4]
    assert column(data_of(parts, "values"), "log") == [[], ["a"], ["a", "b"], ["a", "b", "c"]]


def test_updates_mode_sends_what_each_node_returned(stream):
    parts = stream("steps", EMPTY, "updates")
    assert [part.data for part in parts[1:]] == [{node: {"log": [node]}} for node in "abc"]


def test_custom_mode_delivers_a_burst_whole_and_in_order(stream):
    assert ticks(stream("slow", {"ticks": 1000}, "custom")) == list(range(1000))


def test_several_modes_interleave_in_execution_order(stream):
    parts = stream("slow", {"ticks": 1}, ["values", "updates", "custom"])
    assert names(parts[1:]) == ["values", "updates", "values", "custom", "updates", "values"]


def test_messages_tuple_mode_pairs_each_token_with_metadata(stream):
    pairs = data_of(stream("chat", says("a b"), "messages-tuple"), "messages")
    chunks, metadata = zip(*pairs, strict=True)
    assert column(chunks, "content") == ["echo: ", "a ", "b"]
    assert set(column(chunks, "type")) == {"AIMessageChunk"}
    assert len(set(column(chunks, "id"))) == 1
    assert set(column(metadata, "langgraph_node")) == {"model"}


def test_messages_tuple_mode_streams_tool_arguments_and_results(stream):
    pairs = data_of(stream("agent", says("add 2 3"), "messages-tuple"), "messages")
    pieces = [piece for message, _ in pairs for piece in message.get("tool_call_chunks", [])]
    assert "".join(column(pieces, "args")) == '{"a": 2, "b": 3}'
    [result] = [message for message, metadata in pairs if metadata["langgraph_node"] == "tools"]
    assert pick(result, "type", "content") == ("tool", "5")


def test_messages_mode_sends_metadata_then_growing_partials(stream):
    parts = stream("chat", says("a b"), "messages")
    assert names(parts)[:3] == ["metadata", "messages/metadata", "messages/partial"]
    partials = [message for [message] in data_of(parts, "messages/partial")]
    assert column(partials, "content") == ["echo: ", "echo: a ", "echo: a b"]
    assert parts[1].data[partials[0]["id"]]["metadata"]["langgraph_node"] == "model"


def test_messages_mode_sends_unstreamed_messages_as_complete(stream):
    complete = data_of(stream("agent", says("add 2 3"), "messages"), "messages/complete")
    assert ("tool", "5") in [pick(message, "type", "content") for [message] in complete]


@pytest.mark.aegra
def test_tools_mode_sends_a_start_and_a_finish_per_call(stream):
    started, finished = data_of(stream("agent", says("add 2 3"), "tools"), "tools")
    assert pick(started, "event", "tool_name", "input") == ("tool-started", "add", {"a": 2, "b": 3})
    assert (finished["event"], finished["output"]["content"]) == ("tool-finished", "5")


def test_tasks_mode_sends_a_start_and_a_result_per_node(stream):
    tasks = data_of(stream("steps", EMPTY, "tasks"), "tasks")
    assert column(tasks, "name") == list("aabbcc")
    assert (tasks[0]["input"], tasks[1]["result"]) == (EMPTY, {"log": ["a"]})
    assert tasks[0]["id"] == tasks[1]["id"]


def test_checkpoints_mode_matches_the_history(client, thread, stream):
    sent = data_of(stream("steps", EMPTY, "checkpoints"), "checkpoints")
    history = client.threads.get_history(thread)[::-1]
    assert [pick(c, "values", "next") for c in sent] == [pick(s, "values", "next") for s in history]
    ids = [checkpoint["config"]["configurable"]["checkpoint_id"] for checkpoint in sent]
    assert ids == [state["checkpoint"]["checkpoint_id"] for state in history]


def test_debug_mode_sends_checkpoints_and_tasks_with_checkpoint_references(client, thread, stream):
    events = data_of(stream("chat", says("hi"), "debug"), "debug")
    kinds = ["checkpoint", "checkpoint", "task", "task_result", "checkpoint"]
    assert column(events, "type") == kinds
    newest = client.threads.get_state(thread)["checkpoint"]["checkpoint_id"]
    assert events[-1]["payload"]["checkpoint"]["checkpoint_id"] == newest


def test_events_mode_sends_langchain_callback_events(stream):
    events = data_of(stream("chat", says("hi"), "events"), "events")
    assert (events[0]["event"], events[-1]["event"]) == ("on_chain_start", "on_chain_end")
    tokens = [e["data"]["chunk"]["content"] for e in events if e["event"] == "on_chat_model_stream"]
    assert tokens == ["echo: ", "hi"]


def test_subgraph_events_are_hidden_by_default(stream):
    parts = stream("nested", {"path": ""}, "updates")
    assert [(part.event, *part.data) for part in parts[1:]] == [
        ("updates", "first"),
        ("updates", "child"),
    ]


def test_subgraph_events_carry_their_namespace_in_the_event_name(stream):
    parts = stream("nested", {"path": ""}, "custom", stream_subgraphs=True)[1:]
    paths = [[segment.split(":")[0] for segment in name.split("|")] for name in names(parts)]
    assert paths == [["custom"], ["custom", "child"], ["custom", "child", "leaf"]]
    assert [part.data["at"] for part in parts] == ["first", "inner", "deep"]


def test_sdk_v2_parts_get_type_namespace_and_interrupts(client, thread):
    options = {"input": {"ask": True}, "stream_subgraphs": True, "version": "v2"}
    parts = [p for p in client.runs.stream(thread, "nested", **options) if p["type"] == "values"]
    assert {len(part["ns"]) for part in parts} == {0, 1, 2}
    assert (parts[-1]["ns"], column(parts[-1]["interrupts"], "value")) == ([], ["deep?"])


def test_a_failure_ends_the_stream_with_an_error_event(stream):
    *_, values, error = stream("failing", EMPTY)
    assert values.data == {"log": ["before"]}
    assert (error.event, *pick(error.data, "error", "message")) == ("error", "ValueError", "boom")


def test_stateless_run_streams(client):
    parts = collect(client.runs.stream(None, "steps", input=EMPTY))
    assert (parts[0].event, parts[-1].data) == ("metadata", {"log": ["a", "b", "c"]})


def test_state_and_status_are_settled_when_the_stream_closes(client, thread, stream):
    run_id = stream("steps", EMPTY)[0].data["run_id"]
    assert client.threads.get_state(thread)["values"] == {"log": ["a", "b", "c"]}
    assert client.runs.get(thread, run_id)["status"] == "success"
    assert client.threads.get(thread)["status"] == "idle"


def test_join_stream_follows_a_background_run_to_its_end(client, thread, gate):
    run = start_slow(client, thread, held_by(gate), stream_mode=["custom", "values"])
    parts = []
    for part in client.runs.join_stream(thread, run["run_id"]):
        parts.append(part)
        if len(ticks(parts)) == 5:
            gate.touch()
    parts = collect(parts)
    assert ticks(parts) == list(range(ticks(parts)[0], parts[-1].data["ticks"]))
    assert parts[-1].data["log"] == ["first:start", "first:end"]


def test_join_stream_on_a_run_made_by_wait_ends_with_its_final_values(client, thread, gate):
    with ThreadPoolExecutor(1) as pool, once_listening(client, gate.touch):
        waited = pool.submit(client.runs.wait, thread, "slow", input=held_by(gate))
        [run] = eventually(lambda: client.runs.list(thread))
        parts = collect(client.runs.join_stream(thread, run["run_id"]))
    assert data_of(parts, "values")[-1] == waited.result()


def test_join_stream_can_narrow_the_modes(client, thread, gate):
    run = start_slow(client, thread, held_by(gate), stream_mode=["custom", "values"])
    with once_listening(client, gate.touch):
        parts = collect(client.runs.join_stream(thread, run["run_id"], stream_mode="values"))
    assert set(names(parts)) - {"metadata"} == {"values"}


def test_join_stream_on_a_finished_run_closes_without_replay(client, thread, stream):
    run_id = stream("steps", EMPTY, stream_resumable=True)[0].data["run_id"]
    assert collect(client.runs.join_stream(thread, run_id)) == []


def test_last_event_id_minus_one_replays_a_finished_run_with_the_same_ids(client, thread, stream):
    live = stream("steps", EMPTY, stream_resumable=True)
    assert len({part.id for part in live} - {None}) == len(live) == 5
    replay = client.runs.join_stream(thread, live[0].data["run_id"], last_event_id="-1")
    assert collect(replay) == live


def test_reconnecting_mid_run_loses_and_repeats_nothing(client, thread):
    options = {"stream_mode": "custom", "stream_resumable": True, "on_disconnect": "continue"}
    live = client.runs.stream(thread, "slow", input={"ticks": 4, "delay": 0.8}, **options)
    head = take_until(live, lambda part: part.event == "custom")
    time.sleep(1.1)  # Misses one tick, and rejoins between two.
    tail = client.runs.join_stream(thread, head[0].data["run_id"], last_event_id=head[-1].id)
    assert ticks(head + collect(tail)) == [0, 1, 2, 3]


@pytest.mark.aegra
def test_every_stream_is_resumable_after_the_run_completes(client, thread, stream):
    live = stream("steps", EMPTY)
    replay = client.runs.join_stream(thread, live[0].data["run_id"], last_event_id=live[2].id)
    assert collect(replay) == live[3:]
