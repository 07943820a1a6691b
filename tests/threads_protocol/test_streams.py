"""Thread streams, the v2 protocol and the fields of other clients, beyond the conformance suite."""

import json

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.conformance.support import EMPTY, column, data_of, frames, new_id, says, take_until
from tests.support import eventually
from tests.threads_protocol.served import new_user, run_example, serve_project

CHANNELS = ["values", "updates", "messages", "tools", "lifecycle", "input", "checkpoints", "tasks", "custom"]


def run_done(part):
    return part.event == "metadata" and part.data.get("status") == "run_done"


def run_ended(event):
    params = event.get("params", {})
    return (
        event.get("method") == "lifecycle"
        and not params["namespace"]
        and params["data"]["event"] != "running"
    )


def payloads(events, method):
    return [event["params"]["data"] for event in events if event["method"] == method]


@pytest.fixture
def command(http, thread):
    def command(method, **params):
        return http.post(
            f"/threads/{thread}/commands", json={"id": 1, "method": method, "params": params}
        ).json()

    return command


@pytest.fixture
def listen(http, thread):
    """The events up to the end of a run: of the one that `after`, a command's reply, started."""

    def listen(*channels, after=None, **filters):
        since = {"since": after["meta"]["applied_through_seq"]} if after else {}
        body = {"channels": ["lifecycle", *channels], **since, **filters}
        with http.stream("POST", f"/threads/{thread}/stream/events", json=body) as response:
            return column(take_until(frames(response), lambda frame: run_ended(frame["data"])), "data")

    return listen


def test_a_thread_stream_joins_the_executing_run_from_its_start_and_skips_earlier_ones(
    client, thread, tmp_path
):
    gate = tmp_path / "gate"
    client.runs.wait(thread, "chat", input=says("earlier"))
    run = client.runs.create(thread, "held", input=says(str(gate)), stream_mode="messages-tuple")
    eventually(gate.with_suffix(".waiting").exists)

    def done(part):
        gate.touch()
        return run_done(part)

    parts = take_until(client.threads.join_stream(thread), done)
    assert column(data_of(parts, "metadata"), "run_id") == [run["run_id"]] * 2
    assert "".join(message["content"] for message, _ in data_of(parts, "messages")) == "before after"


def test_a_thread_stream_says_which_interrupts_a_run_answers(client, thread):
    [interrupt] = client.runs.wait(thread, "approval", input=EMPTY)["__interrupt__"]
    first = take_until(client.threads.join_stream(thread, last_event_id="-1"), run_done)
    client.runs.wait(thread, "approval", command={"resume": {interrupt["id"]: 1}})
    second = take_until(
        client.threads.join_stream(thread, last_event_id=first[-1].id, stream_mode="lifecycle"), run_done
    )
    assert [part.event for part in second] == ["metadata", "interrupts", "metadata"]
    assert second[1].data["answered"] == [interrupt["id"]]


def test_a_thread_stream_reports_a_gap_when_the_last_seen_event_is_gone(client, thread):
    parts = list(client.runs.stream(thread, "steps", input=EMPTY))
    client.runs.delete(thread, parts[0].data["run_id"])
    assert take_until(client.threads.join_stream(thread, last_event_id=parts[1].id), bool)[0].event == "gap"


def test_a_stranger_gets_nothing_of_a_thread(url, http, thread, command, listen):
    run_id = command("run.start", assistant_id="approval", input=EMPTY)["result"]["run_id"]
    listen()
    with httpx.Client(base_url=url, headers=new_user(), timeout=30) as stranger:
        for path in (f"/threads/{thread}/stream", f"/runs/{run_id}/stream"):
            assert stranger.get(path).status_code == 404
        for method in ("state.get", "state.listCheckpoints", "agent.getTree"):
            reply = stranger.post(f"/threads/{thread}/commands", json={"id": 1, "method": method}).json()
            assert reply["type"] == "error" and "not found" in reply["message"]
        with stranger.stream(
            "POST", f"/threads/{thread}/stream/events", json={"channels": CHANNELS}
        ) as response:
            lines = response.iter_lines()
            assert [next(lines) for _ in range(6)] == [": heartbeat", ""] * 3
    with pytest.raises(InvalidStatus):
        connect(f"{url.replace('http', 'ws')}/threads/{thread}/stream/events")


