"""Crons through real servers."""

import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path
from signal import SIGCONT, SIGSTOP

import httpx
import pytest

from tests.support import eventually, query
from tests.support.pages import examples

PROJECT = Path(__file__).with_name("project")
EVERY_SECOND = {"schedule": "* * * * * *", "input": {}}
YEARLY = {"schedule": "@yearly", "input": {}}


@pytest.fixture(scope="module")
def server(module_serve, module_database):
    return module_serve(PROJECT, database=module_database, env={"CRON_MAX_PER_USER": "3"})


@pytest.fixture
def user():
    return uuid.uuid4().hex


@pytest.fixture
def client(server, user):
    client = server.client_with({"authorization": user})
    yield client
    for cron in client.crons.search():
        client.crons.delete(cron["cron_id"])


def next_run_date(client):
    return client.crons.search()[0]["next_run_date"]


def test_the_manuals_example_runs(client):
    exec(examples("crons.md")[0], {"client": client})
    assert [cron["schedule"] for cron in client.crons.search()] == ["@daily"]


def test_a_run_is_its_creators_and_gets_secrets_that_no_reply_shows(client, user):
    options = {"context": {"api_key": "the-crons-key"}, "metadata": {"job": 1}, "on_run_completed": "keep"}
    cron = client.crons.create("agent", **EVERY_SECOND, **options)
    updated = client.crons.update(cron["cron_id"], metadata={"edited": True})
    assert (updated["metadata"], updated["on_run_completed"]) == ({"job": 1, "edited": True}, "keep")

    kept = eventually(lambda: client.threads.search(metadata={"cron_id": cron["cron_id"]}, status="idle"))[0]
    assert kept["values"]["seen"] == [[user, "blue", None, "the-crons-key"]]
    [run] = client.runs.list(kept["thread_id"])
    assert (run["metadata"]["job"], run["metadata"]["cron_id"]) == (1, cron["cron_id"])
    assert "the-crons-key" not in str([cron, updated, client.crons.search(), run["kwargs"]])


def test_each_tick_is_authorized_anew_and_a_busy_thread_can_skip_it(server, client, thread, user):
    (server.folder / user).touch()
    slow = EVERY_SECOND | {"input": {"sleep": 600}, "multitask_strategy": "reject"}
    cron = client.crons.create_for_thread(thread, "agent", **slow)
    eventually(lambda: next_run_date(client) > cron["next_run_date"])
    assert client.runs.list(thread) == []

    (server.folder / user).unlink()
    eventually(lambda: client.runs.list(thread))
    tick = next_run_date(client)
    eventually(lambda: next_run_date(client) > tick)
    assert len(client.runs.list(thread)) == 1
    client.threads.delete(thread)


def test_a_cron_stops_at_its_end_time_and_goes_on_when_that_is_cleared(client, thread):
    cron = client.crons.create_for_thread(thread, "agent", **YEARLY)
    first = datetime.fromisoformat(cron["next_run_date"])
    assert client.crons.update(cron["cron_id"], end_time=first)["next_run_date"] == cron["next_run_date"]
    assert (
        client.crons.update(cron["cron_id"], end_time=first - timedelta.resolution)["next_run_date"] is None
    )
    assert client.crons.update(cron["cron_id"], end_time=None)["next_run_date"] == cron["next_run_date"]

    client.crons.update(cron["cron_id"], **EVERY_SECOND, end_time=datetime.now(UTC) + timedelta(seconds=4.9))
    eventually(lambda: next_run_date(client) is None)
    assert 1 <= len(client.runs.list(thread)) <= 5


def test_an_update_replaces_settings_given_the_other_way(client):
    cron_id = client.crons.create("agent", **YEARLY, config={"configurable": {"a": 1}, "tags": ["t"]})[
        "cron_id"
    ]
    payload = client.crons.update(cron_id, context={"b": 2})["payload"]
    assert (payload["config"], payload["context"]) == ({"tags": ["t"]}, {"b": 2})
    assert "context" not in client.crons.update(cron_id, config={"configurable": {"c": 3}})["payload"]


def test_crons_without_a_value_sort_last(client):
    ids = [client.crons.create("agent", **YEARLY, enabled=on)["cron_id"] for on in (False, True)]
    for order in ("asc", "desc"):
        found = client.crons.search(assistant_id="agent", sort_by="next_run_date", sort_order=order)
        assert [cron["cron_id"] for cron in found] == ids[::-1]


