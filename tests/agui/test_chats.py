"""Chats under `aegra.json`: several graphs, stopping, editing, reopening and bad input."""

import json
import re
import shlex

import pytest

from tests.agui.kit import PROJECT, Chat, Run, new_id, read_events
from tests.support import ROOT, eventually

HELD = "/agents/held/run"


@pytest.fixture(scope="module")
def server(module_serve):
    return module_serve(PROJECT, config="several.json", env={"KEEPALIVE_INTERVAL_SECS": "0.1"})


@pytest.fixture
def chat(server):
    return Chat(server.url)


def read_until(events, kind):
    seen = []
    while not seen or seen[-1]["type"] != kind:
        seen.append(next(events))
    return seen


def test_every_graph_and_assistant_has_its_routes(server):
    config = {"configurable": {"greeting": "ahoy"}}
    assistant = server.client.assistants.create("held", config=config)["assistant_id"]
    pirate = Chat(server.url, path=f"/agents/{assistant}/run")

    assert Chat(server.url, path=HELD).say("hi").texts == ["hello"]
    assert pirate.say("hi").texts == ["ahoy"]
    assert [session["id"] for session in server.http.get(f"/agents/{assistant}/sessions").json()] == [
        pirate.thread
    ]
    assert server.http.get("/agents/form/capabilities").json()["input"]["mode"] == "structured"
    assert server.http.get("/agents/held/capabilities").json()["output"] == {"mode": "text", "schema": None}
    assert "__start__\n  +--> speak" in server.http.get("/agents/held/graph/ascii").json()["ascii"]
    assert server.http.post("/agents/nobody/run", json=pirate.body()).status_code == 404


def test_a_thread_reopens_with_its_messages_state_and_interrupt(server, chat):
    chat.say("bump")
    pending = chat.say("ask").interrupts

    for path in ("/agent/run", "/agent/connect"):
        fresh = Chat(server.url, chat.thread, path)
        assert fresh.run().interrupts == pending
        assert (fresh.messages, fresh.state) == (chat.messages, chat.state)
    assert server.http.get(f"/agent/sessions/{chat.thread}").json()["interrupts"] == pending
    assert chat.say("ignored").interrupts == pending
    assert len(server.client.runs.list(chat.thread)) == 2


def test_reopening_an_idle_thread_runs_nothing(server, chat):
    chat.say("one")
    fresh = Chat(server.url, chat.thread)

    assert fresh.run().steps == [] and fresh.messages == chat.messages


def test_connect_follows_a_run_in_progress_from_its_start(server):
    chat = Chat(server.url, path=HELD)
    chat.say("hi")
    watcher = Chat(server.url, chat.thread, "/agents/held/connect")

    with chat.add("talk").open() as first:
        events = read_events(first)
        read_until(events, "TEXT_MESSAGE_CONTENT")
        with watcher.open() as second:
            joined = read_events(second)
            seen = read_until(joined, "TEXT_MESSAGE_CONTENT")
            (server.folder / f"{chat.thread}.go").touch()
            run = Run([*seen, *joined], 0)

    assert run.ok and run.texts == ["first second"]
    assert [len(event["messages"]) for event in run.of("MESSAGES_SNAPSHOT")] == [2, 4]


def test_an_idle_stream_is_kept_alive_and_a_stopped_tool_call_gets_a_result(server):
    chat = Chat(server.url, path=HELD)

    with chat.add("tool").open() as response:
        lines = response.iter_lines()
        next(line for line in lines if '"stepName":"tools"' in line)
        next(line for line in lines if line.startswith(":"))

    assert chat.say("hi").texts == ["hello"]
    assert [message["role"] for message in chat.messages] == [
        "user",
        "assistant",
        "tool",
        "user",
        "assistant",
    ]
    assert chat.messages[2]["toolCallId"] == chat.messages[1]["toolCalls"][0]["id"]
    assert [run["status"] for run in server.client.runs.list(chat.thread)] == ["success", "interrupted"]


