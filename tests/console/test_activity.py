"""What the console adds to the API, on both databases."""

import pytest

from tests.console.driving import PROJECT, Gate, human
from tests.support import eventually

AUTH = """
from langgraph_sdk import Auth

auth = Auth()

@auth.authenticate
async def authenticate(headers):
    name = headers["x-user"]
    return {"identity": name, "permissions": ["instances:read"] if name == "operator" else []}

@auth.on.threads
async def threads(ctx, value):
    name = ctx.user.identity
    if name == "narrowed":
        value["metadata"] = {"team": "narrowed"}
    return None if name in ("admin", "narrowed") else {"team": name}
"""


@pytest.fixture(scope="module")
def server(module_serve, module_database):
    config = {
        "graphs": {"analyst": "./graphs.py:analyst"},
        "auth": {"path": "./auth.py:auth", "scope": "handlers"},
    }
    files = {"aegra.json": config, "auth.py": AUTH}
    return module_serve(PROJECT, files=files, database=module_database, flags=["--host", "127.0.0.1"])


class User:
    def __init__(self, server, name):
        self.name, self._http, self._headers = name, server.http, {"x-user": name}
        self.sdk = server.client_with(self._headers)

    def thread(self, **metadata):
        return self.sdk.threads.create(metadata={"team": self.name, **metadata})["thread_id"]

    def run(self, text):
        self.sdk.runs.wait(thread_id := self.thread(), "analyst", input=human(text), raise_error=False)
        return thread_id

    def get(self, path):
        return self._http.get(path, headers=self._headers)

    def post(self, path, **body):
        return self._http.post(path, headers=self._headers, json=body)

    def runs(self, **filters):
        return self.post("/runs/search", **filters).raise_for_status().json()

    def thread_ids(self, **filters):
        return [
            thread["thread_id"]
            for thread in self.post("/threads/search", **filters).raise_for_status().json()
        ]

    def overview(self, window="1h"):
        return self.get(f"/overview?window={window}").raise_for_status().json()


@pytest.mark.parametrize("idle_threads", [0, 1001], ids=["few threads", "many threads"])
def test_a_user_gets_the_runs_and_figures_of_their_own_threads(server, idle_threads):
    user, other = User(server, f"owner-{idle_threads}"), User(server, "other")
    for _ in range(idle_threads):
        user.thread()
    good, bad = user.run("hello"), user.run("fail no stock")
    foreign = other.run("fail elsewhere")
    busy, gate = user.thread(), Gate(server)
    for _ in range(2):
        last = user.sdk.runs.create(busy, "analyst", input=human(f"hold {gate.name}"))
    eventually(lambda: user.overview()["queue"] == {"pending": 1, "running": 1})

    assert [run["thread_id"] for run in user.runs()] == [busy, busy, bad, good]
    assert [run["thread_id"] for run in user.runs(limit=2, offset=1)] == [busy, bad]
    assert [run["error"] for run in user.runs(status="error")] == [
        {"error": "RuntimeError", "message": "no stock"}
    ]
    assert [run["run_id"] for run in user.runs(status="pending")] == [last["run_id"]]
    assert [run["status"] for run in user.runs(thread_id=good)] == ["success"]
    assert user.runs(assistant_id="another") == []
    assert user.runs(thread_id=foreign) == user.runs(run_id=other.runs()[0]["run_id"]) == []
    assert other.overview()["queue"] == {"pending": 0, "running": 0}
    for window in ("1h", "24h", "7d"):
        overview = user.overview(window)
        assert (overview["total"]["runs"], overview["total"]["errors"]) == (2, 1)
        assert sum(bucket["runs"] for bucket in overview["series"]) == 2
        assert 0 < overview["total"]["p50_ms"] <= overview["total"]["p95_ms"]
    assert {run["thread_id"] for run in User(server, "admin").runs(status="error")} >= {bad, foreign}
    gate.open()
    user.sdk.runs.join(busy, last["run_id"])


