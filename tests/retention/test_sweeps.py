"""The sweep that nobody asks for."""

import json
import os
import sqlite3
from contextlib import closing

import pytest

from graphdock.config.checkpointer import ThreadTtl
from graphdock.operations.retention import in_slices
from tests.support import eventually, query
from tests.support.pages import config_examples

TABLES = ("threads", "thread_labels", "runs", "checkpoints", "writes", "items", "events", "crons")


def test_only_new_threads_expire_however_they_were_made_and_nothing_of_them_is_left(serve, database, project):
    server = serve(project, database=database)
    client, file = server.client, server.folder / ".graphdock/graphdock.db"
    old = client.threads.create()["thread_id"]
    server.env["AEGRA_THREAD_TTL"] = json.dumps({"default_ttl": 0.03, "sweep_interval_minutes": 0.002})
    server.restart()

    def owners(table):
        if database.url:
            return query(database.url, f"SELECT thread_id FROM graphdock.{table}")
        with closing(sqlite3.connect(f"file:{file}?mode=ro", uri=True)) as connection:
            return connection.execute(f"SELECT thread_id FROM {table}").fetchall()

    large = client.threads.create(ttl=60)["thread_id"]
    client.runs.wait(large, "agent", input={"log": [os.urandom(3_000_000).hex()]})
    client.crons.create_for_thread(large, "agent", schedule="@yearly")
    client.threads.copy(large)
    assert database.url or file.stat().st_size > 6e6
    client.threads.update(large, metadata={}, ttl=0.001)
    client.runs.create("implicit", "agent", input={"log": []}, if_not_exists="create")
    client.runs.create(None, "agent", input={"log": []}, on_completion="keep")

    eventually(lambda: [thread["thread_id"] for thread in client.threads.search()] == [old])
    assert {table: owners(table) for table in TABLES} == dict.fromkeys(TABLES, []) | {"threads": [(old,)]}  # noqa: RUF024
    eventually(lambda: database.url or file.stat().st_size < 2e6)


def test_the_manual_gives_the_defaults():
    assert config_examples("retention.md")[0]["checkpointer"]["ttl"] == ThreadTtl().model_dump()


@pytest.mark.anyio
@pytest.mark.parametrize(("waiting", "limit", "left"), [(500, 137, 363), (50, 137, 0)])
async def test_a_sweep_goes_in_batches_up_to_its_limit(waiting, limit, left):
    sizes = []

    async def work(size):
        sizes.append(min(size, waiting - sum(sizes)))
        return sizes[-1]

    await in_slices(work, limit)
    assert (waiting - sum(sizes), len(sizes) > 1) == (left, True)
