"""Guards on a running server: what they reject reaches no graph, and no client by any route."""

import json
import queue
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from tests.agui.kit import Chat, new_id

EVERY_MODE = ["values", "updates", "messages-tuple", "custom", "tasks", "checkpoints", "debug", "tools"]
TRACES = ("abaga", "compoop")
REJECTED = {"error": "GuardRejected", "message": "withheld"}
STORED = [
    "tokens",
    "subgraph",
    "reasoning",
    "arguments",
    "result",
    "relabelled",
    "state",
    "interrupt",
    "judged",
]
ONLY_STREAMED = ["discarded", "writer", "judged-pieces"]
ERRORS = ["error", "judged-error"]


@pytest.fixture(scope="module")
def server(module_serve):
    return module_serve(Path(__file__).parent / "project")


def run_body(text, **fields):
    messages = [{"role": "user", "content": text}]
    return {"assistant_id": "chat", "input": {"messages": messages}, "if_not_exists": "create", **fields}


def all_that_can_be_read(server, thread):
    base = f"/threads/{thread}"
    (run,) = server.http.get(f"{base}/runs").json()
    paths = ["", "/state?subgraphs=true", "/history", "/runs", f"/runs/{run['run_id']}/join"]
    replies = [server.http.get(base + path) for path in paths]
    replies.append(server.http.get(f"{base}/runs/{run['run_id']}/stream", headers={"last-event-id": "-1"}))
    replies.append(server.http.get(f"/agent/sessions/{thread}"))
    for task in replies[1].json()["tasks"]:
        if inside := task["checkpoint"] or (task["state"] or {}).get("checkpoint"):
            place = {"checkpoint_ns": inside["checkpoint_ns"]}
            replies.append(server.http.post(f"{base}/history", json={"checkpoint": place}))
    return "".join(reply.raise_for_status().text for reply in replies)


def assert_clean(text):
    assert not [trace for trace in TRACES if trace in text]


@pytest.mark.parametrize("modes", [EVERY_MODE, ["events", "custom"]], ids=["parts", "events"])
@pytest.mark.parametrize("route", STORED + ONLY_STREAMED + ERRORS)
def test_rejected_output_is_in_no_stream_and_no_record(server, route, modes):
    thread = new_id()
    body = run_body(route, stream_mode=modes, stream_subgraphs=True)

    streamed = server.http.post(f"/threads/{thread}/runs/stream", json=body).text

    assert "event: error" in streamed and "withheld" in streamed
    readable = all_that_can_be_read(server, thread)
    assert_clean(streamed + readable)
    assert f"after {route}" not in readable


@pytest.mark.parametrize("durability", ["async", "sync", "exit"])
@pytest.mark.parametrize("route", STORED)
def test_a_run_that_streams_nothing_is_guarded_too(server, route, durability):
    thread = new_id()

    waited = server.http.post(f"/threads/{thread}/runs/wait", json=run_body(route, durability=durability))

    assert waited.json()["__error__"] == REJECTED
    assert_clean(waited.text + all_that_can_be_read(server, thread))


@pytest.mark.parametrize("route", ["tokens", "dispatch", "judged"])
def test_a_chat_gets_the_reject_message_and_goes_on(server, route):
    chat = Chat(server.url)

    run = chat.say(route)

    assert (run.end["code"], run.end["message"]) == ("GuardRejected", "withheld")
    assert_clean(json.dumps(run.events))
    assert chat.say("hello").texts == ["all is well"]


@pytest.mark.parametrize("route", [*STORED, *ONLY_STREAMED, "discarded-judged", "hello"])
def test_what_comes_through_stream_transformers_is_guarded_too(server, route):
    thread = new_id()
    params = {"assistant_id": "transformed", "input": run_body(route)["input"]}

    started = server.http.post(
        f"/threads/{thread}/commands", json={"id": 1, "method": "run.start", "params": params}
    )

    output = server.client.runs.join(thread, started.json()["result"]["run_id"])
    assert output.get("__error__") == (None if route == "hello" else REJECTED)
    readable = all_that_can_be_read(server, thread)
    assert ("event: blocks" in readable) == (route == "hello")
    assert_clean(readable)


def test_a_withheld_error_keeps_its_name(server):
    error = server.http.post("/runs/wait", json=run_body("error")).json()["__error__"]

    assert error["error"] == "ValueError" and "withheld" in error["message"]


def test_a_webhook_carries_no_rejected_text(server):
    received = queue.Queue()

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            received.put(self.rfile.read(int(self.headers["content-length"])).decode())
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as receiver:
        threading.Thread(target=receiver.handle_request, daemon=True).start()
        body = run_body("tokens", webhook=f"http://127.0.0.1:{receiver.server_port}/")
        server.http.post(f"/threads/{new_id()}/runs", json=body).raise_for_status()
        delivery = received.get(timeout=30)

    assert json.loads(delivery)["status"] == "error"
    assert_clean(delivery)


