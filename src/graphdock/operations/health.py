"""Whether this instance can do its work. Anyone may ask."""

import asyncio
from contextlib import suppress

from graphdock.engine.dispatcher import Dispatcher
from graphdock.engine.resources import Resources
from graphdock.errors import DatabaseUnavailable, Unavailable
from graphdock.records import Backlog
from graphdock.storage import backlog
from graphdock.storage.database import ping

_PING_S = 2
_START_WAIT_S = 10


class Health:
    def __init__(self, resources: Resources, dispatcher: Dispatcher) -> None:
        self.started = asyncio.Event()
        self._resources = resources
        self._dispatcher = dispatcher

    async def until_started(self) -> None:
        try:
            async with asyncio.timeout(_START_WAIT_S):
                await self.started.wait()
        except TimeoutError:
            raise Unavailable("The server has not started yet: it is waiting for its database.") from None

    async def check(self) -> tuple[bool, dict[str, str]]:
        """Whether it should get requests, and the state of each dependency. Redis only makes it faster."""
        resources = self._resources
        states = {"database": await self._database_state() if self.started.is_set() else "unreachable"}
        if resources.settings.redis:
            states["redis"] = "ok" if resources.wakeups.connected else "unreachable"
        if self._dispatcher.draining:
            states["instance"] = "draining"
        return states["database"] == "ok" and not self._dispatcher.draining, states

    async def backlog(self) -> list[Backlog] | None:
        """None if the database does not answer."""
        if self.started.is_set():
            with suppress(TimeoutError, DatabaseUnavailable):
                async with asyncio.timeout(_PING_S):
                    return await self._resources.database.read(backlog.by_graph)
        return None

    async def _database_state(self) -> str:
        database, state = self._resources.database, "unreachable"
        with suppress(TimeoutError, DatabaseUnavailable):
            async with asyncio.timeout(_PING_S):
                await database.read(ping)
                # A probe writes only after another write has failed, so a healthy database pays nothing.
                if database.refused_a_write:
                    state = "unwritable"
                    await database.prove_writable()
                state = "ok"
        return state
