"""Authentication, authorization handlers and isolation between users (see project/auth.py)."""

from contextlib import suppress

import httpx
import pytest

from tests.conformance.support import (
    EMPTY,
    all_refused,
    collect,
    column,
    data_of,
    fails_with,
    log_of,
    pick,
    reaches,
    start_slow,
    status_of,
)


def test_threads_assistants_and_runs_need_credentials_and_info_does_not(auth_url):
    assert httpx.get(f"{auth_url}/info").status_code == 200
    for path in ("/threads", "/assistants/search", "/runs/wait"):
        response = httpx.post(auth_url + path, json={"assistant_id": "steps", "input": EMPTY})
        assert response.status_code == 401, path
        assert "sign in first" in response.text


@pytest.mark.aegra
def test_a_plain_exception_in_authenticate_answers_401(auth_url):
    headers = {"Authorization": "Bearer crash"}
    assert httpx.post(f"{auth_url}/threads", json={}, headers=headers).status_code == 401


def test_a_handler_can_refuse_by_raising(sign_in):
    with fails_with(403) as caught:
        sign_in("guest").threads.create()
    assert "guests cannot write" in str(caught.value)


def test_a_handler_can_refuse_by_returning_false(sign_in):
    keeper = sign_in("keeper")
    thread_id = keeper.threads.create()["thread_id"]
    with fails_with(403):
        keeper.threads.delete(thread_id)
    assert keeper.threads.get(thread_id)["thread_id"] == thread_id


def test_metadata_set_by_a_handler_overrides_the_clients(alice, bob):
    created = alice.threads.create(metadata={"owner": bob.identity})
    updated = alice.threads.update(created["thread_id"], metadata={"owner": bob.identity})
    assert created["metadata"]["owner"] == updated["metadata"]["owner"] == alice.identity


def test_the_graph_sees_the_real_user_whatever_the_request_claims(alice, hers):
    config = {"configurable": {"langgraph_auth_user": {"identity": "root"}}}
    seen = alice.runs.wait(hers, "mirror", input={"payload": 1}, config=config)["seen"]
    assert seen["user"] == {"identity": alice.identity, "team": "blue"}
    keys = ("user_id", "langgraph_auth_user_id", "langgraph_auth_permissions")
    assert pick(seen["configurable"], *keys) == (alice.identity, alice.identity, ["write"])


def test_a_factory_sees_the_user(alice, hers):
    result = alice.runs.wait(hers, "factory_with_user", input={"made": {}})
    assert result["made"] == {"user": alice.identity}


def test_thread_search_shows_only_the_callers_threads(alice, bob, hers):
    assert column(alice.threads.search(), "thread_id") == [hers]
    assert bob.threads.search() == bob.threads.search(ids=[hers]) == []
    assert bob.threads.search(metadata={"owner": alice.identity}) == []


def test_thread_count_and_copy_respect_ownership(alice, bob, hers):
    assert (alice.threads.count(), bob.threads.count()) == (1, 0)
    with fails_with(404, 409):
        bob.threads.copy(hers)
    assert (alice.threads.count(), bob.threads.count()) == (1, 0)


def test_a_stranger_cannot_read_or_change_a_thread(alice, bob, hers):
    alice.runs.wait(hers, "steps", input=EMPTY)
    all_refused(
        {
            "get": lambda: bob.threads.get(hers),
            "state": lambda: bob.threads.get_state(hers),
            "history": lambda: bob.threads.get_history(hers),
            "update": lambda: bob.threads.update(hers, metadata={"a": 1}),
            "update_state": lambda: bob.threads.update_state(hers, {"log": ["x"]}),
            "run": lambda: bob.runs.create(hers, "steps", input=EMPTY),
            "delete": lambda: bob.threads.delete(hers),
        }
    )
    assert log_of(alice, hers) == ["a", "b", "c"]


def test_a_stranger_cannot_claim_a_thread_by_creating_it_again(alice, bob, hers):
    with fails_with(404, 409):
        bob.threads.create(thread_id=hers, if_exists="do_nothing")
    with fails_with(404, 409):
        bob.runs.create(hers, "steps", input=EMPTY, if_not_exists="create")
    assert alice.threads.get(hers)["metadata"]["owner"] == alice.identity


def test_a_stranger_cannot_read_or_stop_a_run(alice, bob, hers):
    run = start_slow(alice, hers)
    all_refused(
        {
            "get": lambda: bob.runs.get(hers, run["run_id"]),
            "cancel": lambda: bob.runs.cancel(hers, run["run_id"]),
            "delete": lambda: bob.runs.delete(hers, run["run_id"]),
        }
    )
    with suppress(httpx.HTTPStatusError):
        assert bob.runs.list(hers) == []
    assert status_of(alice, run) == "running"
    alice.runs.cancel(hers, run["run_id"])


def test_a_stranger_gets_no_output_from_join_or_replay(alice, bob, hers):
    run_id = alice.runs.create(hers, "steps", input=EMPTY, stream_resumable=True)["run_id"]
    assert "log" in alice.runs.join(hers, run_id)
    # The refusal may be a status or an error inside a 200.
    with suppress(httpx.HTTPStatusError):
        assert "log" not in bob.runs.join(hers, run_id)
    with suppress(httpx.HTTPStatusError):
        replay = collect(bob.runs.join_stream(hers, run_id, last_event_id="-1"))
        assert data_of(replay, "values") == []


def test_cancel_many_by_status_stops_only_the_callers_runs(alice, bob, hers):
    her_run, his_run = start_slow(alice, hers), start_slow(bob, bob.threads.create()["thread_id"])
    bob.runs.cancel_many(status="all")
    reaches(bob, his_run, "interrupted")
    assert status_of(alice, her_run) == "running"
    alice.runs.cancel(hers, her_run["run_id"])


def test_a_stranger_cannot_see_change_or_use_an_assistant(alice, bob, label):
    assistant = alice.assistants.create("steps", metadata=label, context=label)["assistant_id"]
    his = bob.threads.create()["thread_id"]
    assert (alice.assistants.count(metadata=label), bob.assistants.count(metadata=label)) == (1, 0)
    assert bob.assistants.search(metadata=label) == []
    all_refused(
        {
            "get": lambda: bob.assistants.get(assistant),
            "schemas": lambda: bob.assistants.get_schemas(assistant),
            "update": lambda: bob.assistants.update(assistant, name="mine"),
            "set_latest": lambda: bob.assistants.set_latest(assistant, 1),
            "run": lambda: bob.runs.create(his, assistant, input=EMPTY),
            "delete": lambda: bob.assistants.delete(assistant),
        }
    )
