"""What leaves a run, and what is stored of it."""

import json
import random
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.auth.kit import HELLO, PLAIN, bearer, start, stored_values
from tests.support import Database, eventually

MODES = ["values", "updates", "messages", "messages-tuple", "tasks", "checkpoints", "debug", "events"]
SETTINGS = {
    "model": "small",
    "access_token": "SECRET-token",
    "apiKeys": {"openai": "SECRET-key"},
    "jwt": "SECRET-j",
}
ALICE = bearer("alice") | {"x-team-pass": "SECRET-header"}
KEY = "k" * 32


@pytest.fixture(scope="module")
def langsmith():
    """Stands in for LangSmith: its URL, and the bodies that it has got."""
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            bodies.append(self.rfile.read(int(self.headers.get("content-length", 0))))
            self.send_response(200)
            self.send_header("content-length", "2")
            self.end_headers()
            self.wfile.write(b"{}")

        do_GET = do_POST = do_PATCH = answer

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", bodies
        server.shutdown()


@pytest.fixture(scope="module")
def server(module_serve, module_database, langsmith):
    config = {
        "auth": PLAIN,
        "http": {"configurable_headers": {"includes": ["*"], "excludes": ["authorization"]}},
    }
    env = {
        "LOG_LEVEL": "DEBUG",
        "LANGSMITH_TRACING": "true",
        "LANGSMITH_ENDPOINT": langsmith[0],
        "LANGSMITH_API_KEY": "none",
        "LANGSMITH_DISABLE_RUN_COMPRESSION": "true",
    }
    return start(module_serve, config, database=module_database, env=env)


@pytest.mark.parametrize(
    "given", [{"context": SETTINGS}, {"config": {"configurable": SETTINGS}}], ids=["context", "config"]
)
def test_secrets_reach_the_graph_and_no_reply_row_trace_or_log(server, module_database, langsmith, given):
    client = server.client_with(ALICE)
    thread_id = client.threads.create()["thread_id"]
    options = {"stream_mode": MODES, "stream_subgraphs": True, **given}
    replies = list(client.runs.stream(thread_id, "nested", input=HELLO, **options))
    replies += [client.threads.get_state(thread_id, subgraphs=True)]
    replies += [client.runs.create(thread_id, "nested", command={"resume": "yes"}, **options)]
    seen = client.runs.join(thread_id, replies[-1]["run_id"])["seen"]
    replies += [client.threads.update_state(thread_id, {"log": ["edited"]}), client.runs.list(thread_id)]
    replies += [client.threads.get(thread_id), client.threads.get_history(thread_id)]

    expected = json.loads(json.dumps(SETTINGS).replace("SECRET", "secret"))
    assert (seen["context"], seen["vault"]) == (expected, "secret-field")
    assert seen["configurable"].items() >= (expected | {"x-team-pass": "secret-header"}).items()
    eventually(lambda: any(replies[-5]["run_id"].encode() in body for body in langsmith[1]))
    places = {
        "replies": json.dumps(replies).encode(),
        "rows": b"\n".join(stored_values(server, module_database)),
        "traces": b"\n".join(langsmith[1]),
    }
    assert [name for name, text in places.items() if b"small" not in text or b"SECRET" in text] == []
    assert "SECRET" not in server.log


def test_a_context_that_its_schema_refuses_is_not_quoted(server):
    context = {"api_key": "SECRET"}
    result = server.client_with(ALICE).runs.wait(
        None, "typed", input=HELLO, context=context, raise_error=False
    )
    assert "model" in result["__error__"]["message"]
    assert "SECRET" not in json.dumps(result) + server.log


def test_the_servers_keys_win_over_a_config_a_context_and_a_header(server):
    claims = {"user_id": "bob", "thread_id": "his", "run_id": "his"}
    client = server.client_with(ALICE | claims | {"checkpoint_id": "his", "__pregel_checkpointer": "none"})
    for given in ({"context": claims}, {"config": {"configurable": claims}}):
        thread_id = client.threads.create()["thread_id"]
        seen = client.runs.wait(thread_id, "mirror", input=HELLO, **given)["seen"]
        for settings in (seen["configurable"], seen["context"]):
            assert (settings["user_id"], settings.get("thread_id", thread_id)) == ("alice", thread_id)
            assert "his" not in settings.values()


def test_with_a_key_content_is_stored_encrypted_and_only_that_key_starts_the_server(serve, database):
    server = start(serve, database=database, env={"LANGGRAPH_AES_KEY": KEY})
    client = server.client
    assistant_id = client.assistants.create("approval", context={"note": "A private setting"})["assistant_id"]
    thread_id = client.threads.create(metadata={"topic": "searchable"})["thread_id"]
    list(client.runs.stream(thread_id, assistant_id, input=HELLO | {"seen": "private"}, stream_mode=MODES))
    client.runs.wait(thread_id, assistant_id, command={"resume": "A private yes"})
    client.crons.create_for_thread(thread_id, "chat", schedule="0 0 1 1 *", input=HELLO)
    state = client.threads.get_state(thread_id)["values"]
    assert (len(state["messages"]), state["log"]) == (2, ["A private yes"])
    assert len(client.threads.search(values={"seen": "private"}, metadata={"topic": "searchable"})) == 1
    stored = b"\n".join(stored_values(server, database))
    assert (b"searchable" in stored, b"private" in stored) == (True, False)

    server.stop()
    for key, message in (("j" * 32, "is not the key"), ("", "LANGGRAPH_AES_KEY is not set")):
        server.env["LANGGRAPH_AES_KEY"] = key
        server.start(wait=False)
        assert (server.wait(), message in server.log) == (1, True)
    server.env["LANGGRAPH_AES_KEY"] = KEY
    server.start()
    assert client.threads.get_state(thread_id)["values"] == state


def test_an_encrypted_message_is_still_stored_once(serve):
    server = start(serve, env={"LANGGRAPH_AES_KEY": KEY})
    incompressible = 200_000
    thread_id = server.client.threads.create()["thread_id"]
    server.client.runs.wait(
        thread_id, "chat", input={"messages": [random.Random(0).randbytes(incompressible).hex()]}
    )
    before = sum(map(len, stored_values(server, Database())))
    for _ in range(5):
        server.client.runs.wait(thread_id, "chat", input=HELLO)
    assert sum(map(len, stored_values(server, Database()))) - before < incompressible


def test_a_key_is_refused_for_a_database_that_was_made_without_one(serve):
    server = start(serve)
    server.stop()
    server.env["LANGGRAPH_AES_KEY"] = KEY
    server.start(wait=False)
    assert (server.wait(), "made without encryption" in server.log) == (1, True)