def test_every_channel_and_since_agree_on_the_numbers(command, listen):
    command("run.start", assistant_id="agent", input=says("add 2 3"))
    events = listen(*CHANNELS)
    assert {event["method"] for event in events} == {*CHANNELS} - {"input", "custom"}
    assert column(events, "seq") == sorted(set(column(events, "seq")))
    for channel in ("values", "messages"):
        assert listen(channel) == [event for event in events if event["method"] in (channel, "lifecycle")]
    for cut in range(0, len(events) - 1, 5):
        assert listen(*CHANNELS, since=events[cut]["seq"]) == events[cut + 1 :]


def test_a_checkpoint_comes_just_before_its_values_and_can_be_forked(client, thread, command, listen):
    command("run.start", assistant_id="steps", input=EMPTY)
    events = listen("values", "checkpoints")[2:-1]
    assert column(events, "method") == ["checkpoints", "values"] * 4
    pairs = list(zip(payloads(events, "checkpoints"), payloads(events, "values"), strict=True))
    for checkpoint, values in pairs:
        assert client.threads.get_state(thread, checkpoint_id=checkpoint["id"])["values"] == values
    listed = command("state.listCheckpoints", limit=2, before=pairs[-1][0]["id"])["result"]["checkpoints"]
    assert column(listed, "id") == [pairs[2][0]["id"], pairs[1][0]["id"]]
    fork = command("state.fork", checkpoint_id=pairs[1][0]["id"], input={"log": ["x"]})
    assert payloads(listen("values", after=fork), "values")[-1] == {"log": list("axabc")}
    assert command("state.fork", checkpoint_id=new_id())["error"] == "no_such_checkpoint"


def test_custom_events_are_filtered_by_name(command, listen):
    command("run.start", assistant_id="signals", input=says("go"))
    named = [{"name": "progress", "payload": 1}, {"name": "status", "payload": {"done": True}}]
    assert payloads(listen("custom"), "custom") == [{"payload": "plain"}, *named]
    assert payloads(listen("custom:status"), "custom") == named[1:]


def test_several_interrupts_are_answered_at_once_with_an_update(command, listen):
    command("run.start", assistant_id="parallel", input=EMPTY)
    asked = payloads(listen("input"), "input.requested")
    responses = [{"interrupt_id": each["interrupt_id"], "namespace": [], "response": None} for each in asked]
    events = listen(
        "input", "values", after=command("input.respond", responses=responses, update={"log": ["x"]})
    )
    assert payloads(events, "input.answered") == [{"interrupt_ids": column(asked, "interrupt_id")}]
    assert payloads(events, "values")[-1] == {"log": ["x", {"left": None}, {"right": None}]}


def test_a_paused_subgraph_shows_in_the_tree_and_run_start_resumes_it(command, listen):
    command("run.start", assistant_id="nested", input={"path": "", "ask": True})
    phases = [(len(event["params"]["namespace"]), event["params"]["data"]["event"]) for event in listen()]
    assert phases[3:] == [(2, "interrupted"), (1, "interrupted"), (0, "interrupted")]
    [child] = command("agent.getTree")["result"]["tree"]["children"]
    assert (child["graph_name"], child["status"], child["children"][0]["graph_name"]) == (
        "child",
        "interrupted",
        "leaf",
    )
    state = command("state.get", namespace=child["namespace"], keys=["path"])["result"]
    assert state["values"] == {"path": "/first/inner"}
    events = listen("values", after=command("run.start", assistant_id="nested", input="!"))
    assert payloads(events, "values")[-1]["path"] == "/first/inner/deep!"


def test_a_cancel_finishes_the_open_message(client, thread, command, listen, tmp_path):
    gate = tmp_path / "gate"
    run_id = command("run.start", assistant_id="held", input=says(str(gate)))["result"]["run_id"]
    eventually(gate.with_suffix(".waiting").exists)
    client.runs.cancel(thread, run_id)
    *_, block, message, run = [event["params"]["data"] for event in listen("messages")]
    assert (block["content"]["text"], message["event"], run["event"]) == (
        "before ",
        "message-finish",
        "interrupted",
    )


