"""Users stay apart where they share a batch, a listing or, one after the other, a thread's id."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.auth.attempts import rpc
from tests.auth.kit import GRAPHS, HELLO, bearer, start
from tests.support import eventually

GATED = {name: f"./gated.py:{name}" for name in ("signing", "outstaying", "pausing", "made")}


@pytest.fixture(scope="module")
def server(module_serve, module_database):
    auth = {"path": "./gated.py:auth", "scope": "handlers"}
    config = {"auth": auth, "dependencies": ["."], "graphs": GRAPHS | GATED}
    return start(module_serve, config, database=module_database)


@pytest.fixture
def alice(server):
    return server.client_with(bearer("alice"))


@contextmanager
def stopped_at(server, gate):
    try:
        eventually((server.folder / f"{gate}.reached").exists)
        yield
    finally:
        (server.folder / f"{gate}.open").touch()


def read_through(stream, *ends):
    lines = []
    for line in stream.iter_lines():
        lines.append(line)
        if any(end in line for end in ends):
            break
    return "\n".join(lines)


@pytest.mark.parametrize("narrowed_by", ["metadata", "ids"])
def test_tasks_and_runs_are_listed_only_from_the_threads_that_a_search_finds(server, narrowed_by):
    def post(name, path, body):
        return server.http.post(path, json=body, headers=bearer(name) | {"a2a-version": "1.0"}).json()

    names = [f"{narrowed_by}-ann", f"{narrowed_by}-ben"]
    for name in names:
        message = {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "x"}]}
        post(name, "/threads", {"thread_id": f"thread-of-{name}"})
        post(name, "/a2a/chat", rpc("SendMessage", message=message | {"contextId": f"thread-of-{name}"}))

    for name in names:
        tasks = post(name, "/a2a/chat", rpc("ListTasks"))["result"]["tasks"]
        assert [task["contextId"] for task in tasks] == [f"thread-of-{name}"]
        assert [run["thread_id"] for run in post(name, "/runs/search", {})] == [f"thread-of-{name}"]


def test_runs_that_are_admitted_together_each_get_their_own_copy_of_the_assistants_context(server, alice):
    assistant_id = alice.assistants.create("signing", context={"names": []})["assistant_id"]
    twins = [server.client_with(bearer(name)) for name in ("twin-ann", "twin-ben")]
    with ThreadPoolExecutor(2) as pool:
        outputs = pool.map(lambda client: client.runs.wait(None, assistant_id, input=HELLO), twins)
    assert [output["seen"] for output in outputs] == [["twin-ann"], ["twin-ben"]]


def test_a_new_thread_shows_nothing_of_a_run_that_outlives_the_deleted_one_by_that_id(server, alice):
    eve = server.client_with(bearer("eve"))
    alice.threads.create(thread_id="reused")
    alice.runs.create("reused", "outstaying", input=HELLO, stream_mode="custom")
    with stopped_at(server, "outstay"):
        alice.threads.delete("reused")
        eve.threads.create(thread_id="reused")
        asked = {"json": {"channels": ["custom", "lifecycle"]}, "headers": bearer("eve")}
        with server.http.stream("POST", "/threads/reused/stream/events", **asked) as stream:
            eve.runs.wait("reused", "chat", input=HELLO)
            (server.folder / "outstay.open").touch()
            shown = read_through(stream, "private", '"completed"')
    assert "private" not in shown and '"completed"' in shown


def test_a_stream_ends_when_its_thread_is_made_anew_instead_of_passing_over_the_new_runs(server, alice):
    alice.threads.create(thread_id="remade")
    alice.runs.wait("remade", "chat", input=HELLO)
    with server.http.stream("GET", "/threads/remade/stream", headers=bearer("alice")) as stream:
        alice.threads.delete("remade")
        alice.threads.create(thread_id="remade")
        for _ in range(2):
            alice.runs.wait("remade", "chat", input=HELLO)
        assert read_through(stream, "event:").endswith("event: error")


def test_a_copy_that_waited_for_its_handler_does_not_take_the_next_thread_by_that_id(server, alice):
    copier = server.client_with(bearer("copier"))
    copier.threads.create(thread_id="copied")
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(server.http.post, "/threads/copied/copy", headers=bearer("copier"))
        with stopped_at(server, "copy"):
            copier.threads.delete("copied")
            alice.threads.create(thread_id="copied")
            alice.runs.wait("copied", "chat", input=HELLO)
    assert reply.result().status_code == 404, reply.result().text


def test_a_read_that_waited_for_its_factory_does_not_show_the_next_thread_by_that_id(server, alice):
    reader = server.client_with(bearer("reader"))
    reader.threads.create(thread_id="read")
    reader.runs.wait("read", "made", input={"log": []})
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(server.http.get, "/threads/read/state", headers=bearer("reader"))
        with stopped_at(server, "factory"):
            reader.threads.delete("read")
            alice.threads.create(thread_id="read")
            alice.runs.wait("read", "made", input=HELLO)
    assert reply.result().status_code == 404, reply.result().text


def test_a_thread_stream_has_the_start_of_a_run_that_ends_while_the_handler_decides(server):
    late = server.client_with(bearer("late"))
    thread_id = late.threads.create()["thread_id"]
    late.runs.create(thread_id, "pausing", input=HELLO, durability="sync")
    eventually(lambda: late.threads.get_state(thread_id)["next"] == ["pause"])
    with server.http.stream("GET", f"/threads/{thread_id}/stream", headers=bearer("late")) as stream:
        with stopped_at(server, "read"), stopped_at(server, "pause"):
            (server.folder / "pause.open").touch()
            eventually(lambda: late.threads.get(thread_id)["status"] == "idle")
        assert '"attempt":1' in read_through(stream, "run_done")


def test_cancelling_all_runs_spares_the_threads_that_the_handler_refuses_by_their_id(server):
    runs = {}
    for name in ("kept-ann", "kept-ben"):
        client = server.client_with(bearer(name))
        client.threads.create(thread_id=f"thread-of-{name}")
        runs[name] = client, client.runs.create(f"thread-of-{name}", "chat", input=HELLO, after_seconds=600)

    client.runs.cancel_many(status="all")

    statuses = [client.runs.get(run["thread_id"], run["run_id"])["status"] for client, run in runs.values()]
    assert statuses == ["pending", "interrupted"]
