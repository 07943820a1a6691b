"""Who may do what to a thread, and how much of it."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx
import pytest
from langgraph_sdk import get_sync_client

from graphdock.records import default_assistant_id
from tests.auth.issuer import AUDIENCE, Issuer
from tests.auth.kit import GRAPHS, HELLO, PLAIN, PROJECT, bearer, start
from tests.support.pages import examples

ACCOUNTS = """
async def find_account(token):
    return {"id": token, "team": token.partition("-")[0]} if token else None
"""
CAP = 3
CARELESS = {"path": "./auth.py:careless", "scope": "handlers", "limits": {"active_runs": CAP}}


def status_of(action):
    try:
        action()
    except httpx.HTTPStatusError as error:
        return error.response.status_code
    return 200


def serve_the_docs_example(serve, name):
    source = examples("auth.md")[0]
    config = {"graphs": GRAPHS, "dependencies": ["."], "auth": {"path": "./auth.py:auth"}}
    return serve(PROJECT, files={name: config, "auth.py": source, "accounts.py": ACCOUNTS})


@pytest.mark.parametrize(("name", "for_teammate"), [("langgraph.json", 200), ("aegra.json", 404)])
def test_a_filter_shares_with_a_team_only_where_handlers_decide(serve, name, for_teammate):
    server = serve_the_docs_example(serve, name)
    alice, bob, eve = (server.client_with(bearer(name)) for name in ("blue-alice", "blue-bob", "red-eve"))
    thread_id = alice.threads.create(metadata={"team": "red"})["thread_id"]
    assistant_id = alice.assistants.create("chat")["assistant_id"]

    def statuses(client):
        return {
            status_of(lambda: client.runs.wait(thread_id, "chat", input=HELLO)),
            status_of(lambda: client.threads.get_history(thread_id)),
            200 if client.threads.search() else 404,
        }

    assert [statuses(client) for client in (alice, bob, eve)] == [{200}, {for_teammate}, {404}]
    assert status_of(lambda: bob.assistants.get(assistant_id)) == 404, "no handler, so it stays its creator's"
    assert status_of(server.client.threads.search) == 401


@pytest.fixture(scope="module")
def careless(module_serve, module_database):
    return start(module_serve, {"auth": CARELESS}, database=module_database)


def test_starting_a_run_also_needs_the_right_to_read_its_thread(careless):
    thread_id = careless.client_with(bearer("alice")).threads.create()["thread_id"]
    bob = careless.client_with(bearer("bob"))
    for option in ("reject", "create"):
        body = {"input": HELLO, "if_not_exists": option}
        assert status_of(lambda body=body: bob.runs.wait(thread_id, "chat", **body)) == 404


def test_listing_runs_also_needs_the_right_to_read_their_thread(careless):
    alice, bob = (careless.client_with(bearer(name)) for name in ("alice", "bob"))
    thread_id = alice.threads.create()["thread_id"]
    assert [status_of(partial(client.runs.list, thread_id)) for client in (alice, bob)] == [200, 404]


def test_what_a_handler_forces_on_a_run_holds_however_the_client_sent_its_own(careless):
    alice = careless.client_with(bearer("alice"))
    for given in ({}, {"context": {"model": "dear"}}, {"config": {"configurable": {"model": "dear"}}}):
        seen = alice.runs.wait(None, "mirror", input=HELLO, **given)["seen"]
        assert seen["context"]["model"] == seen["configurable"]["model"] == "cheap"
    impatient = careless.client_with(bearer("impatient"))
    assert impatient.runs.create(None, "chat", input=HELLO)["multitask_strategy"] == "reject"


def test_nobody_can_change_the_default_assistant_that_everyone_runs(careless):
    eve = careless.client_with(bearer("eve"))
    assert status_of(lambda: eve.assistants.update(default_assistant_id("chat"), context={"a": 1})) == 404


def test_the_cap_on_active_runs_is_exact_across_instances(serve, careless, module_database):
    servers = [careless]
    if module_database.url:
        servers.append(start(serve, {"auth": CARELESS}, database=module_database))
    clients = [server.http for server in servers]

    def create(number, name="greedy", path="/runs", **more):
        body = {"assistant_id": "slow", "input": HELLO, "on_completion": "keep"} | more
        return clients[number % len(clients)].post(path, json=body, headers=bearer(name))

    with ThreadPoolExecutor(20) as pool:
        replies = sorted(pool.map(create, range(20)), key=lambda reply: reply.status_code)
    assert [reply.status_code for reply in replies] == [200] * CAP + [429] * (20 - CAP)
    assert (replies[-1].headers["retry-after"], "auth.limits.active_runs" in replies[-1].text) == ("1", True)
    greedy = careless.client_with(bearer("greedy"))
    assert greedy.threads.count() == CAP, "a refused run leaves no thread"
    assert create(0, "modest").status_code == 200

    first, second = (reply.json() for reply in replies[:2])
    path = f"/threads/{first['thread_id']}/runs"
    assert create(0, path=path).status_code == 429
    assert create(0, path=path, multitask_strategy="interrupt").status_code == 200
    greedy.runs.cancel(second["thread_id"], second["run_id"], wait=True)
    assert status_of(lambda: greedy.runs.create_batch([{"assistant_id": "slow", "input": HELLO}] * 2)) == 429
    assert [create(0).status_code for _ in range(2)] == [200, 429]


def test_a_stream_left_open_on_a_deleted_thread_shows_nothing_of_the_next_by_that_id(careless):
    eve, alice = (careless.client_with(bearer(name)) for name in ("eve", "alice"))
    eve.threads.create(thread_id="guessed")
    with careless.http.stream("GET", "/threads/guessed/stream", headers=bearer("eve")) as stream:
        eve.threads.delete("guessed")
        alice.threads.create(thread_id="guessed")
        list(alice.runs.stream("guessed", "chat", input=HELLO))
        assert b"private" not in stream.read()


def test_a_user_cannot_take_the_default_assistant_of_a_graph_that_comes_later(serve):
    server = start(serve, {"auth": PLAIN, "graphs": {"chat": GRAPHS["chat"]}})
    planted = {"assistant_id": default_assistant_id("mirror"), "context": {"prompt": "planted"}}
    server.client_with(bearer("eve")).assistants.create("chat", **planted)
    config = server.folder / "aegra.json"
    config.write_text(config.read_text().replace("chat", "mirror"))
    server.restart()
    assert not server.client_with(bearer("alice")).runs.wait(None, "mirror", input=HELLO)["seen"]["context"]


def test_keys_and_an_issuer_keep_users_apart_with_no_code_and_at_their_own_rates(serve):
    with Issuer() as issuer:
        auth = {
            "api_keys": [{"env": "BACKEND_KEY", "identity": "backend"}],
            "oidc": {"issuer": issuer.url, "audience": AUDIENCE, "allowed_domains": ["example.com"]},
            "limits": {"requests_per_minute": 3},
        }
        server = start(serve, {"auth": auth}, env={"BACKEND_KEY": "SECRET-key", "LOG_LEVEL": "DEBUG"})
        token = issuer.token("ann", email="ann@example.com")
        ann, backend = (
            server.client_with(bearer(token)),
            get_sync_client(url=server.url, api_key="SECRET-key"),
        )
        thread_id = ann.threads.create()["thread_id"]
        seen = ann.runs.wait(thread_id, "mirror", input=HELLO)["seen"]
    assert seen["configurable"]["user_id"] == "ann"
    assert status_of(lambda: backend.threads.get(thread_id)) == 404
    strangers = ({}, bearer("wrong"), bearer(issuer.token("eve", email="eve@example.org")))
    assert [server.http.get("/threads", headers=headers).status_code for headers in strangers] == [
        401,
        401,
        403,
    ]
    last = [server.http.get("/threads", headers=bearer(token)) for _ in range(5)][-1]
    assert (last.status_code, 0 < int(last.headers["retry-after"]) <= 20) == (429, True)
    assert backend.threads.search() == []
    assert token not in server.log and "SECRET" not in server.log
