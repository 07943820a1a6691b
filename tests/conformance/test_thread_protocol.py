"""The thread-centric "v2" protocol: POST /commands and POST /stream/events."""

import asyncio
from contextlib import suppress

import httpx
import pytest

from tests.conformance.support import (
    EMPTY,
    column,
    contents,
    default_assistant,
    frames,
    log_of,
    new_id,
    pick,
    reaches,
    says,
    take_until,
)
from tests.support import PATIENCE


@pytest.fixture
def command(http, thread):
    def command(method: str, **params) -> dict:
        body = {"id": 7, "method": method, "params": params}
        return http.post(f"/threads/{thread}/commands", json=body).raise_for_status().json()

    return command


def root_phase(event: dict) -> str | None:
    if event["method"] == "lifecycle" and not event["params"]["namespace"]:
        return event["params"]["data"]["event"]
    return None


@pytest.fixture
def listen(http, thread):
    """Reads events on `channels` and lifecycle until the root graph reports `until`."""

    def listen(*channels: str, until: str = "completed", **filters) -> list[dict]:
        body = {"channels": ["lifecycle", *channels], **filters}
        with http.stream("POST", f"/threads/{thread}/stream/events", json=body) as response:
            got = take_until(frames(response), lambda frame: root_phase(frame["data"]) == until)
        for frame in got:
            assert pick(frame, "event", "id") == (
                frame["data"]["method"],
                str(frame["data"]["seq"]),
            )
        return column(got, "data")

    return listen


def payloads(events: list[dict], method: str) -> list:
    return [event["params"]["data"] for event in events if event["method"] == method]


def test_run_start_creates_an_ordinary_run(client, thread, command):
    reply = command("run.start", assistant_id="steps", input=EMPTY)
    assert pick(reply, "type", "id") == ("success", 7)
    reaches(client, {"thread_id": thread, "run_id": reply["result"]["run_id"]}, "success")
    assert log_of(client, thread) == ["a", "b", "c"]


def test_events_are_sequenced_and_framed_by_lifecycle(command, listen):
    command("run.start", assistant_id="steps", input=EMPTY)
    events = listen("values")
    assert column(events, "method") == ["lifecycle", *["values"] * 4, "lifecycle"]
    assert pick(events[0]["params"]["data"], "event", "graph_name") == ("running", "steps")
    assert payloads(events, "values")[-1] == {"log": ["a", "b", "c"]}
    assert column(events, "seq") == sorted(set(column(events, "seq")))
    assert len(set(column(events, "event_id"))) == len(events)


def test_a_late_subscriber_gets_a_replay_and_since_skips_what_it_has(command, listen):
    command("run.start", assistant_id="steps", input=EMPTY)
    events = listen("values")
    later = listen("values", since=events[2]["seq"])
    assert column(later, "event_id") == column(events[3:], "event_id")


def test_messages_arrive_as_content_blocks(command, listen):
    command("run.start", assistant_id="chat", input=says("hi"))
    messages = payloads(listen("messages"), "messages")
    blocks = [f"content-block-{edge}" for edge in ("start", "delta", "delta", "finish")]
    assert column(messages, "event") == ["message-start", *blocks, "message-finish"]
    assert [message["delta"]["text"] for message in messages[2:4]] == ["echo: ", "hi"]


def test_subgraphs_have_their_own_lifecycle_and_depth_limits_them(command, listen):
    command("run.start", assistant_id="nested", input={"path": ""})
    phases = [(len(e["params"]["namespace"]), e["params"]["data"]["event"]) for e in listen()]
    assert phases[1:-1] == [(1, "started"), (2, "started"), (2, "completed"), (1, "completed")]
    shallow = listen("values", namespaces=[[]], depth=1)
    assert {len(event["params"]["namespace"]) for event in shallow} == {0, 1}