def test_a_cron_needs_an_assistant_of_the_callers_and_goes_with_it(server, client):
    assistant_id = client.assistants.create("agent")["assistant_id"]
    with pytest.raises(httpx.HTTPStatusError, match="not found"):
        server.client_with({"authorization": "stranger"}).crons.create(assistant_id, **YEARLY)
    client.crons.create(assistant_id, **YEARLY)
    client.assistants.delete(assistant_id)
    assert client.crons.count() == 0


def test_a_stateless_runs_thread_takes_no_cron(client):
    run = client.runs.create(None, "agent", input={}, after_seconds=600)
    with pytest.raises(httpx.HTTPStatusError, match="stateless"):
        client.crons.create_for_thread(run["thread_id"], "agent", **YEARLY)


def test_bad_input_is_refused_by_name_and_changes_nothing(server, client, user):
    cron = client.crons.create("agent", **YEARLY)
    for fault, status, named in (
        ({"schedule": "0 25 * * *"}, 422, "schedule"),
        ({"timezone": "Paris"}, 422, "timezone"),
        ({"end_time": "2001-01-01T00:00:00Z"}, 422, "end_time"),
        ({"end_time": "never"}, 422, "end_time"),
        ({"webhook": "ftp://127.0.0.1/"}, 422, "webhook"),
        ({"on_run_completed": "shred"}, 422, "on_run_completed"),
        ({"cadence": 1}, 422, "cadence"),
        ({"input": "x" * 70_000}, 413, "CRON_MAX_PAYLOAD_BYTES"),
        ({"context": {"a": 1}, "config": {"configurable": {"a": 2}}}, 400, "context"),
    ):
        requests = (("POST", "", YEARLY | {"assistant_id": "agent"}), ("PATCH", f"/{cron['cron_id']}", {}))
        for method, path, body in requests:
            reply = server.http.request(
                method, f"/runs/crons{path}", json=body | fault, headers={"authorization": user}
            )
            assert (reply.status_code, named in reply.json()["detail"]) == (status, True), (method, named)
    assert client.crons.search() == [cron]


def test_a_user_has_only_so_many_crons_that_have_not_ended(client):
    cron = client.crons.create("agent", **YEARLY)
    client.crons.update(
        cron["cron_id"], end_time=datetime.fromisoformat(cron["next_run_date"]) - timedelta.resolution
    )
    for _ in range(3):
        client.crons.create("agent", **YEARLY)
    with pytest.raises(httpx.HTTPStatusError, match="CRON_MAX_PER_USER"):
        client.crons.create("agent", **YEARLY)
    with pytest.raises(httpx.HTTPStatusError, match="CRON_MAX_PER_USER"):
        client.crons.update(cron["cron_id"], end_time=None)


def test_a_backlog_fires_once_across_instances_even_if_one_dies_with_its_claim(serve, postgres_database):
    options = {
        "database": postgres_database,
        "env": {"CRON_TICK_BATCH_SIZE": "4", "CRON_ALLOW_SECONDS_SCHEDULE": "false"},
    }
    doomed, *others = [serve(PROJECT, **options, wait=False) for _ in range(3)]
    for server in (doomed, *others):
        server.wait_ready()
    client = others[0].client_with({"authorization": "ana"})
    for _ in range(30):
        client.crons.create("agent", **YEARLY, on_run_completed="keep")
    with pytest.raises(httpx.HTTPStatusError, match="CRON_ALLOW_SECONDS_SCHEDULE"):
        client.crons.create("agent", **EVERY_SECOND)
    client.crons.create("agent", **YEARLY, end_time=datetime.max)

    def sql(text):
        return query(postgres_database.url, text)

    def all_fired():
        # Claims run out at once, so the instances race for every tick that is left.
        unlocked = "SELECT cron_id FROM graphdock.crons WHERE next_run_date = 1 FOR UPDATE SKIP LOCKED"
        sql(f"UPDATE graphdock.crons SET due_at = 1 WHERE cron_id IN ({unlocked})")
        return not sql("SELECT 1 FROM graphdock.crons WHERE next_run_date = 1")

    for server in others:
        server.signal(SIGSTOP)
    (doomed.folder / "crash").touch()
    sql("UPDATE graphdock.crons SET end_time = 2 WHERE end_time IS NOT NULL")  # so this one must not fire
    sql("UPDATE graphdock.crons SET next_run_date = 1, due_at = 1")  # decades of ticks were missed
    doomed.wait()
    assert sql("SELECT 1 FROM graphdock.crons WHERE due_at > 1 AND next_run_date = 1")
    for server in others:
        server.signal(SIGCONT)
    eventually(all_fired)
    counts = "SELECT count(*), count(DISTINCT metadata ->> 'cron_id') FROM graphdock.{}"
    assert sql(counts.format("runs")) == sql(counts.format("threads")) == [(30, 30)]