def test_a_run_that_is_cancelled_elsewhere_ends_as_cancelled(server):
    chat = Chat(server.url, path=HELD)

    with chat.add("talk").open() as response:
        events = read_events(response)
        seen = read_until(events, "TEXT_MESSAGE_CONTENT")
        server.client.runs.cancel(chat.thread, server.client.runs.list(chat.thread)[0]["run_id"])
        run = Run([*seen, *events], 0)

    assert run.end["outcome"] == {"type": "cancelled"}


def test_a_failure_after_an_interrupt_does_not_hold_the_thread(server):
    chat = Chat(server.url, path=HELD)
    (pending,) = chat.say("fragile").interrupts

    assert not chat.answer((pending, "yes")).ok
    assert chat.say("hi").texts == ["hello"]


def test_a_cancelled_interrupt_reaches_the_graph_as_such(chat):
    (pending,) = chat.say("ask").interrupts

    (text,) = chat.run(resume=[{"interruptId": pending["id"], "status": "cancelled"}]).texts

    assert json.loads(text.removeprefix("answer ")) == {
        "__agui_cancelled__": True,
        "interrupt_id": pending["id"],
    }


def test_a_cancelled_breakpoint_skips_its_node_and_frees_the_thread(chat):
    (pending,) = chat.say("gate").interrupts

    assert not chat.run(resume=[{"interruptId": pending["id"], "status": "cancelled"}]).interrupts
    assert chat.say("two").texts == ["heard gate | two"] and not chat.state.get("log")
    assert chat.answer((pending, True)).end["code"] == "UNKNOWN_INTERRUPT"


def test_an_old_client_answers_parallel_interrupts_one_by_one(chat):
    chat.version = {}
    assert "outcome" not in chat.say("both").end

    assert chat.run(forwardedProps={"command": {"resume": "red"}}).end["code"] == "AMBIGUOUS_RESUME"
    run = chat.run(forwardedProps={"command": {"resume": "red", "interruptEvent": "color"}})
    assert [event["value"] for event in run.of("CUSTOM")] == ["size"]
    chat.run(forwardedProps={"command": {"resume": "XL"}})
    assert sorted(chat.state["log"]) == ["color=red", "size=XL"]


def test_the_first_message_is_edited_and_then_answered_again(chat):
    for text in ("one", "two", "three", "four"):
        chat.say(text)
    chat.messages = [{**chat.messages[0], "content": "un"}]

    assert chat.run().texts == ["heard un"]
    chat.messages.pop()
    assert chat.run().texts == ["heard un"] and len(chat.messages) == 2


def test_a_thread_without_earlier_checkpoints_is_edited_too(server, chat):
    texts = {"a": "user", "b": "assistant", "c": "user", "d": "assistant"}
    stored = [{"id": name, "role": role, "content": name} for name, role in texts.items()]
    update = {"values": {"messages": stored}, "as_node": "chat"}
    server.client.threads.create(thread_id=chat.thread, graph_id="chat", supersteps=[{"updates": [update]}])
    chat.messages = [{**stored[0], "content": "new"}]

    assert chat.run().texts == ["heard new"] and len(chat.messages) == 2


def test_a_client_may_extend_a_list_that_has_a_reducer(chat):
    chat.say("bump")

    chat.state["log"].append("mine")
    chat.say("plain")
    assert chat.state["log"] == ["bump", "scale", "mine"]
    chat.state["log"] = ["bump"]
    chat.say("plain")
    assert chat.state["log"] == ["bump", "scale", "mine"]


def test_forwarded_props_are_input_below_state(chat):
    chat.say("bump", forwardedProps={"count": 1, "unknownKey": 2})
    assert chat.state["count"] == 20
    chat.say("bump", forwardedProps={"count": 1}, state={"count": 2})
    assert chat.state["count"] == 30