def test_a_failure_is_a_failed_lifecycle_event(command, listen):
    command("run.start", assistant_id="failing", input=EMPTY)
    assert listen(until="failed")[-1]["params"]["data"]["error"]


def test_an_interrupt_requests_input_and_input_respond_resumes(client, thread, command, listen):
    command("run.start", assistant_id="approval", input=EMPTY)
    [request] = payloads(listen("input", until="interrupted"), "input.requested")
    assert request["payload"] == {"question": "ok?"}
    answer = {"interrupt_id": request["interrupt_id"], "namespace": [], "response": "yes"}
    assert command("input.respond", **answer)["type"] == "success"
    listen()
    assert log_of(client, thread) == ["draft", {"ok?": "yes"}, "send"]


def test_responding_to_an_unknown_interrupt_is_an_error(client, thread, command):
    client.runs.wait(thread, "approval", input=EMPTY)
    reply = command("input.respond", interrupt_id="0" * 32, namespace=[], response="yes")
    assert (reply["type"], reply.get("error")) == ("error", "no_such_interrupt")


def test_bad_commands_get_error_envelopes_and_bad_channels_400(http, thread, command):
    assert pick(command("run.levitate"), "type", "id", "error") == ("error", 7, "unknown_command")
    assert command("run.start")["error"] == "invalid_argument"
    for channels in ([], ["gossip"]):
        response = http.post(f"/threads/{thread}/stream/events", json={"channels": channels})
        assert response.status_code == 400


def test_a_stranger_cannot_start_a_run_by_command(alice, bob, hers):
    body = {"id": 1, "method": "run.start", "params": {"assistant_id": "steps", "input": EMPTY}}
    with suppress(httpx.HTTPStatusError):
        assert bob.http.post(f"/threads/{hers}/commands", json=body)["type"] == "error"
    assert alice.runs.list(hers) == []


@pytest.mark.anyio
@pytest.mark.parametrize("transport", ["sse", "websocket"])
async def test_sdk_stream_creates_the_thread_and_yields_text(async_client, transport):
    options = {"assistant_id": "chat", "transport": transport}
    async with asyncio.timeout(PATIENCE), async_client.threads.stream(**options) as stream:
        await stream.run.start(input=says("hi"))
        messages = [message async for message in stream.messages]
        assert [await message.text for message in messages] == ["echo: hi"]
        stored = contents(await stream.output)[1]  # Text, or a list of content blocks.
        assert (stored if isinstance(stored, str) else stored[0]["text"]) == "echo: hi"


@pytest.mark.anyio
async def test_sdk_stream_yields_tool_calls(async_client):
    async with asyncio.timeout(PATIENCE), async_client.threads.stream(assistant_id="agent") as stream:
        await stream.run.start(input=says("add 2 3"))
        [call] = [call async for call in stream.tool_calls]
        assert (call.name, call.input) == ("add", {"a": 2, "b": 3})
        assert (await call.output)["content"] == "5"


@pytest.mark.anyio
async def test_sdk_stream_answers_an_interrupt(async_client):
    options = {"thread_id": new_id(), "assistant_id": "approval"}
    async with asyncio.timeout(PATIENCE), async_client.threads.stream(**options) as stream:
        await stream.run.start(input=EMPTY)
        while not stream.interrupted:
            await asyncio.sleep(0.05)
        await stream.run.respond("yes")
        assert (await stream.output)["log"] == ["draft", {"ok?": "yes"}, "send"]


@pytest.mark.anyio
async def test_sdk_stream_yields_subgraphs_and_draws_the_graph(async_client):
    options = {"assistant_id": default_assistant("nested")}
    async with asyncio.timeout(PATIENCE), async_client.threads.stream(**options) as stream:
        assert "child" in column((await stream.agent.get_tree())["nodes"], "id")
        await stream.run.start(input={"path": ""})
        assert [child.graph_name async for child in stream.subgraphs] == ["child"]
        assert await stream.values == {"path": "/first/inner/deep"}
