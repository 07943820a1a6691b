"""A graph's own stream transformers decide what the thread protocol shows of a run."""

import json

import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langgraph_sdk import get_client

from graphdock.engine.transformers import has_transformers
from tests.conformance.support import column, frames, says, take_until
from tests.threads_protocol.served import serve_project
from tests.threads_protocol.test_streams import CHANNELS, payloads, run_ended

GRAPHS = {name: f"./transformed.py:{name}" for name in ("censored", "enclosing", "asking", "private")}


@pytest.fixture(scope="module")
def url(make_servers):
    with make_servers() as serve:
        yield serve_project(serve, graphs=GRAPHS).url


def events_of(http, thread, graph, given):
    command = {"id": 1, "method": "run.start", "params": {"assistant_id": graph, "input": given}}
    since = http.post(f"/threads/{thread}/commands", json=command).json()["meta"]["applied_through_seq"]
    body = {"channels": CHANNELS, "since": since}
    with http.stream("POST", f"/threads/{thread}/stream/events", json=body) as response:
        return column(take_until(frames(response), lambda frame: run_ended(frame["data"])), "data")


def spoken(events):
    return "".join(data["delta"]["text"] for data in payloads(events, "messages") if "delta" in data)


@pytest.mark.parametrize("graph", ["censored", "enclosing"])
def test_what_a_transformer_changes_or_drops_reaches_no_channel(http, thread, graph):
    events = events_of(http, thread, graph, says("hi there"))
    assert "the combination" not in json.dumps(events)
    assert spoken(events) == "HI THERE"
    assert payloads(events, "custom") == [{"name": "dropped", "payload": 2}]
    assert len(payloads(events, "values")[-1]["messages"]) == 2
    assert payloads(events, "lifecycle")[-1]["event"] == "completed"


def test_the_state_keeps_what_a_transformer_hid(http, client, thread):
    events_of(http, thread, "censored", says("hi"))
    assert client.threads.get(thread)["values"]["secret"] == "the combination"
    assert client.threads.get_state(thread)["values"]["secret"] == "the combination"


def test_other_streams_run_no_transformer_as_in_langgraph(client, thread):
    parts = client.runs.stream(thread, "censored", input=says("hi"), stream_mode="custom")
    assert [part.data for part in parts if part.event == "custom"] == ["the combination"]


def test_a_transformer_sees_typed_state_and_its_run_can_be_interrupted(http, client, thread):
    events = events_of(http, thread, "asking", {"secret": "none yet"})
    assert column(payloads(events, "input.requested"), "value") == ["Which?"]
    events = events_of(http, thread, "asking", "the combination")
    assert payloads(events, "values")[-1] == {"kind": "Typed"}
    assert payloads(events, "custom") == [{"name": "other", "payload": 0}]
    assert client.threads.get(thread)["values"] == client.threads.get_state(thread)["values"]


def test_a_transformer_that_raises_fails_the_run_and_its_reply(http, thread):
    events = events_of(http, thread, "censored", says("now halt"))
    assert spoken(events) == "NOW "
    assert payloads(events, "messages")[-1]["event"] == "error"
    assert payloads(events, "lifecycle")[-1]["error"] == "ValueError: not to be said"


def test_the_pii_middleware_redacts_a_tools_arguments(http, thread):
    events = events_of(http, thread, "private", says("write to them"))
    assert "someone@example.com" not in json.dumps(events)
    assert payloads(events, "tools")[0]["input"] == {"to": "[REDACTED_EMAIL]"}


@pytest.mark.anyio
async def test_the_sdk_reads_transformed_messages_and_a_transformers_channel(url, user):
    async with get_client(url=url, api_key=None, headers=user, timeout=30) as client:
        async with client.threads.stream(assistant_id="censored") as stream:
            await stream.run.start(input=says("hi there"))
            messages = [message async for message in stream.messages]
            assert [await message.text for message in messages] == ["HI THERE"]
        async with client.threads.stream(assistant_id="censored") as stream:
            await stream.run.start(input=says("hi there"))
            assert [item["payload"] async for item in stream.extensions["dropped"]] == [2]


def test_the_transformers_that_every_agent_has_change_nothing():
    model = GenericFakeChatModel(messages=iter([]))
    assert create_agent(model).stream_transformers
    assert not has_transformers(create_agent(model))
    assert not has_transformers(create_deep_agent(model))