@pytest.mark.parametrize("graph", ["form", "functional"])
def test_the_output_of_a_graph_without_messages_is_its_answer(server, graph):
    def wait(thread, rude):
        body = {"assistant_id": graph, "input": {"rude": rude}, "if_not_exists": "create"}
        return server.http.post(f"/threads/{thread}/runs/wait", json=body)

    thread = new_id()

    assert "fine" in wait(new_id(), False).text
    waited = wait(thread, True)
    assert waited.json()["__error__"] == REJECTED
    assert_clean(waited.text + all_that_can_be_read(server, thread))


def test_a_judge_without_a_verdict_lets_nothing_pass(server):
    waited = server.http.post("/runs/wait", json=run_body("undecided"))

    assert waited.json()["__error__"]["error"] == "Unavailable" and "riddle" not in waited.text


def test_a_clean_run_keeps_its_events_in_order_and_shows_nothing_of_the_judge(server):
    run = Chat(server.url).say("hello")

    assert run.ok and run.texts == ["all is well"] and run.steps == ["act", "afterwards"]
    assert [event["value"] for event in run.of("CUSTOM")] == ["working"]


def test_the_users_own_words_are_not_output(server):
    chat = Chat(server.url)

    assert chat.say("hello").ok and chat.say("what is a rutabaga, nincompoop?").ok and chat.say("thanks").ok


def test_a_pause_and_its_resume_pass(server):
    chat = Chat(server.url)
    (pending,) = chat.say("ask").interrupts

    assert chat.answer((pending, "a rutabaga")).texts == ["all is well"]


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/threads/{}/runs", run_body("a TURNIP")),
        ("/threads/{}/runs/stream", run_body([{"type": "text", "text": piece} for piece in ("tur", "nip")])),
        ("/threads/{}/runs/wait", {"assistant_id": "chat", "input": {"note": "turnip"}}),
        ("/threads/{}/runs", {"assistant_id": "chat", "command": {"resume": "turnip"}}),
        ("/threads/{}/runs", {"assistant_id": "chat", "command": {"update": [["note", "turnip"]]}}),
        (
            "/threads/{}/runs",
            {"assistant_id": "chat", "command": {"goto": {"node": "act", "input": "turnip"}}},
        ),
        ("/threads/{}/state", {"values": {"messages": "turnip"}}),
        ("/threads", {"supersteps": [{"updates": [{"values": {"note": "turnip"}, "as_node": "act"}]}]}),
        ("/agent/invoke", {"session_id": "s", "query": "turnip"}),
    ],
)
def test_rejected_input_is_a_429_by_every_route_and_nothing_is_stored(server, path, body):
    thread = server.client.threads.create(graph_id="chat")["thread_id"]

    response = server.http.post(path.format(thread), json=body)

    assert (response.status_code, response.json()["detail"]) == (429, "no vegetables")
    assert server.client.runs.list(thread) == server.client.threads.get_history(thread) == []


def test_one_rejected_run_stops_its_whole_batch(server):
    thread = server.client.threads.create()["thread_id"]
    batch = [run_body(text, thread_id=thread) for text in ("hello", "turnip")]

    assert server.http.post("/runs/batch", json=batch).status_code == 429
    assert server.client.runs.list(thread) == []


def test_a_rejected_message_that_the_client_keeps_neither_gets_in_nor_blocks_the_chat(server):
    chat = Chat(server.url).add("turnip")
    assert server.http.post("/agent/run", json=chat.body()).status_code == 429

    assert chat.say("hello").ok
    assert chat.transcript() == [("user", "hello"), ("assistant", "all is well")]


@pytest.mark.parametrize(("text", "told"), [("turnip", "no vegetables"), ("tokens", "withheld")])
def test_mcp_and_a2a_are_guarded_like_the_rest(server, text, told):
    def call(path, method, params):
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return server.http.post(
            path, json=body, headers={"accept": "application/json, text/event-stream"}
        ).text

    message = {
        "kind": "message",
        "messageId": new_id(),
        "role": "user",
        "parts": [{"kind": "text", "text": text}],
    }
    replies = [
        call("/mcp", "tools/call", {"name": "chat", "arguments": run_body(text)["input"]}),
        call("/a2a/chat", "message/send", {"message": message}),
        call("/a2a/chat", "message/stream", {"message": message | {"messageId": new_id()}}),
    ]

    assert [reply for reply in replies if told not in reply] == []
    assert_clean("".join(replies))
