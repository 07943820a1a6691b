"""Instances on one database, and what their nodes did as seen from outside them."""

import json
import sqlite3
import uuid
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tests.support import Server, eventually, query

PROJECT = Path(__file__).with_name("project")
STEPS = ["one", "two", "three", "four"]
ONCE = dict.fromkeys(STEPS, 1)
# Not shorter: a busy test machine can starve a healthy instance for a second or two.
SHORT_LEASE_S = 4
SHORT_LEASE = {"HEARTBEAT_INTERVAL_SECONDS": 0.5, "LEASE_DURATION_SECONDS": SHORT_LEASE_S}


class Execution(NamedTuple):
    tag: str
    step: str
    what: str
    pid: int
    at: float


@dataclass
class Run:
    """An acknowledged run. Its tag marks its entries in the state and in the ledger."""

    cluster: "Cluster"
    tag: str
    thread_id: str
    run_id: str

    @property
    def path(self) -> str:
        return f"/threads/{self.thread_id}/runs/{self.run_id}"

    @property
    def whole_log(self) -> list[str]:
        return [f"{self.tag}:{entry}" for entry in ("input", *STEPS)]

    def seen(self, what: str, step: str | None = None) -> list[Execution]:
        mine = [e for e in self.cluster.executions() if (e.tag, e.what) == (self.tag, what)]
        return [execution for execution in mine if step in (None, execution.step)]

    def wait_for(self, what: str, step: str, times: int = 1) -> Execution:
        return eventually(lambda: self.seen(what, step)[times - 1 :])[0]

    @property
    def starts(self) -> dict[str, int]:
        """How often each node was executed."""
        started = [execution.step for execution in self.seen("started")]
        return {step: started.count(step) for step in started}

    def release(self) -> None:
        self.cluster.release(self.tag)

    def status(self, server: Server) -> str:
        return server.client.runs.get(self.thread_id, self.run_id)["status"]

    def outcome(self, server: Server) -> str:
        """Waits for the final status."""
        eventually(lambda: self.status(server) not in ("pending", "running"))
        return self.status(server)

    def state(self, server: Server) -> dict:
        return server.client.threads.get_state(self.thread_id)

    def log(self, server: Server) -> list:
        return self.state(server)["values"].get("log", [])

    def wait_until_stored(self, server: Server, step: str) -> None:
        """Until `step` is executing and the checkpoint before it is in the database."""
        self.wait_for("started", step)
        eventually(lambda: self.state(server)["next"] == [step])

    def assert_finished(self, server: Server, starts: dict = ONCE) -> None:
        """It succeeded, the input and each step are in the state once, and its thread is free."""
        assert self.outcome(server) == "success"
        assert self.log(server) == self.whole_log
        assert self.starts == starts
        assert server.client.threads.get(self.thread_id)["status"] == "idle"


class Cluster:
    def __init__(self, serve, ledger: Path, env: dict):
        self._serve, self._ledger = serve, ledger
        self.env = {**env, "LEDGER": ledger}
        (ledger / "executions").touch()

    def start(self, env: dict | None = None, **options) -> Server:
        return self._serve(PROJECT, env=self.env | (env or {}), **options)

    def start_many(self, count: int, env: dict | None = None) -> list[Server]:
        servers = [self.start(env, wait=False) for _ in range(count)]
        for server in servers:
            server.wait_ready()
        return servers

    def request(self, graph: str = "steps", options: dict | None = None, **input) -> dict:
        """The body that creates a run with a new tag."""
        tag = uuid.uuid4().hex[:8]
        input = {"tag": tag, "log": [f"{tag}:input"], "hold": None, "crash": None, **input}
        return {"assistant_id": graph, "input": input, "stream_mode": ["custom"], **(options or {})}

    def submit(self, server: Server, graph: str = "steps", thread_id: str | None = None, **input) -> Run:
        thread_id = thread_id or server.client.threads.create()["thread_id"]
        body = self.request(graph, **input)
        created = server.http.post(f"/threads/{thread_id}/runs", json=body).raise_for_status().json()
        return Run(self, body["input"]["tag"], thread_id, created["run_id"])

    def release(self, who: str | int = "all") -> None:
        """Lets the held nodes of one tag, of one process, or all of them go on."""
        (self._ledger / f"release-{who}").touch()

    def executions(self) -> list[Execution]:
        whole_lines = (self._ledger / "executions").read_text().split("\n")[:-1]
        return [Execution(*json.loads(line)) for line in whole_lines]


def executor_first(execution: Execution, servers: list[Server]) -> list[Server]:
    return sorted(servers, key=lambda server: server.pid != execution.pid)


def sql(server: Server, statement: str) -> list[tuple]:
    """Executes on the server's database directly. `gd.` stands before a table."""
    if url := server.env.get("DATABASE_URL"):
        return query(url, statement.replace("gd.", "graphdock."))
    with closing(sqlite3.connect(server.folder / ".graphdock" / "graphdock.db")) as connection, connection:
        return connection.execute(statement.replace("gd.", "")).fetchall()


def tables(server: Server) -> list[str]:
    if "DATABASE_URL" in server.env:
        names = sql(server, "SELECT 'graphdock.' || tablename FROM pg_tables WHERE schemaname = 'graphdock'")
    else:
        names = sql(server, "SELECT name FROM sqlite_master WHERE type = 'table'")
    assert names
    return [name for (name,) in names]


def stored_rows(server: Server) -> dict[str, list[str]]:
    """Every row of every table, except the heartbeats."""
    return {
        table: sorted(map(repr, sql(server, f"SELECT * FROM {table}")))
        for table in tables(server)
        if not table.endswith("instances")
    }