def test_a_handler_that_narrows_a_search_by_its_metadata_narrows_the_runs_too(server):
    User(server, "other").run("hello")
    narrowed = User(server, "narrowed")
    assert (narrowed.runs(), narrowed.overview()["total"]["runs"]) == ([], 0)


def test_instances_are_shown_only_to_who_sees_everything_or_has_the_permission(server):
    assert User(server, "other").overview()["instances"] is None
    for name in ("admin", "operator"):
        assert [instance["alive"] for instance in User(server, name).overview()["instances"]] == [True]


def test_the_checkpoint_tree_matches_the_history_and_is_its_owners(server):
    user = User(server, "historian")
    thread_id = user.run("hello")
    history = user.sdk.threads.get_history(thread_id)[::-1]
    user.sdk.threads.update_state(thread_id, human("aside"), checkpoint_id=history[1]["checkpoint_id"])

    *tree, edit = user.get(f"/threads/{thread_id}/checkpoints").json()
    ids = [state["checkpoint_id"] for state in history]
    assert [(one["checkpoint_id"], one["parent_checkpoint_id"]) for one in tree] == list(
        zip(ids, [None, *ids], strict=False)
    )
    assert (edit["parent_checkpoint_id"], edit["run_id"]) == (ids[1], None)
    assert User(server, "other").get(f"/threads/{thread_id}/checkpoints").status_code == 404


def test_a_cancelled_thread_does_not_wait_for_a_person(server):
    user = User(server, "reviewer")
    asking, stopped = user.run("email Q3"), user.thread()
    run = user.sdk.runs.create(stopped, "analyst", input=human(f"hold {Gate(server).name}"))
    eventually(lambda: user.runs(status="running"))
    user.sdk.runs.cancel(stopped, run["run_id"], wait=True)

    assert user.thread_ids(status="interrupted") == [stopped, asking]
    assert user.thread_ids(waiting=True) == [asking]


def test_threads_are_found_by_part_of_their_name_or_by_id(server):
    user = User(server, "finder")
    plan, sale, number = (user.thread(thread_name=name) for name in ("Quarterly Plan", "50% off_sale", 7))
    user.thread()
    found = [user.thread_ids(text=text) for text in ("TERLY p", "%", "_", "7", plan, plan[-8:], "{}'")]
    assert found == [[plan], [sale], [sale], [number], [plan], [plan], []]


def test_bad_requests_are_refused_with_their_cause(server):
    user = User(server, "other")
    for field, reply in [
        ("status", user.post("/runs/search", status="done")),
        ("limit", user.post("/runs/search", limit=100_000)),
        ("run_id", user.post("/runs/search", run_id="\0")),
        ("window", user.get("/overview?window=1y")),
        ("nodes", user.post("/console/api/layout", nodes=["n"] * 501, edges=[])),
    ]:
        assert (reply.status_code, field in reply.json()["detail"]) == (422, True)
    assert user.post("/console/api/markdown", texts=["x" * 200_001]).status_code == 413


def test_only_the_page_is_public_and_it_has_a_strict_policy(server):
    for path in ("/runs/search", "/console/api/markdown", "/console/api/layout"):
        assert server.http.post(path, json={}).status_code == 401
    assert server.http.get("/overview").status_code == 401
    assert server.http.get("/console/api/session").json().keys() == {"auth", "user", "refusal"}
    assert server.http.get("/console/assets/x/..%2Froutes.py").status_code == 404
    policy = server.http.get("/console").headers["content-security-policy"]
    assert "default-src 'none'; script-src 'self';" in policy
    assert "unsafe" not in policy


def test_disable_ui_removes_the_console(serve):
    config = {"graphs": {"analyst": "./graphs.py:analyst"}, "http": {"disable_ui": True}}
    server = serve(PROJECT, files={"aegra.json": config})
    paths = ("/console", "/console/threads", "/console/icon.svg", "/console/api/session")
    assert [server.answers(path) for path in paths] == [404] * 4
    assert server.answers("/overview") == 200
