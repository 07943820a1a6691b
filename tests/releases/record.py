"""Records what this release stores, for later releases to open: `python -m tests.releases.record`.

Run it once for each release that changes the schema or an encoding. Never record over a released version.
"""

import gzip
import json
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph

from tests.agui.kit import Chat
from tests.support import Postgres, eventually, require, run_graphdock
from tests.support.server import GRAPHDOCK, Server

HERE = Path(__file__).parent
PROJECT = HERE / "project"
SQLITE_FILE = ".graphdock/graphdock.db"
# Events are kept for a century, so that the recorded ones can still be replayed.
KEEP = {"EVENT_RETENTION_SECONDS": "3153600000"}
KINDS = {
    "sqlite": KEEP,
    "encrypted": KEEP | {"LANGGRAPH_AES_KEY": "not a secret: 24 bytes!!"},
    "postgres": KEEP,
}
RECORDING = {"RECORDING": "1", "WORKER_DRAIN_TIMEOUT": "0.1"}
CENTURY_MINUTES = 52_560_000
THREADS = ("chat", "delta", "transcript", "nested", "kinds", "sends", "failing")
"""Each is named for its graph."""
AT_REST = (*THREADS, "protocol", "agui", "a2a", "imported")
KEYED = {"configurable": {"api_key": "terces"}}


def says(text):
    return {"messages": [{"role": "user", "content": text}]}


def a2a(server, method, **params):
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return server.http.post("/a2a/chat", json=request).json()["result"]


def import_a_thread(folder, env):
    with SqliteSaver.from_conn_string(str(folder / "saver.db")) as saver:
        graph = StateGraph(MessagesState).add_node("only", lambda _: None).add_edge(START, "only")
        graph.compile(saver).invoke(says("from before"), {"configurable": {"thread_id": "imported"}})
    done = run_graphdock("import", "saver.db", "--graph=chat", "--owner=someone", cwd=folder, env=env)
    assert done.returncode == 0, done.stdout


def fill_threads(server):
    client = server.client
    client.assistants.create("chat", assistant_id="kept", name="One", context={"tone": "dry"})
    client.assistants.update("kept", name="Two", metadata={"team": "blue"})
    for thread in THREADS:
        metadata = {"about": thread, "tags": ["é", 1]}
        client.threads.create(thread_id=thread, metadata=metadata, ttl=CENTURY_MINUTES)
    list(client.runs.stream("chat", "kept", input=says("héllo") | {"document": "long " * 2000}))
    for text in ("one", "two"):
        client.runs.wait("chat", "kept", input=says(text))
        for thread in ("delta", "transcript"):
            client.runs.wait(thread, thread, input=says(text))
    for thread in ("nested", "kinds", "failing"):
        client.runs.wait(thread, thread, input=says("one"), raise_error=False)
    client.threads.update_state("kinds", {"words": ["edited"]})
    client.runs.wait("sends", "sends", input={"answers": []})
    client.runs.wait("sends", "sends", command={"resume": "first"})
    client.runs.cancel("failing", client.runs.create("failing", "chat", after_seconds=10**9)["run_id"])


def fill_protocols(server):
    command = {"id": 1, "method": "run.start", "params": {"assistant_id": "chat", "input": says("v2")}}
    started = server.http.post("/threads/protocol/commands", json=command).json()["result"]
    server.client.runs.join("protocol", started["run_id"])
    assert Chat(server.url, "agui", "/agents/chat/run").say("to AG-UI").ok
    message = {"messageId": "m", "contextId": "a2a", "role": "ROLE_USER", "parts": [{"text": "to A2A"}]}
    a2a(server, "SendMessage", message=message)


def fill_store(client):
    client.store.put_item(["notes"], "plain", {"text": "a\0b", "n": [1.5, None], "stars": 4})
    client.store.put_item(["notes"], "timed", {"text": "ccc" * 400}, ttl=CENTURY_MINUTES)
    client.store.put_item(["notes"], "titled", {"title": "bbb"}, index=["title"])
    client.store.put_item(["notes", "below"], "unindexed", {"text": "ccc"}, index=False)