def test_media_parts_come_back_as_they_were_sent_and_are_no_edit(chat):
    document = {"type": "data", "value": "AAAA", "mimeType": "application/pdf"}
    parts = [
        {"type": "text", "text": "look"},
        {"type": "document", "source": document, "metadata": {"filename": "a.pdf"}},
        {"type": "audio", "source": {"type": "url", "value": "https://example.org/a.mp3"}},
    ]
    old = {"type": "binary", "mimeType": "image/png", "data": "BBBB"}
    sent = list(chat.add([*parts, old]).messages)
    chat.run()

    blocks = chat.state["seen"]["messages"][0]["content"]
    assert [block["type"] for block in blocks] == ["text", "file", "audio", "image_url"]
    assert chat.messages[0]["content"][:3] == parts
    chat.say("plain")
    chat.messages[0] = sent[0]
    assert chat.say("more").texts == ["heard look | plain | more"] and len(chat.messages) == 5


def test_odd_text_and_ids_survive(server):
    chat = Chat(server.url, "a/b c?é" + new_id())

    with chat.add("x\u2028y\x00z").open() as response:
        events = [
            json.loads(line[5:]) for line in response.read().decode().splitlines() if line[:5] == "data:"
        ]

    assert Run(events, 0).texts == ["heard x\u2028y\x00z"]


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"threadId": ""}, "threadId"),
        ({"threadId": "x" * 1000}, "thread_id"),
        ({"threadId": "a\x00"}, "U+0000"),
        ({"runId": "a\x00"}, "U+0000"),
        ({"state": [1]}, "state"),
        ({"forwardedProps": "x"}, "forwardedProps"),
        ({"messages": [{"id": "1", "role": "tool", "content": "x"}]}, "toolCallId"),
        ({"messages": [{"id": "1", "role": "user", "content": [{"type": "binary"}]}]}, "messages.0"),
        ({"resume": [{"interruptId": "1", "status": "maybe"}]}, "resume.0.status"),
    ],
)
def test_a_bad_request_is_a_422_that_names_the_field(server, chat, fields, named):
    response = server.http.post("/agent/run", json=chat.add("hi").body(**fields))

    assert response.status_code == 422 and named in response.json()["detail"]


def test_invoke_and_stream_take_one_message(server):
    def post(path, query, session=None):
        return server.http.post(path, json={"session_id": session or new_id(), "query": query})

    session = new_id()

    assert post("/agent/invoke", "one", session).json() == {"session_id": session, "response": "heard one"}
    assert Run(list(read_events(post("/agent/stream", "two", session))), 0).texts == ["heard one | two"]
    assert post("/agent/invoke", "ask", session).json()["interrupts"][0]["value"]["message"] == "Ship it?"
    assert post("/agent/invoke", "three", session).status_code == 409
    assert post("/agents/form/invoke", '{"item": "fig", "quantity": 2}').json()["response"] == '{"total":6}'
    failed = post("/agent/invoke", "boom")
    assert failed.status_code == 400 and "model fell over" in failed.json()["detail"]


def test_the_request_in_the_docs_is_answered(server):
    command = re.search(r"```sh\n(curl.*?)```", (ROOT / "docs/ag-ui.md").read_text(), re.S)[1]

    response = server.http.post("/agent/run", content=shlex.split(command)[-1])

    assert Run(list(read_events(response)), 0).texts == ["heard What is in order 1002?"]


def test_settings_keep_a_run_going_and_report_outcomes_to_any_client(serve):
    config = json.loads((PROJECT / "several.json").read_text())
    config["agui"] = {"on_disconnect": "continue", "interrupt_outcome": True}
    server = serve(PROJECT, files={"aegra.json": config})
    chat, old = Chat(server.url, path=HELD), Chat(server.url)
    old.version = {}

    with chat.add("talk").open() as response:
        read_until(read_events(response), "TEXT_MESSAGE_CONTENT")
    assert len(old.say("ask").interrupts) == 1
    (server.folder / f"{chat.thread}.go").touch()

    eventually(lambda: server.client.threads.get(chat.thread)["status"] != "busy")
    assert server.client.runs.list(chat.thread)[0]["status"] == "success"
