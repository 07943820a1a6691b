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

from tests.support import Postgres, require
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
THREADS = ("chat", "delta", "transcript", "nested")


def says(text):
    return {"messages": [{"role": "user", "content": text}]}


def fill(client):
    client.assistants.create("chat", assistant_id="kept", name="One", context={"tone": "dry"})
    client.assistants.update("kept", name="Two", metadata={"team": "blue"})
    for thread in (*THREADS, "queued"):
        client.threads.create(thread_id=thread, metadata={"about": thread, "tags": ["é", 1]})
    list(client.runs.stream("chat", "kept", input=says("héllo") | {"document": "long " * 2000}))
    for thread in THREADS:
        for text in ("one",) if thread == "nested" else ("one", "two"):
            client.runs.wait(thread, "kept" if thread == "chat" else thread, input=says(text))
    client.runs.create("queued", "chat", input=says("later"), after_seconds=10**9)
    client.store.put_item(["users", "someone"], "note", {"text": "a\0b", "n": [1.5, None]})
    client.crons.create_for_thread(
        "chat", "chat", schedule="0 9 * * *", timezone="Asia/Tokyo", input=says("tick"), enabled=False
    )


def read(client):
    streamed = client.runs.list("chat")[-1]["run_id"]
    return {
        "assistants": client.assistants.get_versions("kept"),
        "threads": client.threads.search(metadata={"tags": ["é"]}),
        "runs": {thread: client.runs.list(thread) for thread in (*THREADS, "queued")},
        "states": {thread: client.threads.get_state(thread, subgraphs=True) for thread in THREADS},
        "histories": {thread: client.threads.get_history(thread, limit=99) for thread in THREADS},
        "events": [list(part) for part in client.runs.join_stream("chat", streamed, last_event_id="-1")],
        "store": client.store.search_items(["users"]),
        "crons": client.crons.search(select=["cron_id", "schedule", "timezone", "payload", "enabled"]),
    }


def record(kind, target):
    with ExitStack() as stack:
        folder = shutil.copytree(
            PROJECT, Path(stack.enter_context(tempfile.TemporaryDirectory())) / "project"
        )
        url = stack.enter_context(Postgres()).url() if kind == "postgres" else None
        env = KINDS[kind] | ({"DATABASE_URL": url} if url else {})
        server = Server(folder, [GRAPHDOCK, "serve"], [], env, None, "/ready")
        stack.callback(server.close)
        server.start()
        fill(server.client)
        answers = json.dumps(read(server.client)).encode()
        server.stop()
        if url:
            dump = subprocess.check_output(
                [require("pg_dump"), "--inserts", "--no-owner", "--schema=graphdock", url]
            )
            # Without what only psql, or only some versions of PostgreSQL, would understand.
            data = b"\n".join(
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
