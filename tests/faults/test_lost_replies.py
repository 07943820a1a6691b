"""A connection to PostgreSQL that fails at the worst moments: after a commit, while idle, and as it is opened."""

import asyncio
import random

import pytest

from tests.support import eventually, query
from tests.support.proxy import losing_commit_replies

DISCONNECT = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = $1"


@pytest.mark.anyio
async def test_nothing_is_lost_or_done_twice_when_replies_to_commits_are_lost(
    make_cluster, postgres_database
):
    chance, losses = random.Random(0), []

    def is_lost(transaction):
        if lost := started and chance.random() < 0.3:
            losses.append(lost)
        return lost

    async def converse(client, number):
        thread = (await client.threads.create(metadata={"number": number}))["thread_id"]
        request = cluster.request()
        assistant = (await client.assistants.create("steps"))["assistant_id"]
        assert (await client.assistants.update(assistant, name="renamed"))["version"] == 2
        await client.runs.wait(thread, assistant, input=request["input"])
        await client.threads.update_state(thread, {"log": ["edit"]}, as_node="four")
        later = await client.runs.create(thread, assistant, input=request["input"], after_seconds=600)
        await client.runs.cancel(thread, later["run_id"], action="rollback")
        copy = await client.threads.copy(thread)
        assert [run["status"] for run in await client.runs.list(thread)] == ["success"]
        await client.threads.delete(thread)
        await client.assistants.delete(assistant)

        [left] = await client.threads.search(metadata={"number": number})
        assert (left["thread_id"], left["status"]) == (copy["thread_id"], "idle")
        log = [entry.rpartition(":")[2] for entry in left["values"]["log"]]
        assert log == ["input", "one", "two", "three", "four", "edit"]

    started = False
    async with losing_commit_replies(postgres_database.url, is_lost) as url:
        cluster = make_cluster({"DATABASE_URL": url})
        server = await asyncio.to_thread(cluster.start)
        started = True
        async with server.async_client() as client:
            await asyncio.gather(*(converse(client, number) for number in range(12)))
        server.kill()

    assert len(losses) > 10


def test_a_connection_that_was_closed_while_idle_changes_no_answer(cluster, postgres, postgres_database):
    server, name = (
        cluster.start({"POSTGRES_POLL_INTERVAL_SECONDS": 60}),
        postgres_database.url.rpartition("/")[2],
    )
    for path in ("/threads/nobodys", "/assistants/nobodys"):
        query(postgres.url(), DISCONNECT, name)

        assert server.http.delete(path).status_code == 404


def test_a_run_waits_for_a_database_that_refuses_new_connections(cluster, postgres, postgres_database):
    server, name = cluster.start(), postgres_database.url.rpartition("/")[2]
    run = cluster.submit(server, hold="two")
    run.wait_until_stored(server, "two")
    query(postgres.url(), f'ALTER DATABASE "{name}" ALLOW_CONNECTIONS false')
    eventually(lambda: not query(postgres.url(), DISCONNECT, name))
    run.release()
    refused = server.http.get(run.path).status_code
    query(postgres.url(), f'ALTER DATABASE "{name}" ALLOW_CONNECTIONS true')

    assert refused == 503
    run.assert_finished(server)


def test_a_wait_ends_when_another_instance_cancels_its_queued_run(cluster):
    here = cluster.start()
    there = cluster.start(flags=["--role", "api"])
    ahead = cluster.submit(here, hold="one")
    queued = cluster.submit(here, thread_id=ahead.thread_id)

    with here.http.stream("GET", f"{queued.path}/stream", timeout=15) as stream:
        eventually(lambda: query(here.env["DATABASE_URL"], "SELECT watched_by FROM graphdock.threads")[0][0])
        there.client.runs.cancel(queued.thread_id, queued.run_id)
        lines = stream.iter_lines()
        assert "event: end" in (line for line, _ in zip(lines, range(5), strict=False))
    assert ahead.status(here) == "running"