def fill_what_is_owed(client):
    """Work that the next release must finish."""
    for thread in ("queued", "handed", "ticking", "hooked"):
        client.threads.create(thread_id=thread)
    client.runs.create("queued", "keyed", input=says("later"), config=KEYED, after_seconds=10**9)
    client.runs.create("handed", "keyed", input=says("now"), config=KEYED, durability="sync")
    eventually(lambda: client.threads.get_state("handed")["next"] == ["use_secrets"])
    client.crons.create_for_thread(
        "ticking", "keyed", schedule="0 9 29 2 *", timezone="Asia/Tokyo", input=says("tick"), config=KEYED
    )
    client.runs.wait("hooked", "chat", input=says("tell"), webhook="/hook")
    client.threads.delete("hooked")


def read(server):
    """All that opening the database leaves as it is."""
    client, search = server.client, server.client.store.search_items
    runs = {thread: client.runs.list(thread) for thread in AT_REST}
    return {
        "assistants": client.assistants.get_versions("kept"),
        "threads": [client.threads.get(thread, include=["ttl"]) for thread in AT_REST],
        "by metadata": client.threads.search(metadata={"tags": ["é"]}, select=["thread_id"]),
        "by values": client.threads.search(values={"nothing": None}, select=["thread_id"]),
        "runs": runs,
        "outputs": [
            server.http.get(f"/threads/{thread}/runs/{run['run_id']}/join").json()
            for thread in AT_REST
            for run in runs[thread]
        ],
        "states": {thread: client.threads.get_state(thread, subgraphs=True) for thread in AT_REST},
        "histories": {thread: client.threads.get_history(thread, limit=99) for thread in AT_REST},
        "events": [
            [
                list(part)
                for part in client.runs.join_stream(thread, runs[thread][-1]["run_id"], last_event_id="-1")
            ]
            for thread in ("chat", "protocol")
        ],
        "session": server.http.get("/agents/chat/sessions/agui").raise_for_status().json(),
        "tasks": a2a(server, "ListTasks", includeArtifacts=True),
        "store": search(["notes"]),
        "by filter": search(["notes"], filter={"stars": {"$gt": 3}}),
        "by meaning": [item["key"] for item in search(["notes"], query="bbb")["items"]],
        "crons": client.crons.search(select=["cron_id", "schedule", "timezone", "payload", "enabled"]),
    }


def record(kind, target):
    with ExitStack() as stack:
        folder = shutil.copytree(
            PROJECT, Path(stack.enter_context(tempfile.TemporaryDirectory())) / "project"
        )
        url = stack.enter_context(Postgres()).url() if kind == "postgres" else None
        env = KINDS[kind] | ({"DATABASE_URL": url} if url else {})
        import_a_thread(folder, env)
        server = Server(
            folder, [GRAPHDOCK, "serve"], ["--host", "127.0.0.1"], env | RECORDING, None, "/ready"
        )
        stack.callback(server.close)
        server.start()
        fill_threads(server)
        fill_protocols(server)
        fill_store(server.client)
        fill_what_is_owed(server.client)
        answers = json.dumps(read(server)).encode()
        server.stop()
        if url:
            dump = subprocess.check_output(
                [require("pg_dump"), "--inserts", "--no-owner", "--schema=graphdock", url]
            )
            # Without what only psql, or only some versions of PostgreSQL, would understand.
            data = b"CREATE EXTENSION vector;\n" + b"\n".join(
                line for line in dump.splitlines() if not line.startswith((b"\\", b"SET ", b"--"))
            )
        else:
            data = (folder / SQLITE_FILE).read_bytes()
    target.mkdir(exist_ok=True)
    (target / f"{kind}.database.gz").write_bytes(gzip.compress(data, mtime=0))
    (target / f"{kind}.answers.gz").write_bytes(gzip.compress(answers, mtime=0))


if __name__ == "__main__":
    for kind in KINDS:
        record(kind, HERE / version("graphdock"))
