"""An Idun project's database, secrets and sign-in."""

import subprocess
import sys

import yaml

from tests.agui.kit import PROJECT, Chat
from tests.auth.issuer import AUDIENCE, Issuer
from tests.support import clean_environment, query


def test_a_shared_postgresql_is_announced_untouched_and_private_to_each_user(serve, postgres_database):
    url = postgres_database.url
    query(url, "CREATE TABLE checkpoints (thread_id text, parent_checkpoint_id text)")
    query(url, "INSERT INTO checkpoints VALUES ('old', NULL)")
    config = yaml.safe_load((PROJECT / "config.yaml").read_text())
    config["agent"]["config"]["checkpointer"] = {"type": "postgres", "db_url": "${CHAT_DB}"}

    with Issuer() as issuer:
        config["sso"] = {"issuer": issuer.url, "client_id": AUDIENCE}
        files = {"config.yaml": yaml.safe_dump(config)}
        server = serve(PROJECT, files=files, env={"CHAT_DB": url})
        alice, bob = ({"authorization": f"Bearer {issuer.token(name)}"} for name in ("alice", "bob"))
        chat = Chat(server.url, headers=alice)

        assert "holds conversations of Idun" in server.log
        assert chat.say("private").ok
        assert [tuple(row) for row in query(url, "SELECT * FROM checkpoints")] == [("old", None)]

        for path in ("config", "capabilities", "sessions", "graph"):
            assert server.http.get(f"/agent/{path}").status_code == 401
        assert server.http.post("/agent/run", json=chat.body()).status_code == 401
        shown = {"name": "chat", "graph_definition": "./agent.py:graph", "checkpointer": {"type": "postgres"}}
        assert server.http.get("/agent/config", headers=bob).json()["config"]["config"] == shown

        assert [
            session["userId"] for session in server.http.get("/agent/sessions", headers=alice).json()
        ] == ["alice"]
        assert server.http.get("/agent/sessions", headers=bob).json() == []
        assert server.http.get(f"/agent/sessions/{chat.thread}", headers=bob).status_code == 404
        assert server.http.post("/agent/run", json=chat.add("mine").body(), headers=bob).status_code == 404
        assert "private" not in server.http.post("/agent/connect", json=chat.body(), headers=bob).text


EMBEDDED = """
from starlette.testclient import TestClient
from graphdock import create_app

app = create_app()
for _ in range(2):
    with TestClient(app) as client:
        client.post("/threads", json={})
        print("threads:", len(client.post("/threads/search", json={}).json()))
"""


def test_an_embedded_app_with_the_memory_checkpointer_keeps_nothing(tmp_path):
    agent = {
        "name": "chat",
        "graph_definition": f"{PROJECT}/agent.py:graph",
        "checkpointer": {"type": "memory"},
    }
    (tmp_path / "config.yaml").write_text(yaml.safe_dump({"agent": {"config": agent}}))
    environment = clean_environment() | {"TMPDIR": str(tmp_path)}
    printed = subprocess.check_output(
        [sys.executable, "-c", EMBEDDED], cwd=tmp_path, env=environment, text=True, timeout=90
    )
    assert printed.count("threads: 1\n") == 2
    assert [path.name for path in tmp_path.iterdir()] == ["config.yaml"]
