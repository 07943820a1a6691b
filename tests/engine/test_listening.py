"""A listener on a database that fails at once, as a failing disk does."""

import asyncio

import pytest

from graphdock.events.hub import Hub
from graphdock.events.wakeups import Wakeups
from graphdock.storage.blobs import Blobs
from graphdock.storage.sqlite import SqliteDatabase


@pytest.mark.anyio
async def test_a_listener_that_cannot_read_lets_the_rest_of_the_server_run(tmp_path):
    database = SqliteDatabase(tmp_path / "closed.db", Blobs())
    await database.open()
    await database.close()
    hub = Hub(database, Wakeups(), "here", poll_s=0.01, keepalive_s=5)

    for listener in (hub.follow("thread", "run", -1), hub.until_settled("thread", "run")):
        other = asyncio.create_task(asyncio.sleep(0))
        assert not any([await anext(listener) for _ in range(3)])
        assert other.done()
        await listener.aclose()