def test_a_socket_may_subscribe_before_its_thread_exists(url, user):
    with connect(
        f"{url.replace('http', 'ws')}/threads/{new_id()}/stream/events", additional_headers=user
    ) as socket:

        def ask(method, **params):
            socket.send(json.dumps({"id": 1, "method": method, "params": params}))
            return json.loads(socket.recv(30))

        socket.send("{")
        assert json.loads(socket.recv(30))["error"] == "invalid_argument"
        assert ask("subscription.subscribe", channels=["gossip"])["error"] == "invalid_argument"
        dropped = ask("subscription.subscribe", channels=["tasks"])["result"]
        assert ask("subscription.unsubscribe", **dropped)["type"] == "success"
        assert ask("subscription.unsubscribe", **dropped)["error"] == "no_such_subscription"
        for channels in (["lifecycle"], ["lifecycle", "values"]):
            ask("subscription.subscribe", channels=channels)
        socket.send(
            json.dumps({"id": 2, "method": "run.start", "params": {"assistant_id": "steps", "input": EMPTY}})
        )
        got = take_until((json.loads(text) for text in socket), run_ended)
    assert [event["method"] for event in got if "method" in event] == [
        "lifecycle",
        *["values"] * 4,
        "lifecycle",
    ]


def test_a_namespace_filter_leaves_out_a_subagent_but_not_its_lifecycle(client):
    def names(**options):
        parts = client.runs.stream(
            None, "supervisor", input=says("add 2 3"), stream_mode=["updates", "lifecycle"], **options
        )
        return [part.event.partition(":")[0] for part in parts][1:-1]

    root = ["updates", "lifecycle|tools", "updates", "lifecycle|tools", "updates"]
    assert names() == names(stream_subgraphs=True, params={"namespace": ""}) == root
    assert "updates|tools" in names(stream_subgraphs=True)


def test_the_fields_and_routes_of_aegras_api_are_honoured(client, http):
    thread = new_id()
    body = {
        "threadId": thread,
        "ifExists": "do_nothing",
        "ttl": {"default_ttl": 5},
        "initial_state": {"log": ["x"]},
    }
    assert http.post("/threads", json=body | {"metadata": {"graph_id": "steps"}}).json()["values"] == {
        "log": ["x"]
    }
    assert client.threads.get(thread, include=["ttl"])["ttl"]["ttl_minutes"] == 5
    run = {"assistant_id": "steps", "input": EMPTY, "stream": False, "interrupt_before": "b"}
    assert http.post(f"/threads/{thread}/runs/wait", json=run).json() == {"log": ["x", "a"]}
    run_id = client.runs.create(thread, "steps", after_seconds=600)["run_id"]
    patched = http.patch(f"/threads/{thread}/runs/{run_id}", json={"run_id": run_id, "status": "interrupted"})
    assert patched.json()["status"] == "interrupted"

    thread = client.threads.create()["thread_id"]
    client.runs.wait(thread, "nested", input={"path": "", "ask": True})
    [task] = http.post(f"/threads/{thread}/history", json={"limit": 1, "subgraphs": True}).json()[0]["tasks"]
    inside = {"limit": 1, "checkpoint_ns": task["state"]["checkpoint"]["checkpoint_ns"]}
    assert http.post(f"/threads/{thread}/history", json=inside).json()[0]["values"] == task["state"]["values"]

    made = client.assistants.create("steps", description="Sells 100% Wool")
    search = {"description": "0% wool", "limit": 20, "offset": 0}
    assert column(http.post("/assistants/search", json=search).json(), "assistant_id") == [
        made["assistant_id"]
    ]
    assert http.post("/assistants/count", json=search).json() == 1


def test_the_example_in_the_manual_runs(serve):
    assert run_example("streaming.md", serve_project(serve, auth=False).url) == "echo: Hello there"
