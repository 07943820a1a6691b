"""`get_client()` and `get_sync_client()` without a URL."""

import json
from pathlib import Path

import pytest

from tests.conformance.support import EMPTY, says
from tests.support import eventually
from tests.support.pages import examples
from tests.threads_protocol.served import identity, new_user, serve_project

STREAMERS = ("streams", "streams_on_another_loop", "streams_in_sync")


@pytest.fixture(scope="module")
def server(module_serve):
    graphs = {
        name: f"./caller.py:{name}"
        for name in (*STREAMERS, "waits", "reads", "blocks", "remote", "remote_on_own_thread")
    }
    wrapped = (
        "\nfrom graphs import MessagesState, chain\ngraph = chain(MessagesState, {'a': delegate}).compile()"
    )
    files = {
        "caller.py": (Path(__file__).with_name("project") / "caller.py").read_text(),
        "manual.py": examples("streaming.md")[1] + wrapped,
        "langgraph_api/__init__.py": "",
    }
    config = {"http": {"app": "./caller.py:app"}}
    return serve_project(
        module_serve, graphs=graphs | {"manual": "./manual.py:graph"}, files=files, config=config
    )


@pytest.fixture
def user():
    return new_user()


@pytest.fixture
def client(server, user):
    return server.client_with(user)


@pytest.mark.parametrize("graph", STREAMERS)
def test_tokens_arrive_while_the_called_run_is_executing(client, graph, tmp_path):
    assert client.runs.wait(None, graph, input={"given": str(tmp_path / "gate")})["found"] == "before after"


def test_a_graph_sees_only_what_its_user_may(server, client):
    thread_id = client.threads.create()["thread_id"]
    client.runs.wait(thread_id, "steps", input=EMPTY)
    assert client.runs.wait(None, "reads", input={"given": thread_id})["found"] == {"log": ["a", "b", "c"]}
    assert server.client_with(new_user()).runs.wait(None, "reads", input={"given": thread_id})["found"] == 404


def test_a_remote_graph_runs_on_the_same_server_as_the_same_user(client, user):
    reply = client.runs.wait(None, "remote", input=says("hi"))["messages"][-1]
    assert json.loads(reply["content"])["user"] == identity(user)


def test_waiting_for_a_run_that_would_queue_behind_the_caller_is_refused(client):
    with pytest.raises(Exception, match="would wait for ever"):
        client.runs.wait(None, "remote_on_own_thread", input=says("hi"))


def test_a_custom_route_calls_as_its_user(server, user):
    for path in ("/mine", "/mine-in-sync"):
        assert server.http.post(path, headers=user).json() == identity(user)


def test_without_a_user_a_call_must_sign_in_and_nothing_of_langchains_server_is_imported(server):
    assert server.http.post("/public").json() == {"status": 401, "imported": False}
    assert (
        server.client_with({"Authorization": "Bearer founder"}).threads.get("first")["user_id"] == "founder"
    )
    assert server.http.get("/noauth/threads/first").status_code == 404


def test_cancelling_the_caller_disconnects_its_call(client, tmp_path):
    gate, thread_id = tmp_path / "gate", client.threads.create()["thread_id"]
    run = client.runs.create(thread_id, "waits", input={"given": str(gate)})
    eventually(gate.with_suffix(".waiting").exists)
    client.runs.cancel(thread_id, run["run_id"])
    eventually(gate.with_suffix(".cancelled").exists)


def test_the_sync_client_refuses_to_block_the_server(client):
    with pytest.raises(Exception, match=r"In async code, use get_client\(\)"):
        client.runs.wait(None, "blocks", input={"given": 1})


def test_the_example_in_the_manual_runs(client):
    assert client.runs.wait(None, "manual", input=says("hi"))["messages"][-1]["content"] == "echo: hi"
