"""Runs that fail in unusual ways, and requests that must take effect whole or not at all."""

import secrets
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support import eventually

PROJECT = Path(__file__).with_name("project")
EMPTY = {"log": []}


@pytest.fixture(scope="module")
def server(module_serve, module_database):
    return module_serve(PROJECT, database=module_database)


def ended(client, run):
    eventually(
        lambda: client.runs.get(run["thread_id"], run["run_id"])["status"] not in ("pending", "running")
    )
    return client.runs.get(run["thread_id"], run["run_id"])


def test_an_error_that_quotes_a_secret_is_shown_and_stored_without_it(server, client, thread):
    key, modes = (
        "sk-" + secrets.token_hex(8),
        ["tasks", "debug", "checkpoints", "tools", "lifecycle", "events"],
    )
    options = {"input": EMPTY, "context": {"api_key": key}, "stream_subgraphs": True}
    for mode in modes:
        parts = list(client.runs.stream(thread, "quoting", stream_mode=mode, **options))
        assert key not in str(parts), mode
    state = client.threads.get_state(thread, subgraphs=True)

    assert parts[-2].data == {"error": "PermissionError", "message": "The key [hidden] is wrong."}
    assert state["tasks"][0]["error"] == "PermissionError('The key [hidden] is wrong.')"
    assert key not in str([state, client.threads.get(thread), client.runs.list(thread), server.log])


def test_a_run_whose_factory_fails_leaves_its_error_on_the_thread(client, thread):
    client.runs.wait(thread, "fragile", input=EMPTY)
    client.runs.wait(thread, "fragile", input=EMPTY, context={"broken": True}, raise_error=False)
    record = client.threads.get(thread)

    assert (record["status"], record["values"]) == ("error", {"log": ["one", "two"]})
    assert record["error"] == {"error": "ConnectionError", "message": "The tools are away."}


def test_a_run_never_succeeds_without_its_state(client, thread):
    """PostgreSQL cannot index so long a namespace. SQLite can."""
    run = ended(client, client.runs.create(thread, "long_names", input=EMPTY))

    values = client.threads.get_state(thread)["values"]
    assert (run["status"], values.get("log")) in [("success", ["one", "two"]), ("error", None)]


def test_a_namespace_too_long_for_the_database_draws_no_500(server, thread):
    server.client.runs.wait(thread, "nested", input=EMPTY)
    edit = {
        "values": EMPTY,
        "as_node": "a",
        "checkpoint": {"checkpoint_ns": "child:" + secrets.token_hex(4000)},
    }

    assert server.http.post(f"/threads/{thread}/state", json=edit).status_code in (200, 422)


@pytest.mark.parametrize(
    "checkpoint",
    [{"checkpoint_map": {"": "nowhere"}}, {"checkpoint_ns": "child:nowhere"}],
    ids=["map", "namespace"],
)
def test_a_checkpoint_that_leads_nowhere_fails_the_run_and_buries_nothing(client, thread, checkpoint):
    client.runs.wait(thread, "steps", input=EMPTY)
    output = client.runs.wait(thread, "steps", input=EMPTY, checkpoint=checkpoint, raise_error=False)

    assert "not found" in output["__error__"]["message"]
    assert client.threads.get_state(thread)["values"] == {"log": ["one", "two"]}


@pytest.mark.parametrize("keys", [None, ("checkpoint_ns", "checkpoint_id")], ids=["whole", "without its map"])
def test_a_run_can_start_from_a_past_checkpoint_of_a_subgraph(client, thread, keys):
    client.runs.wait(thread, "nested", input=EMPTY)
    inner = client.threads.get_state(thread, subgraphs=True)["tasks"][0]["state"]["checkpoint"]
    client.runs.wait(thread, "nested", command={"resume": "first"})
    checkpoint = {key: inner[key] for key in keys or inner}

    assert "__interrupt__" in client.runs.wait(thread, "nested", checkpoint=checkpoint)
    log = client.runs.wait(thread, "nested", command={"resume": "second"})["log"]
    assert log == ["before", "before", "a", "second", "b"]


def test_a_subgraph_with_its_own_memory_keeps_it_in_a_copy(client, thread):
    def turn(thread_id, answer):
        client.runs.wait(thread_id, "remembering", input=EMPTY)
        client.runs.wait(thread_id, "remembering", command={"resume": answer})
        return client.threads.get_state(thread_id, checkpoint={"checkpoint_ns": "child"})["values"]["log"]

    turn(thread, "x")
    copy = client.threads.copy(thread)["thread_id"]

    assert turn(copy, "y") == turn(thread, "y") == ["a", "x", "a", "x", "a", "y"]


@pytest.mark.parametrize("fault", [{"multitask_strategy": "reject"}, {"on_completion": "delete"}], ids=str)
def test_a_refused_batch_starts_none_of_its_runs(server, client, thread, fault):
    run = {"assistant_id": "steps", "input": EMPTY}
    fresh = {"thread_id": thread + "-new", "if_not_exists": "create"}
    batch = [run | fresh, run | {"thread_id": thread}, run | {"thread_id": thread} | fault]

    assert server.http.post("/runs/batch", json=batch).status_code in (409, 422)
    assert client.runs.list(thread) == client.threads.search(ids=[fresh["thread_id"]]) == []
    created = server.http.post("/runs/batch", json=[*batch[:2], batch[0], run]).json()
    assert [len(client.runs.join(each["thread_id"], each["run_id"])["log"]) for each in created] == [
        2,
        2,
        4,
        2,
    ]


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({"ttl": {"strategy": "keep_latest"}}, "ttl"),
        (
            {"supersteps": [{"updates": [{"values": EMPTY, "command": {"goto": "two"}, "as_node": "one"}]}]},
            "command",
        ),
    ],
)
def test_a_field_of_a_thread_that_would_have_no_effect_is_refused(server, body, named):
    reply = server.http.post("/threads", json=body | {"metadata": {"graph_id": "steps"}})

    assert (reply.status_code, named in reply.text) == (422, True)


@pytest.mark.parametrize("kind", ["Abort", "BaseExceptionGroup", "KeyboardInterrupt"])
def test_whatever_a_node_raises_fails_its_run_once(client, thread, kind):
    run = ended(client, client.runs.create(thread, "raising", input={"log": [kind]}))

    assert (run["status"], client.threads.get(thread)["error"]["error"]) == ("error", kind)


def test_a_cancel_that_outlived_a_crash_does_not_wait_for_a_factory_that_hangs(serve):
    server = serve(PROJECT)
    thread = server.client.threads.create()["thread_id"]
    run = server.client.runs.create(thread, "fragile", input=EMPTY, context={"stuck": True})
    eventually((server.folder / "stuck").exists)
    server.kill()
    with closing(sqlite3.connect(server.folder / ".graphdock/graphdock.db")) as database, database:
        database.execute("UPDATE runs SET cancel = 'interrupt'")
    server.restart()

    assert ended(server.client, run)["status"] == "interrupted"
